// The address holds the whole view, so that Back, a reload and a shared link all give it again.

import { redraw } from "./screen.js";

let scrollDue = history.state?.scroll ?? 0; // null once the page is there
let scrolling = null;

// The query as an object. Earlier pages named their node after a #.
export function asked() {
  const named = location.hash.length > 1 ? `node=${location.hash.slice(1)}` : "";
  return Object.fromEntries(new URLSearchParams(named || location.search));
}

// A query of the values that are not null.
export function query(values) {
  const given = Object.entries(values).filter(([, value]) => value != null);
  return `?${new URLSearchParams(given).toString().replaceAll("%3A", ":")}`;
}

export const changed = (changes) => query({ ...asked(), ...changes });

export function go(address, { replace = false } = {}) {
  const node = asked().node;
  noteScroll();
  history[replace ? "replaceState" : "pushState"](history.state, "", address);
  if (!replace && asked().node !== node) scrollDue = 0;
  redraw();
}

// The view has all that it needs, and so its full height.
export function arrive() {
  if (scrollDue === null) return;
  requestAnimationFrame(() => {
    if (scrollDue !== null) scrollTo(0, scrollDue);
    scrollDue = null;
    noteScroll();
  });
}

function noteScroll() {
  if (scrollDue === null) history.replaceState({ scroll: scrollY }, "");
}

history.scrollRestoration = "manual";
addEventListener("scroll", () => {
  clearTimeout(scrolling);
  scrolling = setTimeout(noteScroll, 100);
});
addEventListener("popstate", ({ state }) => {
  scrollDue = state?.scroll ?? 0;
  redraw();
});
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
});
