// The form that writes a Cleo schedule. It checks nothing: the server reads what it writes.

import { find } from "./editor-fields.js";

/**
 * The ticked boxes of a group, with neighbours joined into ranges: `MoWe-Fr`.
 * @param {HTMLElement} form
 * @param {string} name
 */
function ranges(form, name) {
  const boxes = /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll(`[name=${name}]`)]);
  const parts = boxes.map(({ checked, value }, index) => {
    if (!checked) return "";
    if (!boxes[index - 1]?.checked) return value;
    return boxes[index + 1]?.checked ? "" : `-${value}`;
  });
  return parts.join("");
}

/**
 * The text of a named control, or of the chosen one of a group.
 * @param {ParentNode} root
 * @param {string} name
 */
function text(root, name) {
  const control = root.querySelector(`[name=${name}]:is(:checked, :not([type=radio], [type=checkbox]))`);
  return /** @type {HTMLInputElement | null} */ (control)?.value.trim() ?? "";
}

/** @param {HTMLElement} form */
function times(form) {
  const slots = [...form.querySelectorAll(".slot")].map((slot) => {
    const [start, interval, stop] = ["start", "interval", "stop"].map((name) => text(slot, name));
    return `${start}${interval && `/${interval}`}${stop && `-${stop}`}`;
  });
  return `@${slots.filter(Boolean).join(",")}`;
}

/** @param {HTMLElement} form */
function monthDays(form) {
  const rule = text(form, "rule");
  return rule === "on day" ? `on day ${text(form, "days").replaceAll(" ", "")}` : `${rule} ${text(form, "day")}`;
}

/** @param {HTMLElement} form */
function cleoString(form) {
  const zone = text(form, "zone");
  const prefix = [text(form, "polling"), zone && `for ${zone}`];
  /** @type {Record<string, string[]>} */
  const words = {
    once: [...prefix, "on", text(form, "date").replaceAll("-", "/"), `@${text(form, "time")}`],
    weekly: [...prefix, "on", ranges(form, "weekday"), times(form)],
    monthly: [...prefix, "in", ranges(form, "month"), monthDays(form), times(form)],
    continuous: [...prefix, "continuously"],
    event: ["on", text(form, "event"), text(form, "outcome")],
  };
  return words[text(form, "kind")].filter(Boolean).join(" ");
}

/**
 * Shows the parts whose `data-when` names the chosen kind, and those of the chosen rule for days.
 * @param {HTMLElement} form
 */
function reveal(form) {
  const chosen = [text(form, "kind") || "none", text(form, "rule") === "on day" ? "numbered" : "named"];
  for (const part of form.querySelectorAll("[data-when]")) {
    const cases = String(part.getAttribute("data-when")).split(" ");
    part.toggleAttribute("hidden", !cases.some((word) => chosen.includes(word)));
  }
}

/**
 * @param {HTMLElement} form
 * @param {HTMLTextAreaElement} field The schedule. Typing in it puts the form aside.
 * @param {(schedule: string) => void} write
 */
export function wireCleoForm(form, field, write) {
  const slots = find(form, "#slots", HTMLElement);
  const update = () => {
    reveal(form);
    write(cleoString(form));
  };
  const addSlot = () => {
    slots.append(find(form, "template", HTMLTemplateElement).content.cloneNode(true));
    return find(slots, ".slot:last-child input", HTMLInputElement);
  };
  const add = find(form, "#add-slot", HTMLButtonElement);
  add.addEventListener("click", () => addSlot().focus());
  slots.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    target.closest(".slot")?.remove();
    add.focus();
    update();
  });
  form.addEventListener("input", update);
  // A list that is set by a tool, and not by hand, reports only `change`.
  for (const list of form.querySelectorAll("select")) list.addEventListener("change", update);
  field.addEventListener("input", () => {
    const kind = form.querySelector("[name=kind]:checked");
    if (kind instanceof HTMLInputElement) kind.checked = false;
    reveal(form);
  });
  addSlot().value = "09:00";
  find(form, "[name=date]", HTMLInputElement).valueAsNumber = Date.now() + 24 * 60 * 60 * 1000;
  reveal(form);
}
