// A node's charts, and the values under their cursor.

import { asked } from "./address.js";
import { Gestures } from "./gestures.js";
import { completed, plots } from "./plots.js";
import { html, nothing, redraw, repeat } from "./screen.js";
import { limits, moveTo } from "./span.js";
import { choose, readout, sensors, swatch } from "./values.js";
import { number } from "./words.js";

const REMARKS = {
  partial: "Earlier readings are still being summarised; a shorter span shows them now.",
  unread: "Some frames cannot be read, as the monitor lacks their model.",
  uncertain: "Some of these times are uncertain.",
  plain: "This node sends only its scores, so these readings are the model's and show no fault.",
};
const HELP =
  "Drag to zoom; Shift and drag to pan. Keys: ← → read, ↑ ↓ sensor, + − zoom, PgUp PgDn pan.";

export class Charts {
  cursor = null; // a time
  #gestures = new Gestures(this);
  #previewed = null; // the limits during a gesture
  #wasDragged = false; // since the last series came
  #pointed = null; // the name of the channel whose line is nearest to the pointer
  #made = {}; // the plots, and what they were made of

  get limits() {
    return this.#previewed ?? limits(this.#made.series);
  }

  // `key` names the plot, and `value` the height in it.
  point(time, key, value) {
    const { series, all } = this.#made;
    this.cursor = time === null ? null : series.times[nearest(series.times, time)];
    const lines = all.find((plot) => plot.key === key)?.lines ?? [];
    const known = lines.filter((line) => line.channel && line.values[this.#index] !== null);
    this.#pointed =
      known[
        nearest(
          known.map((line) => line.values[this.#index]),
          value,
        )
      ]?.channel.name;
    redraw();
  }

  step(points) {
    const { times } = this.#made.series;
    this.point(times[Math.min(Math.max(this.#index + points, 0), times.length - 1)]);
  }

  // Choose the channel that is pointed at, or one beside the chosen one.
  pick(step) {
    const { channels, chosen } = this.#made;
    const name = step
      ? channels.at((channels.indexOf(chosen) + step) % channels.length).name
      : this.#pointed;
    if (name) choose(name);
  }

  preview(wanted) {
    this.#previewed = wanted;
    redraw();
  }

  move(wanted) {
    this.#wasDragged = this.#previewed !== null;
    this.#previewed = null;
    moveTo(wanted, this.#made.series);
  }

  view(node, series) {
    const remarks = Object.keys(REMARKS).filter((key) => series[key]);
    const notes = html`<p id="remarks" class="quiet">
      ${remarks.map((key) => REMARKS[key]).join(" ")}
    </p>`;
    if (!series.times.length)
      return html`<p id="empty" class="panel quiet">No readings in this span.</p>
        ${notes}`;
    this.#make(series);
    const on = this.#gestures;
    return html`${notes}
      <div id="columns">
        <div
          id="charts"
          class="panel"
          @pointerdown=${on}
          @pointermove=${on}
          @pointerup=${on}
          @pointercancel=${on}
          @pointerout=${on}
          @wheel=${on}
          @keydown=${on}
        >
          ${readout(this.#made, this.#index, this.#pointed, this.cursor !== null)}
          ${repeat(
            this.#made.all,
            (plot) => plot.key,
            (plot) => this.#chart(plot),
          )}
          <p class="quiet" id="help">${HELP}</p>
        </div>
        <aside class="panel">${sensors(this.#made, this.#index, node)}</aside>
      </div>`;
  }

  // A chart follows a gesture at once. After a click it waits for its readings, and is drawn once.
  get #drawnLimits() {
    const { start, end } = this.#made.series;
    return this.#previewed || this.#wasDragged ? this.limits : [start, end];
  }

  // The point under the cursor, or else the last one in view.
  get #index() {
    return nearest(this.#made.series.times, this.cursor ?? this.limits[1]);
  }

  #make(series) {
    const { sensor = series.sensor, only } = asked();
    const made = this.#made;
    if (made.series === series && made.sensor === sensor && made.only === only) return;
    this.#wasDragged = false;
    const channels = completed(series);
    const chosen = channels.find(({ name }) => name === sensor);
    this.#made = {
      series,
      sensor,
      only,
      channels,
      chosen,
      all: plots(series, channels, chosen, only),
    };
    if (this.cursor < series.times[0] || this.cursor > series.times.at(-1)) this.cursor = null;
  }

  #chart(plot) {
    const { key, title, about, legend, lines } = plot;
    const value = ({ name, values, colour }) =>
      html`<span>${swatch(colour)}${name} <b>${number(values[this.#index], 2)}</b></span>`;
    return html`<figure>
      <figcaption>
        <h2>${title}</h2>
        ${legend ? html`<span>${swatch("--chosen")}${legend.name}</span>` : nothing}
        ${legend?.isExpected ? html`<span><i class="swatch dashed"></i>what the others imply</span>` : nothing}
        ${lines
          .filter((line) => line.name)
          .slice(0, 6)
          .map(value)}
        <span class="quiet">${about}</span>
      </figcaption>
      <time-chart
        data-key=${key}
        tabindex="0"
        role="application"
        aria-label=${title}
        aria-describedby="help"
        .plot=${plot}
        .limits=${this.#drawnLimits}
        .cursor=${this.cursor}
      ></time-chart>
    </figure>`;
  }
}

function nearest(values, wanted) {
  const distances = values.map((value) => Math.abs(value - wanted));
  return distances.indexOf(Math.min(...distances));
}
