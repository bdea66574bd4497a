// What the schedule means, asked of the server while one types.

import { element, find, remark, textOrList } from "./editor-fields.js";
import { api } from "./tocsin.js";

/** @typedef {import("./editor-fields.js").Fault} Fault */
/** @typedef {{start: string, end: string | null}} Occurrence */
/**
 * @typedef {object} Answer
 * @property {string} sentence
 * @property {string} dialect
 * @property {string} zone
 * @property {string} clock_changes
 * @property {Fault[]} warnings
 * @property {Occurrence[]} next
 */

const PAUSE_MS = 200;
const COUNT = 5;
const KEYS = ["schedule", "dialect", "timezone", "dst_gap", "dst_fold", "poll_interval"];
const VIEWER_ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;

const field = find(document, "#schedule", HTMLTextAreaElement);
const mirror = find(document, "#schedule-mirror", HTMLElement);
const panel = find(document, "#preview", HTMLElement);

/**
 * The place in the field's text of a fault, whose span counts the UTF-8 bytes of one schedule.
 * @param {Fault} fault
 */
function locate({ pointer, span }) {
  const [, key, index] = pointer.split("/");
  if (key !== "schedule" || !span) return undefined;
  const written = textOrList(field.value);
  const text = typeof written === "string" ? written : written[Number(index)];
  const offset = written === text ? 0 : field.value.indexOf(`"${text}"`) + 1;
  if (written !== text && offset === 0) return undefined;
  const bytes = new TextEncoder().encode(text);
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  return [span.start, span.end].map((end) => offset + decoder.decode(bytes.slice(0, end)).length);
}

/**
 * Lays the field's text out again behind it, which gives it its height and its underline.
 * @param {Fault[]} faults
 */
export function underline(faults) {
  const text = field.value;
  const [start, end] = faults.map(locate).find(Boolean) ?? [];
  if (start === undefined) return mirror.replaceChildren(`${text} `);
  const mark = element("mark", "", text.slice(start, end));
  mirror.replaceChildren(text.slice(0, start), mark, `${text.slice(end)} `);
}

/**
 * Writes instants as `Mon 2030-03-04 09:00:00`. A zone unknown to the browser gives nothing.
 * @param {string} timeZone
 */
function clock(timeZone) {
  try {
    const day = new Intl.DateTimeFormat("en", { timeZone, weekday: "short" });
    const time = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" });
    /** @param {string} instant */
    const write = (instant) => `${day.format(new Date(instant))} ${time.format(new Date(instant))}`;
    return [{ timeZone, write }];
  } catch {
    return [];
  }
}

/** @param {Answer} answer */
function nextRuns({ zone, next }) {
  const clocks = [...new Set([zone, VIEWER_ZONE])].flatMap(clock);
  const heads = clocks.map(({ timeZone }) =>
    element("th", "", timeZone, timeZone === VIEWER_ZONE ? " (yours)" : ""),
  );
  const rows = next.map(({ start, end }) => {
    const cells = clocks.map(({ write }) => {
      const until = end === start ? "" : element("span", "help", end ? `to ${write(end)}` : "onwards");
      return element("td", "", write(start), until);
    });
    return element("tr", "", ...cells);
  });
  const head = element("thead", "", element("tr", "", ...heads));
  return element("table", "next", element("caption", "", "Next runs"), head, element("tbody", "", ...rows));
}

/** @param {Answer} answer */
function meaning(answer) {
  return [
    element("p", "sentence", element("strong", "", answer.sentence), element("span", "badge", answer.dialect)),
    ...answer.warnings.map((warning) => element("div", "caution", remark(warning))),
    ...(answer.next.length > 0 ? [nextRuns(answer), element("p", "help", answer.clock_changes)] : []),
  ];
}

/**
 * @param {import("./editor-fields.js").Table} job
 * @returns {Promise<{nodes: Node[], faults: Fault[]}>}
 */
async function ask(job) {
  if (job.schedule === undefined) {
    const none = element("p", "muted", "With no schedule, the job runs only when triggered.");
    return { nodes: [none], faults: [] };
  }
  const request = Object.fromEntries(KEYS.map((key) => [key, job[key]]));
  try {
    const answer = await api("POST", "/schedules/preview", { ...request, count: COUNT });
    return { nodes: meaning(answer), faults: [] };
  } catch (/** @type {any} */ problem) {
    /** @type {Fault[]} */
    const faults = problem.errors ?? [{ pointer: "", message: `no preview: ${problem.detail}` }];
    return { nodes: [element("div", "fault", ...faults.map(remark))], faults };
  }
}

let latest = 0;

/**
 * Shows what the job's schedule means once the typing pauses. Only the last call has an effect.
 * @param {import("./editor-fields.js").Table} job
 */
export function preview(job) {
  const turn = ++latest;
  underline([]);
  panel.ariaBusy = "true";
  setTimeout(async () => {
    if (turn !== latest) return;
    const { nodes, faults } = await ask(job);
    if (turn !== latest) return;
    panel.replaceChildren(...nodes);
    panel.ariaBusy = "false";
    field.ariaInvalid = String(faults.some(({ pointer }) => pointer.startsWith("/schedule")));
    underline(faults);
  }, PAUSE_MS);
}
