// Questions to the monitor.

import { redraw } from "./screen.js";

export async function ask(path, options) {
  const response = await fetch(`api/${path}`, options);
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

// The latest answer to a question that may change. An answer to an earlier one is never taken.
export class Feed {
  static #RETRY_SECONDS = 5;
  answer = null;
  error = null;
  isCurrent = false; // whether `answer` is to the present question
  #path = null;
  #revision = null;
  #askedAt = 0;
  #pending = null;

  // Asks if the path or the `revision` is new, or the answer is older than `seconds`.
  want(path, { revision = null, seconds = Infinity } = {}) {
    const age = (Date.now() - this.#askedAt) / 1000;
    const isDue =
      revision !== this.#revision || age >= (this.error ? Feed.#RETRY_SECONDS : seconds);
    if (path === this.#path && (this.#pending || !isDue)) return;
    if (path !== this.#path) this.isCurrent = false;
    [this.#path, this.#revision, this.#askedAt] = [path, revision, Date.now()];
    this.#pending?.abort();
    this.#ask(path, (this.#pending = new AbortController()));
  }

  async #ask(path, own) {
    const outcome = await ask(path, { signal: own.signal }).then(
      (answer) => ({ answer, error: null, isCurrent: true }),
      (error) => ({ error }),
    );
    if (own !== this.#pending) return;
    this.#pending = null;
    Object.assign(this, outcome);
    redraw();
  }
}
