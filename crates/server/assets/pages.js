// The forms of a job's page, and the live log and the graph of a run's.

import { Log } from "./log.js";
import { leave, onSubmit, parseExactly, post } from "./tocsin.js";

/** What the name of a parameter's field starts with. */
const PARAM = "param.";

/** @param {string} text */
function payloadOf(text) {
  try {
    return parseExactly(text);
  } catch (error) {
    throw error instanceof SyntaxError ? { detail: 'the payload is not JSON; write it as in `{"customer": 42}`, with any text in double quotes' } : error;
  }
}

onSubmit("[data-trigger]", async ({ dataset }, fields) => {
  const text = String(fields.get("payload")).trim();
  const params = [...fields].filter(([name]) => name.startsWith(PARAM)).map(([name, value]) => [name.slice(PARAM.length), value]);
  const run = await post(`/jobs/${dataset.trigger}/runs`, {
    payload: text ? payloadOf(text) : undefined,
    params: Object.fromEntries(params),
    occurrence: fields.get("occurrence") || undefined,
    force: fields.has("force"),
  });
  await leave(`/runs/${run.id}`);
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

onSubmit("[data-acknowledge]", async (form, fields) => {
  const { acknowledge = "", seen } = form.dataset;
  const { open } = await post(acknowledge, { note: fields.get("note"), seen_until: seen });
  form.reset();
  return open ? "Acknowledged, but for what is being tried again." : "Acknowledged.";
});
