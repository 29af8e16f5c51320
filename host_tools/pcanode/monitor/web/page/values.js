// The values at one point `i` of the charts: of one sensor in a line, and of all in a table.

import { changed, go } from "./address.js";
import { acknowledge } from "./changes.js";
import { html, nothing, repeat } from "./screen.js";
import { moment, number } from "./words.js";

const FLAGS = { 3: "suspect", 4: "alarm" };

export const choose = (sensor) => go(changed({ sensor }), { replace: true });

export const swatch = (colour) =>
  html`<i
    class="swatch"
    .style=${`color: ${colour.startsWith("--") ? `var(${colour})` : colour}`}
  ></i>`;

export function readout({ series, channels, chosen }, i, pointed, isAnnounced) {
  const channel = chosen ?? channels.find(({ name }) => name === pointed) ?? channels[0];
  const { name, unit, decimals, low, mean, high, expected, error } = channel;
  const shown = (column, signed) => number(column[i], decimals, signed);
  const spread = shown(low) === shown(high) ? "" : `(${shown(low)} to ${shown(high)})`;
  const implied = html`<span>the others imply <b>${shown(expected)}</b></span>
    <span>error <b>${shown(error, true)}</b></span>`;
  return html`<p id="readout" aria-live=${isAnnounced ? "polite" : "off"}>
    <time>${moment(series.times[i])}</time>
    <span>${name} <b>${shown(mean)} ${unit}</b> ${spread}</span>
    ${series.plain || expected[i] === null ? nothing : implied}
  </p>`;
}

export function sensors({ series, channels, chosen, only }, i, node) {
  const row = (channel) => {
    const { name, unit, decimals, colour, mean, error, flags, range, retired } = channel;
    const isChosen = channel === chosen;
    return html`<tr class=${FLAGS[flags[i]] ?? ""} @click=${() => choose(isChosen ? "" : name)}>
      <th scope="row">
        <button aria-pressed=${isChosen}>
          ${swatch(isChosen ? "--chosen" : colour)}<span
            >${name}${retired ? " (earlier model)" : ""}</span
          >
        </button>
      </th>
      <td>${number(mean[i], decimals)} <span class="quiet">${unit}</span></td>
      <td>${number(series.plain ? null : error[i], decimals, true)}</td>
      <td class="quiet">${range?.map((edge) => number(edge, decimals)).join(" to ") ?? "–"}</td>
    </tr>`;
  };
  const alone = () =>
    go(changed({ only: only ? null : 1, sensor: chosen.name }), { replace: true });
  return html`<table id="sensors">
      <thead>
        <tr>
          <th>Sensor</th>
          <th>Reading</th>
          <th>Error</th>
          <th>In view</th>
        </tr>
      </thead>
      <tbody>
        ${repeat(channels, ({ name, unit }) => `${name}\n${unit}`, row)}
      </tbody>
    </table>
    <div class="actions" ?hidden=${!chosen}>
      <button aria-pressed=${Boolean(only)} @click=${alone}>Hide the others</button>
      <button ?hidden=${chosen?.retired} @click=${() => acknowledge(node, chosen.name, "replaced")}>
        Recalibrated…
      </button>
    </div>`;
}
