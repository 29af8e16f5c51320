// One node: is a sensor really broken, and since when?

import { arrive, asked, query } from "./address.js";
import { Charts } from "./charts.js";
import { Feed } from "./feed.js";
import { pastView, standingView } from "./history.js";
import { html, nothing } from "./screen.js";
import { spanAsked, toolbar } from "./span.js";
import { ago, bytesASample, count, loss, pills } from "./words.js";

const HISTORY_SECONDS = 15;
const HISTORY_PAGE = 20;

let shown = null; // all that belongs to one node, so that none of it outlives its view

export function nodeView(node, now) {
  const { name } = node;
  if (shown?.name !== name)
    shown = { name, series: new Feed(), history: new Feed(), charts: new Charts() };
  const { series, history, charts } = shown;
  const { sensor, kind, only, entries } = asked();
  const room = Number(entries) || HISTORY_PAGE;
  const revision = JSON.stringify(node.troubles);
  const seconds = refreshSeconds(series.answer);
  series.want(`node${query({ name, sensor, ...spanAsked() })}`, { revision, seconds });
  const wanted = query({ name, kind, count: room, of: only && sensor ? sensor : null });
  history.want(`history${wanted}`, { revision, seconds: HISTORY_SECONDS });
  if (series.answer && history.answer) arrive();
  const error = series.error ?? history.error;
  return html`<main id="node" aria-busy=${!series.isCurrent}>
    <div class="heading">
      <h1>${name}</h1>
      ${pills(node)}
      <p id="facts" class="quiet">${facts(node, now).map((fact) => html`<span>${fact}</span>`)}</p>
    </div>
    ${standingView(node, history.answer, now)}
    ${error?.status ? html`<p class="banner stale">${error.message}</p>` : nothing}
    ${series.answer ? [toolbar(name, series.answer), charts.view(name, series.answer)] : nothing}
    ${history.answer ? pastView(history.answer, room, now) : nothing}
  </main>`;
}

// A chart of the past changes only with a late frame, and a long one hardly moves.
function refreshSeconds(series) {
  if (!series) return Infinity;
  if (series.partial) return 5;
  if (series.end < series.latest) return 60;
  return Math.min(Math.max((series.end - series.start) / 1000, 1), 30);
}

function facts(node, now) {
  const { heard, samples, dropped, overruns, unconfirmed, rejected } = node;
  return [
    heard ? `heard ${ago(now - heard)}` : "never heard",
    node.battery != null && `battery ${node.battery.toFixed(2)} V`,
    `${count(samples)} samples`,
    `${loss(node)} lost`,
    `${bytesASample(node)} bytes a sample`,
    dropped && `the node dropped ${count(dropped)}`,
    overruns && `${count(overruns)} taken late`,
    unconfirmed && `${count(unconfirmed)} left to the broker`,
    rejected && `${count(rejected)} unreadable messages`,
  ].filter(Boolean);
}
