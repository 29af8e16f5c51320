// Which charts a node's series makes, and what each of them shows.

import { extent } from "./time-chart.js";
import { duration, moment } from "./words.js";

const PASS = 1; // the flag of a sound reading

// Neighbours on a string have neighbouring hues, and none has that of an alarm.
function colourOf(index, count) {
  const hue = 310 - (200 * index) / Math.max(count - 1, 1);
  return `oklch(${index % 2 ? 0.7 : 0.58} 0.13 ${hue})`;
}

// The channels, with what follows from their series.
export function completed({ channels }) {
  return channels.map((channel, index) => ({
    ...channel,
    colour: colourOf(index, channels.length),
    range: extent(channel.low, channel.high),
    error: channel.mean.map((value, i) =>
      value === null || channel.expected[i] === null ? null : value - channel.expected[i],
    ),
  }));
}

// Readings and errors for each unit, that of the `chosen` channel first; then the model's view.
export function plots(series, channels, chosen, alone) {
  const shown = alone && chosen ? [chosen] : channels;
  const units = [...new Set([chosen ?? shown[0], ...shown].map(({ unit }) => unit))];
  const found = units.flatMap((unit) => {
    const alike = shown.filter((channel) => channel.unit === unit);
    return unitPlots(series, alike, alike.includes(chosen) ? chosen : null);
  });
  return [...found, ...modelPlots(series)]
    .filter(({ lines }) => lines.length)
    .map((plot, index) => ({ isMain: !index, times: series.times, shades: [], ...plot }));
}

function unitPlots(series, alike, chosen) {
  const { unit } = alike[0];
  const ordered = [...alike.filter((channel) => channel !== chosen), ...(chosen ? [chosen] : [])];
  const look = (channel) => {
    if (channel === chosen) return { colour: "--chosen", width: 1.6, band: 0.5 };
    const isDim = chosen && channel.flags.at(-1) === PASS;
    return { colour: channel.colour, alpha: isDim ? 0.55 : 1, band: isDim ? 0.12 : 0.35 };
  };
  const worst = series.times.map((_, i) => Math.max(...alike.map(({ flags }) => flags[i])));
  const shades = [{ flags: chosen?.flags ?? worst }, { flags: worst, depth: 3 }];
  const implied = { values: chosen?.expected, colour: "--ink", dash: [4, 3] };
  const isExpected =
    !series.plain && alike.some(({ expected }) => expected.some((value) => value !== null));
  const lines = ordered.map((c) => ({
    channel: c,
    values: c.mean,
    low: c.low,
    high: c.high,
    ...look(c),
  }));
  const since = series.learnt_before ? `before ${moment(series.learnt_before)}` : "in training";
  const readings = {
    key: `readings ${unit}`,
    title: unit ? `Readings, ${unit}` : "Readings",
    legend: chosen && { name: chosen.name, isExpected },
    about: series.step
      ? `Each point has the lowest, mean and highest of ${duration(series.step)}.`
      : "",
    lines: chosen && isExpected ? [...lines, implied] : lines,
    shades,
  };
  const errors = {
    key: `errors ${unit}`,
    title: unit ? `Error, ${unit}` : "Error",
    about: `Each sensor's reading less what the sound ones imply, as they moved together ${since}.`,
    lines: isExpected
      ? ordered.map((channel) => ({ channel, values: channel.error, ...look(channel) }))
      : [],
    range: [0],
    shades,
  };
  return [readings, errors];
}

function modelPlots({ scores, q }) {
  const line = (values, index) => ({
    name: `score ${index + 1}`,
    values,
    colour: colourOf(index + 1, scores.length + 1),
  });
  return [
    {
      key: "scores",
      title: "Scores",
      about: "What the sensors do together: one line for each pattern that the model knows.",
      lines: scores.map(line),
    },
    {
      key: "q",
      title: "Q flags, %",
      about: "The share of samples that fit none of those patterns. About 1 % is usual.",
      lines: scores.length ? [{ name: "flagged", values: q, colour: "--notice" }] : [],
      range: [0, 10],
    },
  ];
}
