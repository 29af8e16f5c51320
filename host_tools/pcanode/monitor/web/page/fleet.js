// The fleet at a glance.

import { arrive, asked, changed, go, query } from "./address.js";
import { Feed } from "./feed.js";
import { html, nothing, repeat } from "./screen.js";
import { STATES, ago, bytesASample, count, loss, pills, statesOf } from "./words.js";

const PAGE = 24;
const TREND_SECONDS = 5;
const CALM = ["ok", "learning", "unknown"];
const ORDER = Object.keys(STATES);
const byName = new Intl.Collator([], { numeric: true }).compare;
const trends = new Feed();

export function verdict({ nodes, trouble }) {
  const among = (test) => nodes.filter((node) => statesOf(node).some(test));
  const troubled = among((state) => !CALM.includes(state));
  const say = (tone, some, one, many) => {
    const all = some.length === nodes.length ? "All " : "";
    const text =
      some.length === 1 ? `${some[0].name} ${one}` : `${all}${count(some.length)} nodes ${many}`;
    return { tone, text, troubled: troubled.length };
  };
  if (troubled.length) {
    const tone = nodes.some((node) => node.alarm) ? "alarm" : "stale";
    return say(tone, troubled, "needs attention", "need attention");
  }
  if (trouble) return { tone: "unknown", text: "It is not known how the nodes are" };
  if (!nodes.length) return { tone: "unknown", text: "Waiting for the first node" };
  const unjudged = among((state) => state !== "ok");
  if (unjudged.length) return say("unknown", unjudged, "has no verdict yet", "have no verdict yet");
  return say("ok", nodes, "is healthy", "are healthy");
}

export function fleetView(fleet, now) {
  const { find = "", state = null, shown } = asked();
  const room = Math.max(Number(shown) || 0, PAGE);
  const matching = fleet.nodes
    .map((node) => ({ node, states: statesOf(node) }))
    .filter(({ node }) => node.name.toLowerCase().includes(find.trim().toLowerCase()))
    .filter(({ states }) => !state || states.includes(state))
    .map(({ node, states }) => ({ node, urgency: ORDER.indexOf(states[0]) }))
    .sort((a, b) => a.urgency - b.urgency || byName(a.node.name, b.node.name))
    .map(({ node }) => node);
  const nodes = matching.slice(0, room);
  const names = nodes.slice(0, 4 * PAGE).map((node) => ["node", node.name]);
  trends.want(`trends?${new URLSearchParams(names.sort())}`, { seconds: TREND_SECONDS });
  const scores = new Map(trends.answer);
  arrive();
  const { tone, text } = verdict(fleet);
  const search = ({ target }) => go(changed({ find: target.value || null }), { replace: true });
  const more = () => go(changed({ shown: 2 * room }), { replace: true });
  const none = fleet.nodes.length
    ? "No node matches."
    : "A node appears here with its first frame.";
  return html`<main id="fleet">
    <h1 id="verdict" class=${tone} aria-live="polite">${text}</h1>
    <p class="quiet">${totals(fleet.nodes)}</p>
    <div class="bar" ?hidden=${!fleet.nodes.length}>
      ${ORDER.map((each) => filter(fleet.nodes, each, each === state))}
      <input
        type="search"
        placeholder="Find a node"
        aria-label="Find a node"
        .value=${find}
        @input=${search}
      />
    </div>
    <div id="cards">
      ${repeat(
        nodes,
        (node) => node.name,
        (node) => card(node, scores.get(node.name) ?? [], now),
      )}
    </div>
    ${nodes.length ? nothing : html`<p class="quiet">${none}</p>`}
    <button class="more" ?hidden=${matching.length <= room} @click=${more}>
      Show more (${count(matching.length - room)} left)
    </button>
  </main>`;
}

function totals(nodes) {
  const sum = (key) => [key, nodes.reduce((total, node) => total + node[key], 0)];
  const all = Object.fromEntries(["samples", "lost", "deleted", "size"].map(sum));
  return all.samples
    ? `${loss(all)} of the samples lost · ${bytesASample(all)} bytes a sample`
    : "";
}

function filter(nodes, state, isOn) {
  const number = nodes.filter((node) => statesOf(node).includes(state)).length;
  const toggle = () => go(changed({ state: isOn ? null : state, shown: null }));
  return html`<button
    class="filter ${state}"
    aria-pressed=${isOn}
    ?hidden=${!number && !isOn}
    @click=${toggle}
  >
    <b>${count(number)}</b> ${STATES[state]}
  </button>`;
}

function card(node, scores, now) {
  const [first, ...others] = node.troubles;
  const tones = new Map(node.troubles.toReversed().map(({ channel, state }) => [channel, state]));
  const sensors = Array.from({ length: node.channels }, (_, channel) => tones.get(channel) ?? "");
  return html`<a class="card ${statesOf(node)[0]}" href=${query({ node: node.name })}>
    <div class="row"><span class="name">${node.name}</span>${pills(node)}</div>
    <p>
      ${first?.text ?? `${node.channels} sensors agree`}${others.length ? ` (and ${others.length} more)` : ""}
    </p>
    ${sparkline(scores)}
    <div class="strip">${sensors.map((tone) => html`<i class=${tone}></i>`)}</div>
    <div class="row quiet">
      <span>${loss(node)} lost · ${bytesASample(node)} B a sample</span>
      <span>${node.heard ? ago(now - node.heard) : ""}</span>
    </div>
  </a>`;
}

function sparkline(values) {
  const known = values.filter((value) => value !== null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const points = known.map(
    (value, i) => `${i},${high > low ? (high - value) / (high - low) : 0.5}`,
  );
  const box = `0 0 ${Math.max(known.length - 1, 1)} 1`;
  return html`<svg viewBox=${box} preserveAspectRatio="none" aria-hidden="true">
    <title>The latest course of its first score</title>
    <polyline points=${points.join(" ")} />
  </svg>`;
}
