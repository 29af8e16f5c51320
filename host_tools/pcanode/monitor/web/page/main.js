// Keeps the fleet's state, the tab's title and its icon up to date, and picks the view.

import { arrive, asked } from "./address.js";
import { dialog } from "./changes.js";
import { ask } from "./feed.js";
import { fleetView, verdict } from "./fleet.js";
import { nodeView } from "./node.js";
import { html, nothing, redraw, show } from "./screen.js";

const REFRESH_MS = 1500;
const PATIENCE_MS = 8000;
const ICON_COLOURS = { ok: "#2fa36f", alarm: "#e5484d", stale: "#d99a1b", unknown: "#8a919b" };
const SILENT = "The monitor does not answer, so this is not live. Start pcanode monitor again.";

let fleet = null;
let answeredAt = 0;
let timer = null;

// What was last heard, of which nothing can be vouched for any more.
function doubted(last) {
  if (last.trouble === SILENT) return last;
  const doubt = { state: "unknown", text: "is not known now, as the monitor does not answer" };
  const nodes = last.nodes.map((node) => ({ ...node, troubles: [...node.troubles, doubt] }));
  return { ...last, nodes, trouble: SILENT };
}

function markTab() {
  const { tone, troubled } = verdict(fleet);
  const dot = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">
    <circle cx="8" cy="8" r="6" fill="${ICON_COLOURS[tone]}"/></svg>`;
  const icon = document.querySelector("link[rel=icon]");
  const address = `data:image/svg+xml,${encodeURIComponent(dot)}`;
  if (icon.href !== address) icon.href = address;
  const mark = fleet.trouble ? "(?)" : troubled && `(${troubled})`;
  document.title = [mark, asked().node && `${asked().node} ·`, "pcanode"].filter(Boolean).join(" ");
}

function view(now) {
  // With a single node, there is no fleet to look at.
  const name = asked().node ?? (fleet.nodes.length === 1 ? fleet.nodes[0].name : null);
  if (name === null) return fleetView(fleet, now);
  const node = fleet.nodes.find((each) => each.name === name);
  if (node) return nodeView(node, now);
  arrive();
  return html`<main>
    <h1>No node is named “${name}”</h1>
    <p class="quiet">This monitor has never heard it. <a href="?">See those that it knows.</a></p>
  </main>`;
}

function page() {
  if (!fleet) return nothing;
  markTab();
  return html`
    <header>
      <a href="?" id="brand">pcanode</a>
      ${asked().node && fleet.nodes.length > 1 ? html`<a href="?">← All nodes</a>` : nothing}
      <span id="source" class="quiet">${fleet.source}</span>
    </header>
    ${fleet.trouble ? html`<p class="banner stale" role="alert">${fleet.trouble}</p>` : nothing}
    <ul id="warnings">
      ${fleet.warnings.map((text) => html`<li class="banner stale">${text}</li>`)}
    </ul>
    ${view(fleet.now + (Date.now() - answeredAt) / 1000)} ${dialog(fleet.needs_token)}
  `;
}

async function refresh() {
  try {
    fleet = await ask("fleet", { signal: AbortSignal.timeout(PATIENCE_MS) });
    answeredAt = Date.now();
  } catch {
    fleet = doubted(fleet ?? { nodes: [], warnings: [] });
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, REFRESH_MS);
  if (document.hidden) markTab();
  else redraw();
}

document.addEventListener("visibilitychange", refresh);
show(page);
refresh();
