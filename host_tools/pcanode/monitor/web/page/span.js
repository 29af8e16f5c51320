// The span of time in view: some seconds up to the latest reading, or between two moments.

import { asked, changed, go, query } from "./address.js";
import { html, nothing } from "./screen.js";

const PRESETS = {
  "10 min": 600,
  "1 h": 3600,
  "6 h": 21600,
  "1 day": 86400,
  "1 week": 604800,
  "1 month": 2678400,
  "1 year": 31622400,
  All: 1e10,
};
const SHORTEST = 0.05;

const iso = (time) => new Date(time * 1000).toISOString().replace(".000", "");

export function spanAsked() {
  const { from, to, span } = asked();
  const [start, end] = [from, to].map((text) => Date.parse(text) / 1000);
  return start < end ? { from: start, to: end } : { span };
}

// The start and end to show, also while the readings for them are on their way.
export function limits(series) {
  const { from = series.start, to = series.end } = spanAsked();
  return [from, to];
}

// As changes to the address.
export const upToNow = (seconds) => ({ from: null, to: null, span: Math.ceil(seconds) });
export function between(start, end) {
  const grain = end - start > 100 ? 1 : 0.001;
  const [from, to] = [Math.floor(start / grain), Math.ceil(end / grain)].map((n) => iso(n * grain));
  return { from, to, span: null };
}

// A view that reaches the latest reading goes on with the next.
export function moveTo([start, end], { earliest, latest }) {
  const seconds = Math.min(Math.max(end - start, SHORTEST), PRESETS.All / 10);
  const from = Math.max(start, earliest - seconds / 2, 0);
  go(changed(from + seconds >= latest ? upToNow(seconds) : between(from, from + seconds)));
}

export const zoomed = ([start, end], factor, about = (start + end) / 2) =>
  [start, end].map((time) => about + (time - about) * factor);

export const shifted = ([start, end], share) =>
  [start, end].map((time) => time + share * (end - start));

export function toolbar(name, series) {
  const [start, end] = limits(series);
  const { from, span } = spanAsked();
  const preset = ([label, seconds]) =>
    html`<button
      aria-pressed=${Number(span) === seconds}
      @click=${() => go(changed(upToNow(seconds)))}
    >
      ${label}
    </button>`;
  const move = (label, sign, to) =>
    html`<button aria-label=${label} title=${label} @click=${() => moveTo(to, series)}>
      ${sign}
    </button>`;
  const pivot = from === undefined ? end : undefined;
  const download = `api/readings.csv${query({ name, from: start, to: end + 0.001 })}`;
  return html`<div class="bar" id="toolbar">
    <div class="group" id="presets" role="group" aria-label="Up to the latest reading">
      ${Object.entries(PRESETS).map(preset)}
    </div>
    <div class="group" id="moves" role="group" aria-label="Move and zoom">
      ${move("Earlier", "‹", shifted([start, end], -0.5))}
      ${move("Zoom out", "−", zoomed([start, end], 2, pivot))}
      ${move("Zoom in", "+", zoomed([start, end], 0.5, pivot))}
      ${move("Later", "›", shifted([start, end], 0.5))}
    </div>
    <form id="range" @submit=${typed}>
      ${timeField("From", start)} ${timeField("To", end)}
      <button>Go</button>
    </form>
    ${series.times.length ? html`<a class="button" href=${download} download>Download CSV</a>` : nothing}
  </div>`;
}

// A live view does not write over what is being typed.
function timeField(label, time) {
  const local = iso(time - 60 * new Date(time * 1000).getTimezoneOffset()).slice(0, 16);
  const field = document.forms.range?.elements[label];
  if (field && !field.form.contains(document.activeElement)) field.value = local;
  return html`<input
    type="datetime-local"
    name=${label}
    aria-label=${label}
    required
    value=${field?.defaultValue ?? local}
  />`;
}

function typed(event) {
  event.preventDefault();
  const times = [...new FormData(event.target).values()].map((text) =>
    Math.max(Date.parse(text) / 1000, 0),
  );
  const start = Math.min(...times);
  go(changed(between(start, Math.max(...times, start + 60))));
}
