// What the mouse, fingers and keys do on the charts. They share one span and one cursor.

import { shifted, zoomed } from "./span.js";

const DRAG = 0.01; // of the width, beyond which a press is no click
const WHEEL_REST_MS = 250;

// `charts` has `limits`, and can `point`, `pick`, `step`, `preview` and `move`.
export class Gestures {
  #charts;
  #pressed = new Map(); // by pointer: the share of the width where it began, and where it is
  #began = null; // the limits then
  #pans = false;
  #resting = null;

  constructor(charts) {
    this.#charts = charts;
  }

  handleEvent(event) {
    const chart = event.target.closest("time-chart");
    if (chart) this[event.type](event, chart);
  }

  pointerdown(event, chart) {
    if (event.button) return;
    const { share } = chart.place(event);
    chart.setPointerCapture(event.pointerId);
    for (const press of this.#pressed.values()) press.from = press.to;
    this.#pressed.set(event.pointerId, { from: share, to: share });
    this.#began = this.#charts.limits;
    this.#pans = event.shiftKey || this.#pressed.size > 1;
    this.pointermove(event, chart);
  }

  pointermove(event, chart) {
    const { share, value } = chart.place(event);
    const press = this.#pressed.get(event.pointerId);
    if (press) press.to = share;
    if (press && this.#pans) return this.#charts.preview(this.#dragged());
    if (press && event.pointerType !== "touch") chart.select(press.from, press.to);
    this.#charts.point(timeAt(this.#charts.limits, share), chart.dataset.key, value);
  }

  pointerup(event, chart) {
    const press = this.#pressed.get(event.pointerId);
    if (!press) return;
    const isClick = Math.abs(press.to - press.from) < DRAG;
    const selected = [press.from, press.to].map((share) => timeAt(this.#began, share));
    this.#pressed.clear();
    chart.select(0, 0);
    if (this.#pans) this.#charts.move(this.#charts.limits);
    else if (event.pointerType === "touch") return;
    else if (isClick) this.#charts.pick();
    else this.#charts.move(selected.sort((a, b) => a - b));
  }

  pointercancel() {
    this.#pressed.clear();
    this.#charts.preview(null);
  }

  pointerout({ pointerType, relatedTarget }) {
    if (pointerType !== "touch" && !relatedTarget?.closest("time-chart")) this.#charts.point(null);
  }

  // A plain wheel scrolls the page. A touchpad's pinch comes as a wheel with Ctrl.
  wheel(event, chart) {
    const { limits } = this.#charts;
    const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (!(event.ctrlKey || event.metaKey || isSideways)) return;
    event.preventDefault();
    const factor = Math.exp(Math.min(Math.max(event.deltaY / 100, -0.4), 0.4));
    const about = timeAt(limits, chart.place(event).share);
    this.#charts.preview(
      isSideways
        ? shifted(limits, event.deltaX / chart.clientWidth)
        : zoomed(limits, factor, about),
    );
    clearTimeout(this.#resting);
    this.#resting = setTimeout(() => this.#charts.move(this.#charts.limits), WHEEL_REST_MS);
  }

  keydown(event) {
    const charts = this.#charts;
    const points = event.shiftKey ? 20 : 1;
    const zoom = (factor) => charts.move(zoomed(charts.limits, factor, charts.cursor ?? undefined));
    const action = {
      ArrowLeft: () => charts.step(-points),
      ArrowRight: () => charts.step(points),
      Home: () => charts.step(-Infinity),
      End: () => charts.step(Infinity),
      ArrowUp: () => charts.pick(-1),
      ArrowDown: () => charts.pick(1),
      PageUp: () => charts.move(shifted(charts.limits, -0.5)),
      PageDown: () => charts.move(shifted(charts.limits, 0.5)),
      "+": () => zoom(0.5),
      "-": () => zoom(2),
      Escape: () => charts.point(null),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  // The limits that keep under each pointer the time that it was put on.
  #dragged() {
    const [one, other] = this.#pressed.values();
    const factor = other
      ? Math.abs(one.from - other.from) / Math.max(Math.abs(one.to - other.to), DRAG)
      : 1;
    const seconds = (this.#began[1] - this.#began[0]) * Math.max(factor, DRAG);
    const start = timeAt(this.#began, one.from) - one.to * seconds;
    return [start, start + seconds];
  }
}

const timeAt = ([start, end], share) => start + share * (end - start);
