// Between a job's JSON and the editor's controls. A control names its place with `data-key`.

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */
/** @typedef {Record<string, any>} Table */
/** @typedef {{start: number, end: number}} Span */
/** @typedef {{pointer: string, message: string, help?: string | null, span?: Span | null}} Fault */

/**
 * The first element under `root` that matches, which the template always has.
 * @template {Element} T
 * @param {ParentNode} root
 * @param {string} selector
 * @param {new () => T} kind
 */
export function find(root, selector, kind) {
  const found = root.querySelector(selector);
  if (found instanceof kind) return found;
  throw new Error(`the page lacks ${selector}`);
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * The server's words, with what it puts in backticks set as code.
 * @param {string} text
 */
function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? element("code", "", part) : part));
}

/** @param {Pick<Fault, "message" | "help">} fault */
export function remark({ message, help }) {
  return element("p", "", ...prose(message), help ? element("span", "help", ...prose(help)) : "");
}

/**
 * @param {unknown} value
 * @returns {value is Table}
 */
export function isTable(value) {
  return value instanceof Object && !Array.isArray(value);
}

/**
 * A JSON list of strings is that list. Anything else, such as `[ -f x ]`, is text.
 * @param {string} text
 * @returns {string | string[]}
 */
export function textOrList(text) {
  try {
    const list = JSON.parse(text);
    return Array.isArray(list) && list.every((item) => typeof item === "string") ? list : text;
  } catch {
    return text;
  }
}

/**
 * What a control holds, or nothing if it is blank.
 * @param {Control} control
 */
export function valueOf({ value, dataset }) {
  if (value.trim() === "") return undefined;
  switch (dataset.kind) {
    case "text-or-list":
      return textOrList(value);
    case "words":
      return value.split(",").map((word) => word.trim()).filter(Boolean);
    case "count":
      return /^\s*\d{1,15}\s*$/.test(value) ? Number(value) : value;
    case "boolean":
      return value === "true";
    default:
      return value;
  }
}

/** @param {ParentNode} form */
export function controls(form) {
  return /** @type {Control[]} */ ([...form.querySelectorAll("[data-key]")]);
}

/**
 * The table in `job` that holds a control's key, if there is one, and that key.
 * @param {Table} job
 * @param {Control} control
 */
function place(job, control) {
  const [outer, inner] = String(control.dataset.key).split("/");
  return inner ? { table: job[outer], key: inner, outer } : { table: job, key: outer };
}

/**
 * Moves keys out of `job` into their controls. A value that its control would alter stays.
 * @param {ParentNode} form
 * @param {Table} job
 */
export function spread(form, job) {
  for (const control of controls(form)) {
    const { table, key, outer } = place(job, control);
    const value = table?.[key];
    if (value === undefined) continue;
    const json = JSON.stringify(value);
    if (control.dataset.kind === "words") control.value = value.join(", ");
    else control.value = typeof value === "string" ? value : json;
    if (JSON.stringify(valueOf(control)) === json) delete table[key];
    else control.value = "";
    if (outer && Object.keys(table).length === 0) delete job[outer];
  }
}

/**
 * Adds what the controls in sight hold to `job`, and reports the keys that it has already.
 * @param {ParentNode} form
 * @param {Table} job
 * @returns {Fault[]}
 */
export function gather(form, job) {
  return controls(form).flatMap((control) => {
    const value = valueOf(control);
    if (value === undefined || control.closest("[hidden]")) return [];
    const { table = {}, key, outer } = place(job, control);
    if (!isTable(table) || key in table) {
      const message = "this is also set under Further keys";
      return [{ pointer: `/${control.dataset.key}`, message, help: "remove one of the two" }];
    }
    table[key] = value;
    if (outer) job[outer] = table;
    return [];
  });
}
