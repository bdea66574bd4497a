// What all pages share: calls to the API, live sections, and times told from now.

const REFRESH_MS = 2000;
const PATIENCE_MS = 10000;
const TOAST_MS = 6000;

const base = document.documentElement.dataset.base ?? "";

/** How far the server's clock is ahead of the browser's, in milliseconds. */
let skew = 0;
/** Counts refreshes, so that a slow answer never replaces a newer one. */
let refreshes = 0;
/**
 * Each live section as the server last sent it, by id.
 * @type {Map<string, string>}
 */
const sent = new Map();

/**
 * Calls the REST API. Resolves to its JSON, or rejects with a problem document.
 * @param {string} method
 * @param {string} path The part after `/api/v1`.
 * @param {unknown} [body]
 * @param {Record<string, string>} [headers]
 * @returns {Promise<any>}
 */
export async function api(method, path, body, headers = {}) {
  const response = await fetch(`${base}/api/v1${path}`, {
    method,
    headers: { "Content-Type": "application/json", "X-Requested-With": "tocsin", ...headers },
    ...(body !== undefined && { body: JSON.stringify(body) }),
  }).catch(() => Promise.reject({ status: 0, detail: "the server cannot be reached" }));
  const { ok, status } = response;
  if (status === 401) throw { status, detail: "the session has ended; sign in again" };
  const answer = await response.json().catch(() => null);
  if (!ok) throw answer ?? { status, detail: `the server answered ${status}` };
  return answer;
}

/**
 * Parses JSON and keeps each number's digits, since a double would round a long id.
 * @param {string} text
 */
export function parseExactly(text) {
  const raw = Reflect.get(JSON, "rawJSON");
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const revive = (_, value, context) =>
    typeof value === "number" && raw && context ? raw(context.source) : value;
  return JSON.parse(text, revive);
}

/**
 * Shows a message for a few seconds.
 * @param {string} text
 */
export function toast(text) {
  const note = document.createElement("p");
  note.textContent = text;
  document.getElementById("toasts")?.append(note);
  setTimeout(() => note.remove(), TOAST_MS);
}

/**
 * `45s`, `12m`, `3h 5m`, `2d 4h`.
 * @param {number} seconds
 */
function span(seconds) {
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  const days = Math.floor(hours / 24);
  if (days > 0) return days < 7 && hours % 24 ? `${days}d ${hours % 24}h` : `${days}d`;
  if (hours > 0) return minutes % 60 ? `${hours}h ${minutes % 60}m` : `${hours}h`;
  return minutes > 0 ? `${minutes}m` : `${seconds}s`;
}

function tellTimes() {
  for (const time of document.querySelectorAll("time[data-relative]")) {
    const ahead = Math.round((Date.parse(time.getAttribute("datetime") ?? "") - Date.now() - skew) / 1000);
    if (Number.isNaN(ahead)) continue;
    const text = ahead === 0 ? "now" : ahead > 0 ? `in ${span(ahead)}` : `${span(-ahead)} ago`;
    if (time.textContent !== text) time.textContent = text;
  }
}

/**
 * Puts `fresh` in place of `old`, keeping focus, typed text and open details.
 * @param {Element} old
 * @param {Element} fresh
 */
function replace(old, fresh) {
  /** @param {Element} element */
  const twin = (element) => {
    const key = ["id", "name", "href", "data-post"].find((name) => element.hasAttribute(name));
    if (key) return fresh.querySelector(`${element.localName}[${key}="${CSS.escape(element.getAttribute(key) ?? "")}"]`);
    return fresh.querySelectorAll(element.localName)[[...old.querySelectorAll(element.localName)].indexOf(element)];
  };
  const active = document.activeElement;
  const typed = [...old.querySelectorAll("input, select, textarea")];
  const focus = active && old.contains(active) && (typed.includes(active) ? active : twin(active));
  for (const details of old.querySelectorAll("details")) twin(details)?.toggleAttribute("open", details.open);
  for (const [field, place] of typed.map((field) => [field, twin(field)])) if (field) place?.replaceWith(field);
  old.replaceWith(fresh);
  if (focus instanceof HTMLElement || focus instanceof SVGElement) focus.focus({ preventScroll: true });
}

/** @param {Document} page */
function adopt(page) {
  skew = Date.parse(page.documentElement.dataset.now ?? "") - Date.now();
  document.title = page.title;
  const selection = getSelection();
  for (const old of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(old.id);
    const isBeingCopied = selection?.type === "Range" && old.contains(selection.anchorNode);
    if (!fresh || isBeingCopied || sent.get(old.id) === fresh.outerHTML) continue;
    sent.set(old.id, fresh.outerHTML);
    if (fresh !== old) replace(old, fresh);
  }
  tellTimes();
}

/** Brings the live sections up to date, or says that they are not. */
export async function refresh() {
  const turn = ++refreshes;
  let trouble = "";
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (turn !== refreshes) return;
    if (response.redirected) location.reload();
    else if (response.ok) adopt(page);
    else trouble = `The server answers ${response.status}: ${page.querySelector(".problem")?.textContent ?? response.statusText}.`;
  } catch {
    trouble = "The server cannot be reached.";
  }
  const banner = document.getElementById("offline");
  if (!banner) return;
  const text = trouble && `${trouble} This page is out of date.`;
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !trouble;
}

async function stayLive() {
  if (!document.hidden && document.querySelector("[data-live]")) await refresh();
  setTimeout(stayLive, REFRESH_MS);
}

document.addEventListener("click", async ({ target }) => {
  const button = target instanceof Element && target.closest("button[data-post]");
  if (!(button instanceof HTMLElement) || button.ariaBusy) return;
  if (button.dataset.confirm && !confirm(button.dataset.confirm)) return;
  button.ariaBusy = "true";
  const { post = "", step } = button.dataset;
  await api("POST", post, step ? { step } : undefined).catch((problem) => toast(problem.detail));
  await refresh();
  button.ariaBusy = null;
});

adopt(document);
setInterval(tellTimes, 1000);
setTimeout(stayLive, REFRESH_MS);
