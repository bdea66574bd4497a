// The job editor: fills the form, and saves it through the REST API.

import { wireCleoForm } from "./editor-cleo.js";
import { controls, element, find, gather, isTable, remark, spread } from "./editor-fields.js";
import { preview, underline } from "./editor-preview.js";
import { api, parseExactly } from "./tocsin.js";

/** @typedef {import("./editor-fields.js").Fault} Fault */
/** @typedef {import("./editor-fields.js").Table} Table */

const ACTIONS = ["command", "http", "javascript"];

const form = find(document, "#editor", HTMLFormElement);
const schedule = find(form, "#schedule", HTMLTextAreaElement);
const dialect = find(form, "#dialect", HTMLSelectElement);
const further = find(form, "#further", HTMLTextAreaElement);
const summary = find(form, "#summary", HTMLElement);
const { base, name, etag, definition } = form.dataset;
/** @type {Record<string, string>} */
const unchanged = etag ? { "If-Match": etag } : {};
let isEdited = false;
let isSending = false;

function showAction() {
  const chosen = find(form, "[name=action]:checked", HTMLInputElement).value;
  for (const part of form.querySelectorAll("[data-action]")) {
    part.toggleAttribute("hidden", part.getAttribute("data-action") !== chosen);
  }
}

/** @returns {{job: Table, faults: Fault[]}} */
function read() {
  let message = "expected a JSON object, in braces";
  try {
    const job = parseExactly(further.value.trim() || "{}");
    if (isTable(job)) return { job, faults: gather(form, job) };
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    message = `this is not JSON: ${error.message}`;
  }
  const job = {};
  return { job, faults: [...gather(form, job), { pointer: "/", message }] };
}

/**
 * The control in sight that a fault is about. A key that has none is in the JSON box.
 * @param {string} pointer
 */
function controlAt(pointer) {
  const shown = controls(form).filter((control) => !control.closest("[hidden]"));
  const action = shown.find((control) => control.closest("[data-action]"));
  const holder = shown.find(({ dataset }) => `${pointer}/`.startsWith(`/${dataset.key}/`));
  const member = shown.find(({ dataset }) => `/${dataset.key}`.startsWith(`${pointer}/`));
  return (pointer === "" ? action : (holder ?? member)) ?? further;
}

/** @param {Element} control */
function clearFault(control) {
  document.getElementById(`${control.id}-fault`)?.replaceChildren();
  control.removeAttribute("aria-invalid");
}

/** @param {Fault[]} faults */
function showFaults(faults) {
  for (const fault of faults) {
    const control = controlAt(fault.pointer);
    const key = control === further && fault.pointer.length > 1 ? `${fault.pointer.slice(1)}: ` : "";
    find(form, `#${control.id}-fault`, HTMLElement).append(remark({ ...fault, message: key + fault.message }));
    control.ariaInvalid = "true";
  }
  underline(faults);
  summary.textContent = `Not saved: ${faults.length === 1 ? "1 fault is" : `${faults.length} faults are`} marked above.`;
  find(form, "[aria-invalid=true]", HTMLElement).focus();
}

/** @param {{status?: number, detail?: string, errors?: Fault[]}} problem */
function showProblem({ status, detail = "the server gave no reason", errors }) {
  if (errors) {
    showFaults(errors);
  } else if (status === 409 && !name) {
    showFaults([{ pointer: "/name", message: "there is already a job of this name" }]);
  } else if (status === 412) {
    const link = Object.assign(element("a", "", "Open it in a new tab"), { href: location.href, target: "_blank" });
    summary.append("Nothing was changed: someone else has edited or deleted this job. ", link, " to compare.");
  } else {
    summary.textContent = `That did not work: ${detail}`;
  }
}

/**
 * Sends one change at a time. What was typed stays if it is refused.
 * @param {() => Promise<string>} change Gives the path to go to.
 */
async function send(change) {
  if (isSending) return;
  isSending = true;
  summary.replaceChildren();
  [...controls(form), further].forEach(clearFault);
  try {
    const path = await change();
    isEdited = false;
    location.assign(base + path);
  } catch (/** @type {any} */ problem) {
    showProblem(problem);
  } finally {
    isSending = false;
  }
}

async function save() {
  const { job, faults } = read();
  if (faults.length > 0) throw { errors: faults };
  const saved = name
    ? await api("PUT", `/jobs/${name}`, job, unchanged)
    : await api("POST", "/jobs", { name: "", ...job });
  return `/jobs/${saved.name}`;
}

async function remove() {
  await api("DELETE", `/jobs/${name}`, undefined, unchanged);
  return "/";
}

function fill() {
  const job = parseExactly(definition ?? "{}");
  const action = ACTIONS.find((key) => key in job) ?? (name ? "other" : "command");
  find(form, `[name=action][value=${action}]`, HTMLInputElement).checked = true;
  spread(form, job);
  if (Object.keys(job).length > 0) further.value = JSON.stringify(job, null, 2);
  const zones = new Set(["UTC", ...Intl.supportedValuesOf("timeZone")]);
  find(form, "#zones", HTMLElement).append(...[...zones].map((zone) => new Option(zone)));
  showAction();
  preview(read().job);
}

fill();

const cleo = form.querySelector("#cleo");
if (cleo instanceof HTMLElement) {
  wireCleoForm(cleo, schedule, (text) => {
    schedule.value = text;
    if (dialect.value !== "cleo") dialect.value = "";
    clearFault(schedule);
    preview(read().job);
  });
}

form.addEventListener("input", ({ target }) => {
  if (!(target instanceof Element)) return;
  isEdited = true;
  clearFault(target);
  showAction();
  if (target.matches("#when [data-key], #further")) preview(read().job);
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  send(save);
});
form.querySelector("#delete")?.addEventListener("click", () => {
  if (confirm(`Delete ${name}? Its history stays.`)) send(remove);
});
addEventListener("beforeunload", (event) => {
  if (isEdited) event.preventDefault();
});
