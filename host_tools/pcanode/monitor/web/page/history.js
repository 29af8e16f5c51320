// What stands against a node, and what has been. Each episode opens its moment.

import { asked, changed, go } from "./address.js";
import { REASONS, acknowledge, install } from "./changes.js";
import { html, nothing, repeat } from "./screen.js";
import { between, upToNow } from "./span.js";
import { count, duration, moment, pill } from "./words.js";

const KINDS = { "": "All", faults: "Faults", link: "Link and model" };
const VERDICTS = ["alarm", "suspect", "stale"];
const LEAST_PERIODS = 60; // shown on either side of a short episode

function address({ since, until, sensor, period }, now) {
  const margin = Math.max(((until ?? now) - since) / 2, LEAST_PERIODS * period, 1);
  const span =
    until === null ? upToNow(now - since + margin) : between(since - margin, until + margin);
  return changed({ ...span, sensor: sensor ?? "" });
}

const toCharts = () => document.getElementById("toolbar")?.scrollIntoView({ block: "nearest" });

const remark = ({ ack, note }) => [ack, note].filter(Boolean).join(": ");

const began = ({ since, uncertain }) => moment(since) + (uncertain ? " (time uncertain)" : "");

export function standingView(node, history, now) {
  const faults = (history?.standing ?? []).map((fault) => ({ ...fault, period: history.period }));
  const others = node.troubles.filter(({ state }) => !(faults.length && VERDICTS.includes(state)));
  const button = (fault, [reason, { label }]) =>
    html`<button @click=${() => acknowledge(node.name, fault.sensor, reason)}>${label}</button>`;
  const standing = (fault) =>
    html`<li class="banner ${fault.state}">
      <div>
        <a href=${address(fault, history.latest)}><b>${fault.text}</b></a>
        <p>since ${began(fault)}, for ${duration(now - fault.since)}</p>
        ${fault.ack ? html`<p class="note">${remark(fault)}</p>` : nothing}
      </div>
      ${
        fault.sensor === null
          ? nothing
          : html`<div class="actions">
              ${Object.entries(REASONS).map((reason) => button(fault, reason))}
            </div>`
      }
    </li>`;
  const { learning } = node;
  const progress = learning?.progress;
  const isTold = others.some(({ text }) => text === learning?.text);
  const refit = learning && !isTold ? [{ state: "learning", text: learning.text }] : [];
  const other = ({ state, text }) =>
    html`<li class="banner ${state}">
      ${text}
      <progress ?hidden=${state !== "learning" || progress == null} value=${progress}></progress>
      <button ?hidden=${state !== "offer"} @click=${() => install(node.name)}>Install</button>
    </li>`;
  return html`<ul id="standing">
    ${repeat(faults, (fault) => fault.sensor ?? fault.text, standing)}
    ${[...others, ...refit].map(other)}
  </ul>`;
}

export function pastView({ standing, past, more, period, latest }, room, now) {
  const { kind = "" } = asked();
  const choice = ([value, label]) =>
    html`<button
      aria-pressed=${value === kind}
      @click=${() => go(changed({ kind: value || null }), { replace: true })}
    >
      ${label}
    </button>`;
  const row = (entry) => {
    const { state, text, since, until } = entry;
    const end = until === null ? "now" : moment(until, since);
    return html`<li class=${state}>
      <a href=${address({ ...entry, period }, latest)} @click=${toCharts}>
        <span class="what">
          ${VERDICTS.includes(state) ? pill(state) : nothing} ${text}
          <span class="note">${remark(entry)}</span>
        </span>
        <span class="when">${began(entry)}${until === since ? "" : ` to ${end}`}</span>
        <span class="length">${until === since ? "" : duration((until ?? now) - since)}</span>
      </a>
    </li>`;
  };
  const entries = [...(kind === "link" ? [] : standing), ...past];
  const older = () => go(changed({ entries: 4 * room }), { replace: true });
  return html`<section>
    <div class="heading">
      <h2>History</h2>
      <div class="group" role="group" aria-label="Kind">${Object.entries(KINDS).map(choice)}</div>
    </div>
    <ol id="history" class="panel">
      ${repeat(entries, ({ state, sensor, since }) => [state, sensor, Math.round(since)].join(), row)}
      ${entries.length ? nothing : html`<li class="quiet"><p>Nothing so far</p></li>`}
    </ol>
    <button class="more" ?hidden=${!more} @click=${older}>Show older (${count(more)} left)</button>
  </section>`;
}
