// The forms that start a maintenance, and that pause a job for a time.

import { onSubmit, post } from "./tocsin.js";

/**
 * @param {FormData} fields
 * @param {string} name
 */
function textOf(fields, name) {
  return String(fields.get(name) ?? "").trim();
}

/**
 * The keys that both requests have.
 * @param {FormData} fields
 */
function periodOf(fields) {
  const until = textOf(fields, "until");
  return { for: textOf(fields, "for") || null, until: until ? new Date(until).toISOString() : null, note: textOf(fields, "note") };
}

onSubmit("[data-maintenance]", async (form, fields) => {
  /** @param {string} name */
  const listOf = (name) => textOf(fields, name).split(",").map((word) => word.trim()).filter(Boolean);
  const covered = { all: fields.has("all"), tags: listOf("tags"), jobs: listOf("jobs") };
  const { id } = await post("/maintenance", { ...covered, ...periodOf(fields), rule: textOf(fields, "rule") });
  form.reset();
  return `Maintenance ${id} has started.`;
});

onSubmit("[data-pause]", async (form, fields) => {
  const { name } = await post(`/jobs/${form.dataset.pause}/pause`, periodOf(fields));
  form.reset();
  return `${name} is paused.`;
});
