// Confirms a backfill, for as long as its preview is true.

import { leave, onSubmit, post, prose } from "./tocsin.js";

const range = document.getElementById("range");
const plan = document.getElementById("plan");
const notice = document.getElementById("withdrawn");

/** @param {string} reason */
function withdraw(reason) {
  document.getElementById("refusal")?.remove();
  if (!plan?.isConnected || !notice) return;
  const hadFocus = plan.contains(document.activeElement);
  plan.remove();
  notice.replaceChildren(...prose(reason));
  notice.hidden = false;
  if (hadFocus) range?.querySelector("button")?.focus();
}

const EDITED = "The range has been edited. Preview it again.";
range?.addEventListener("input", () => withdraw(EDITED));

// After Back or a reload, a browser may put back what was typed, and send no event.
addEventListener("pageshow", () => {
  if (!(range instanceof HTMLFormElement)) return;
  const previewed = /** @type {HTMLFormElement} */ (range.cloneNode(true));
  previewed.reset();
  if (String([...new FormData(previewed)]) !== String([...new FormData(range)])) withdraw(EDITED);
});

onSubmit("[data-backfill]", async ({ dataset }) => {
  const { backfill: job, from, to, force } = dataset;
  try {
    const made = await post(`/jobs/${job}/backfill`, { from, to, force: force === "true", params: JSON.parse(dataset.params ?? "{}"), plan: dataset.plan });
    await leave(`/jobs/${job}`, `Backfill: ${made.items.length} queued, ${made.left_out} left out.`);
  } catch (/** @type {any} */ problem) {
    if (![404, 409, 422].includes(problem.status)) throw problem;
    withdraw(`${problem.detail.replace(/^./u, (/** @type {string} */ first) => first.toUpperCase())}.`);
  }
});
