// Numbers, times and states as people read them.

import { html } from "./screen.js";

// The most urgent first.
export const STATES = {
  alarm: "Alarm",
  stale: "Stale model",
  suspect: "Suspect",
  modelless: "No model",
  offline: "Offline",
  battery: "Low battery",
  lossy: "Poor link",
  offer: "Better model",
  unknown: "Not known",
  learning: "Learning",
  ok: "Healthy",
};
const UNITS = [
  [172800, 86400, "days"],
  [5400, 3600, "h"],
  [90, 60, "min"],
  [0, 1, "s"],
];

export const statesOf = ({ troubles }) =>
  Object.keys(STATES).filter((state) =>
    troubles.length ? troubles.some((trouble) => trouble.state === state) : state === "ok",
  );

export const pill = (state) => html`<span class="pill ${state}">${STATES[state]}</span>`;

export const pills = (node) => html`<span class="pills">${statesOf(node).map(pill)}</span>`;

export const count = (value) => value.toLocaleString();

export function number(value, decimals, signed = false) {
  if (value == null) return "–";
  const rounded = Number(value.toFixed(decimals));
  return (
    (rounded < 0 ? "−" : signed && rounded > 0 ? "+" : "") + Math.abs(rounded).toFixed(decimals)
  );
}

export function loss({ samples, lost, deleted }) {
  const percent = lost && (100 * lost) / (samples + deleted + lost);
  return percent && percent < 0.01 ? "<0.01%" : `${Number(percent.toPrecision(2))}%`;
}

export const bytesASample = ({ size, samples }) => (samples ? (size / samples).toFixed(1) : "–");

export function duration(seconds) {
  const [, size, unit] = UNITS.find(([least]) => seconds >= least) ?? UNITS.at(-1);
  return `${Number((Math.max(seconds, 0) / size).toPrecision(seconds / size < 99 ? 2 : 3))} ${unit}`;
}

export const ago = (seconds) => (seconds < 5 ? "just now" : `${duration(Math.round(seconds))} ago`);

export function timeFormat(options) {
  const format = new Intl.DateTimeFormat([], { hourCycle: "h23", ...options });
  return (seconds) => format.format(seconds * 1000);
}

export const day = timeFormat({ dateStyle: "medium" });
export const timeOfDay = timeFormat({ timeStyle: "medium" });

// With its day, unless that is the day of `near`.
export const moment = (time, near = Date.now() / 1000) =>
  day(time) === day(near) ? timeOfDay(time) : `${day(time)}, ${timeOfDay(time)}`;
