// <time-chart>: lines over time, drawn by uPlot. It takes a `plot`, its `limits` and a `cursor`.
//
// A plot has `times`, `lines`, `shades` and perhaps the least `range` to show. A line has `values`
// and a `colour`, and perhaps each point's `low` and `high`, with the opacity of their `band`. A shade
// has `flags`, and covers the whole height or only the `depth` at the top.

import uPlot from "./lib/uplot/dist/uPlot.esm.js";
import { day, timeFormat, timeOfDay } from "./words.js";

const FLAG_COLOURS = { 3: "--notice", 4: "--alarm" };
const AXIS_WIDTH = 52;
const DAY = 86400;
const year = timeFormat({ year: "numeric" });
// From which distance between ticks on: a tick's label, and what is put under it when that changes.
const TICKS = [
  [360 * DAY, year, () => ""],
  [28 * DAY, timeFormat({ month: "short" }), year],
  [DAY, timeFormat({ month: "short", day: "numeric" }), year],
  [60, timeFormat({ timeStyle: "short" }), day],
  [1, timeOfDay, day],
  [0, timeFormat({ minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 }), day],
];

const timeLabels = (isDated) => (_chart, ticks, _axis, _space, distance) => {
  const [, label, context] = TICKS.find(([least]) => distance >= least);
  const isNew = (i) => isDated && (!i || context(ticks[i]) !== context(ticks[i - 1]));
  return ticks.map((time, i) => label(time) + (isNew(i) ? `\n${context(time)}` : ""));
};

// Rounding undoes the errors of binary fractions, and leaves no trailing zeros.
const valueLabels = (_chart, ticks) =>
  ticks.map((value) => `${Number(value.toPrecision(12))}`.replace("-", "−"));

