// The forms of a job's page, and the live log and the graph of a run's.

import { api, parseExactly, toast } from "./tocsin.js";

const MAX_LOG_CHARACTERS = 500_000;
const RETRY_MILLISECONDS = 2000;
/** A log that is scrolled this near to its end follows it. */
const STICKY_PIXELS = 24;

// ECMA-48: control sequences, control strings, other escapes, and lone controls.
const ESCAPES = new RegExp(
  String.raw`\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|[^\P{Cc}\t\n\r]`,
  "gu",
);
// The end of a chunk that the next one may complete.
const UNFINISHED = new RegExp(
  String.raw`(?:\x1b(?:\[[0-?]{0,64}[ -/]?|[\]PX^_][^\x07\x1b\n]{0,4096}\x1b?|[ -/]?)|\r)$`,
  "u",
);

/**
 * Terminal output as plain text.
 * @param {string} text
 */
function plain(text) {
  return text.replace(ESCAPES, "").replace(/\r+\n?/g, "\n");
}

function pause() {
  return new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
}

/** Shows the newest part of a run's output, as it is written. */
class Log {
  #length = 0;
  #isCut = false;

  /**
   * @param {HTMLElement} view
   * @param {HTMLElement} status
   */
  constructor(view, status) {
    this.view = view;
    this.status = status;
  }

  async follow() {
    const attempts = () => document.querySelector("[data-attempts]")?.getAttribute("data-attempts");
    for (;;) {
      const before = attempts();
      try {
        await this.#read();
      } catch {
        this.#say("Connection lost; trying again…");
        await pause();
        continue;
      }
      // A retry gives a finished run more output.
      while (attempts() === before) await pause();
    }
  }

  /** Reads from the start, since the middle of a long log may have been dropped meanwhile. */
  async #read() {
    const url = new URL(this.view.dataset.source ?? "", location.href);
    url.searchParams.set("follow", "true");
    const response = await fetch(url);
    if (response.status >= 500 || !response.body) throw new Error(response.statusText);
    if (!response.ok) {
      this.#say((await response.json()).detail);
      return;
    }
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    // What is shown stays until the new reading has come as far, so the reader keeps their place.
    let shown = this.#length;
    let fresh = "";
    let held = "";
    this.#say("Following…");
    for (;;) {
      const { done, value = "" } = await reader.read();
      const text = held + value;
      held = done ? "" : (UNFINISHED.exec(text)?.[0] ?? "");
      fresh += plain(text.slice(0, text.length - held.length));
      if (done || fresh.length >= shown) {
        this.#show(fresh, shown > 0);
        [fresh, shown] = ["", 0];
      }
      if (done) break;
      this.#say("Following…");
    }
    this.#say(this.#length === 0 ? "Nothing was written." : "Complete.");
  }

  /**
   * @param {string} text
   * @param {boolean} replaces
   */
  #show(text, replaces) {
    const { view } = this;
    const top = view.scrollTop;
    const sticks = view.scrollHeight - top - view.clientHeight <= STICKY_PIXELS;
    if (replaces) {
      view.replaceChildren();
      this.#length = 0;
    }
    if (text) view.append(text);
    this.#length += text.length;
    while (this.#length > MAX_LOG_CHARACTERS && view.firstChild instanceof Text) {
      const oldest = view.firstChild;
      const excess = Math.min(oldest.length, this.#length - MAX_LOG_CHARACTERS);
      if (excess === oldest.length) oldest.remove();
      else oldest.deleteData(0, excess);
      this.#length -= excess;
      this.#isCut = true;
    }
    view.scrollTop = sticks ? view.scrollHeight : top;
  }

  /** @param {string} words */
  #say(words) {
    const text = this.#isCut ? `${words} Only the end is shown; the plain text has the rest.` : words;
    if (this.status.textContent !== text) this.status.textContent = text;
  }
}

/**
 * Sends a form through `send`, once at a time, and shows in it what went wrong.
 * @param {string} selector
 * @param {(form: HTMLFormElement, fields: FormData) => Promise<void>} send
 */
function onSubmit(selector, send) {
  const form = document.querySelector(selector);
  const problem = form?.querySelector(".problem");
  const button = form?.querySelector("button");
  if (!(form instanceof HTMLFormElement && problem instanceof HTMLElement && button)) return;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    button.disabled = problem.hidden = true;
    try {
      await send(form, new FormData(form));
    } catch (error) {
      const { detail, message } = /** @type {{detail?: string, message?: string}} */ (error);
      problem.textContent = detail ?? message ?? "the request failed";
      problem.hidden = false;
    }
    button.disabled = false;
  });
}

onSubmit("[data-trigger]", async ({ dataset }, fields) => {
  const text = String(fields.get("payload")).trim();
  const run = await api("POST", `/jobs/${dataset.trigger}/runs`, text ? { payload: parseExactly(text) } : {});
  location.assign(dataset.runs + run.id);
});

onSubmit("[data-backfill]", async ({ dataset }, fields) => {
  const range = { from: dataset.from, to: dataset.to, force: fields.has("force") };
  const made = await api("POST", `/jobs/${dataset.backfill}/backfill`, range);
  toast(`Backfill: ${made.items.length} queued, ${made.left_out} left out.`);
});

const view = document.getElementById("log");
const status = document.getElementById("log-status");
if (view && status) new Log(view, status).follow();

// A graph that is larger than its frame opens on the step that matters most.
const frame = document.querySelector(".graph");
const step = ["[aria-current]", ".state-failed", ".state-waiting", ".state-running", ""]
  .map((kind) => frame?.querySelector(`.step${kind}`))
  .find(Boolean);
if (frame && step) {
  const [outer, inner] = [frame.getBoundingClientRect(), step.getBoundingClientRect()];
  frame.scrollBy(inner.x - outer.x - (outer.width - inner.width) / 2, inner.y - outer.y - (outer.height - inner.height) / 2);
}
