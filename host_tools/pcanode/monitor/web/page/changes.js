// The changes that the user can make, as `pcanode ack` and `pcanode accept` take them.

import { query } from "./address.js";
import { ask } from "./feed.js";
import { html, nothing, redraw } from "./screen.js";

export const REASONS = {
  seen: {
    label: "Seen",
    title: (sensor) => `Mark the trouble with ${sensor} as seen`,
    meaning: "The verdict stands, with your note beside it, and its readings stay flagged.",
  },
  replaced: {
    label: "Replaced",
    title: (sensor) => `${sensor} was replaced or recalibrated`,
    meaning:
      "The verdict ends, and its next level is taken as right, so say this after the repair.",
  },
  real: {
    label: "Real",
    title: (sensor) => `The change in ${sensor} is real`,
    meaning: "The verdict ends, its flags are withdrawn, and its next level is taken as right.",
  },
};

let request = null; // what the dialog is about, and how that has gone

export function acknowledge(name, sensor, reason) {
  const { title, meaning } = REASONS[reason];
  open({ path: `acks${query({ name })}`, body: { sensor, reason }, title: title(sensor), meaning });
}

export function install(name) {
  const meaning = "The node goes on sampling, and the readings so far stay as they are.";
  open({ path: `accept${query({ name })}`, title: `Install the better model on ${name}`, meaning });
}

function open(wanted) {
  request = wanted;
  redraw();
  document.forms.change.reset();
  document.querySelector("dialog").showModal();
}

async function send(event) {
  event.preventDefault();
  const own = Object.assign(request, { isBusy: true, error: null });
  const { note, token = "" } = Object.fromEntries(new FormData(event.target));
  redraw();
  try {
    const answer = await ask(own.path, {
      method: "POST",
      headers: {
        "Content-Type": "application/json",
        Authorization: `Bearer ${encodeURIComponent(token.trim())}`,
      },
      body: JSON.stringify({ ...own.body, note }),
    });
    own.lines = answer.lines;
    localStorage.setItem("token", token);
  } catch (error) {
    own.error = error.status ? error.message : "The monitor does not answer";
  }
  own.isBusy = false;
  redraw();
}

export function dialog(needsToken) {
  const { title, meaning, body, lines, error, isBusy } = request ?? {};
  const token = html`<label>
    The token that pcanode monitor printed
    <input name="token" type="password" required value=${localStorage.getItem("token") ?? ""} />
  </label>`;
  return html`<dialog aria-labelledby="question">
    <form id="change" @submit=${send}>
      <h2 id="question">${title}</h2>
      <div class="fields" ?hidden=${lines}>
        <p class="quiet">${meaning}</p>
        <label ?hidden=${!body}
          >Note <input name="note" maxlength="500" autocomplete="off"
        /></label>
        ${needsToken ? token : nothing}
      </div>
      <div class="fields" role="status">
        ${lines?.map((line) => html`<p>${line}</p>`)}
        ${error ? html`<p class="banner alarm">${error}</p>` : nothing}
      </div>
      <div class="actions">
        <button type="button" @click=${({ target }) => target.closest("dialog").close()}>
          ${lines ? "Close" : "Cancel"}
        </button>
        <button class="primary" ?hidden=${lines} ?disabled=${isBusy}>Confirm</button>
      </div>
    </form>
  </dialog>`;
}