export function extent(...columns) {
  let [low, high] = [Infinity, -Infinity];
  for (const column of columns) {
    for (const value of column) {
      if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
  }
  return low <= high ? [low, high] : null;
}

// The points that have no neighbour, and so no line.
const lone = (values) => () =>
  values.flatMap((value, i) =>
    value !== null && values[i - 1] == null && values[i + 1] == null ? [i] : [],
  );

customElements.define(
  "time-chart",
  class extends HTMLElement {
    #chart = null;
    #plot = null;
    #limits = [0, 1];
    #cursor = null;
    #mark = Object.assign(document.createElement("div"), { className: "cursor" });
    #isDue = false;
    #resizing = new ResizeObserver(() => {
      const { clientWidth: width, clientHeight: height } = this;
      if (width !== this.#chart?.width || height !== this.#chart.height) this.#drawSoon();
    });
    #scheme = matchMedia("(prefers-color-scheme: dark)");

    connectedCallback() {
      this.#resizing.observe(this);
      this.#scheme.onchange = () => this.#drawSoon();
    }

    disconnectedCallback() {
      this.#resizing.disconnect();
      this.#scheme.onchange = null;
      this.#chart?.destroy();
    }

    set plot(plot) {
      if (plot !== this.#plot) this.#drawSoon();
      this.#plot = plot;
    }

    set limits([min, max]) {
      if (min !== this.#limits[0] || max !== this.#limits[1]) {
        this.#limits = [min, max];
        if (!this.#isDue) this.#chart?.setScale("x", { min, max });
      }
    }

    set cursor(time) {
      const [min, max] = this.#limits;
      this.#cursor = time;
      this.#mark.hidden = time === null;
      this.#mark.style.left = `${100 * Math.min(Math.max((time - min) / (max - min), 0), 1)}%`;
    }

    // Where a pointer is: as a share of the width, and as a value.
    place({ clientX, clientY }) {
      const { left, top, width } = this.#chart.over.getBoundingClientRect();
      return { share: (clientX - left) / width, value: this.#chart.posToVal(clientY - top, "y") };
    }

    // Between two shares of the width.
    select(from, to) {
      const { clientWidth, clientHeight: height } = this.#chart.over;
      const [left, width] = [Math.min(from, to), Math.abs(to - from)].map(
        (share) => share * clientWidth,
      );
      this.#chart.setSelect({ left, width, top: 0, height });
    }

    #drawSoon() {
      if (this.#isDue) return;
      this.#isDue = true;
      requestAnimationFrame(() => {
        this.#isDue = false;
        if (this.isConnected) this.#draw();
      });
    }

    #draw() {
      const plot = this.#plot;
      const style = getComputedStyle(this);
      const colour = (name) => style.getPropertyValue(name) || name;
      const axis = {
        font: `11px ${style.fontFamily}`,
        stroke: colour("--quiet"),
        grid: { stroke: colour("--grid"), width: 1 },
        ticks: { show: false },
      };
      const series = plot.lines.map(({ values, width = 1, alpha = 1, dash, ...line }) => ({
        stroke: colour(line.colour),
        points: { show: false, filter: lone(values), size: 3, fill: colour(line.colour) },
        dash: dash?.map((length) => length * devicePixelRatio),
        pxAlign: false,
        width,
        alpha,
      }));
      const shown = plot.lines.flatMap((line) =>
        line.low ? [line.low, line.high] : [line.values],
      );
      const [low, high] = extent(...shown, plot.range ?? []) ?? [0, 1];
      const margin = (high - low) / 20 || Math.abs(high) / 100 || 1;
      const [min, max] = this.#limits;
      this.#chart?.destroy();
      this.#chart = new uPlot(
        {
          width: this.clientWidth,
          height: this.clientHeight,
          padding: [6, 10, 0, 0],
          legend: { show: false },
          cursor: { show: false },
          scales: { x: { min, max }, y: { range: [low - margin, high + margin] } },
          axes: [
            {
              ...axis,
              size: plot.isMain ? 36 : 20,
              gap: 4,
              space: 72,
              values: timeLabels(plot.isMain),
            },
            { ...axis, size: AXIS_WIDTH, gap: 4, space: 22, values: valueLabels },
          ],
          series: [{}, ...series],
          hooks: { drawAxes: [(chart) => underlay(chart, plot, colour)] },
        },
        [plot.times, ...plot.lines.map((line) => line.values)],
        this,
      );
      this.#chart.over.append(this.#mark);
      this.cursor = this.#cursor;
    }
  },
);

// Behind the lines: a shade for each run of flagged points, and a band for each point's extremes.
function underlay(chart, { times, shades, lines }, colour) {
  const { ctx, bbox } = chart;
  // Each point reaches halfway to its neighbours.
  const edges = [...times, times.at(-1)].map((time, i) =>
    Math.round(chart.valToPos((time + (times[i - 1] ?? time)) / 2, "x", true)),
  );
  const fill = (start, end, top, height) =>
    ctx.fillRect(edges[start], top, Math.max(edges[end] - edges[start], 1), height);
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  for (const { flags, depth } of shades) {
    ctx.globalAlpha = depth ? 0.8 : 0.12;
    for (let start = 0, end = 1; start < flags.length; start = end++) {
      while (flags[end] === flags[start]) end++;
      if (!FLAG_COLOURS[flags[start]]) continue;
      ctx.fillStyle = colour(FLAG_COLOURS[flags[start]]);
      fill(start, end, bbox.top, depth ? depth * devicePixelRatio : bbox.height);
    }
  }
  for (const { low, high, band, ...line } of lines.filter((line) => line.low)) {
    [ctx.globalAlpha, ctx.fillStyle] = [band, colour(line.colour)];
    low.forEach((value, i) => {
      if (value === high[i]) return;
      const [bottom, top] = [value, high[i]].map((edge) =>
        Math.round(chart.valToPos(edge, "y", true)),
      );
      fill(i, i + 1, top, bottom - top);
    });
  }
  ctx.restore();
}
