// The page is one template of its state, drawn again at each change. Names enter it as text only.

import { render } from "./lib/lit-html/lit-html.js";

export { html, nothing } from "./lib/lit-html/lit-html.js";
export { repeat } from "./lib/lit-html/directives/repeat.js";

let page = () => {};

export function show(template) {
  page = template;
  redraw();
}

export function redraw() {
  const focused = document.activeElement;
  render(page(), document.body);
  // An element that a list has moved loses the focus.
  if (focused !== document.activeElement && focused?.isConnected) {
    focused.focus({ preventScroll: true });
  }
}
