// Between a key's value and a field's text, for each `data-kind`.

import { parseExactly } from "./tocsin.js";

/** @typedef {Record<string, any>} Table */
/**
 * @typedef {object} Kind
 * @property {(text: string) => any} read Takes text that is not blank. It may throw a `Mistake`.
 * @property {(value: any) => string} [plain] The usual way to write a value. Failing that, it is JSON.
 */

/** Text that makes no value. */
export class Mistake extends Error {}

/**
 * A table in which any name, even `__proto__`, is an ordinary key.
 * @returns {Table}
 */
export function emptyTable() {
  return Object.create(null);
}

/**
 * @param {unknown} value
 * @returns {value is Table}
 */
export function isTable(value) {
  const isNumber = Reflect.get(JSON, "isRawJSON")?.(value);
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isNumber;
}

/** @param {string} text */
function asJson(text) {
  try {
    return parseExactly(text);
  } catch {
    return undefined;
  }
}

/**
 * A JSON list of strings is that list. Anything else, such as `[ -f x ]`, is text.
 * @param {string} text
 * @returns {string | string[]}
 */
export function textOrList(text) {
  const list = asJson(text);
  return Array.isArray(list) && list.every((item) => typeof item === "string") ? list : text;
}

/** @param {string} text */
function words(text) {
  const list = textOrList(text);
  return typeof list === "string" ? list.split(",").map((word) => word.trim()).filter(Boolean) : list;
}

/**
 * What is no number is left for the server to refuse.
 * @param {string} text
 */
function number(text) {
  return /^\s*-?\d{1,15}(\.\d+)?\s*$/.test(text) ? Number(text) : text.trim();
}

/**
 * A table with an entry on each line.
 * @param {string} between
 * @param {string} example
 * @returns {Kind}
 */
function entries(between, example) {
  return {
    plain: (table) => Object.entries(table).map((entry) => entry.join(between)).join("\n"),
    read(text) {
      const json = asJson(text);
      if (isTable(json)) return json;
      const table = emptyTable();
      for (const [index, line] of text.split("\n").entries()) {
        if (line.trim() === "") continue;
        const at = line.indexOf(between.trim());
        if (at < 0) throw new Mistake(`expected \`${example}\` in line ${index + 1}`);
        const name = line.slice(0, at).trim();
        if (name in table) throw new Mistake(`\`${name}\` is set twice`);
        table[name] = line.slice(at + 1).trim();
      }
      return table;
    },
  };
}

/** @param {any} value */
function joined(value) {
  return [value].flat().map((item) => (typeof item === "string" ? item : JSON.stringify(item))).join(", ");
}

/** @type {Record<string, Kind>} */
export const KINDS = {
  text: { read: (text) => text },
  line: { read: (text) => text.trim() },
  number: { read: number },
  boolean: { read: (text) => text === "true" },
  "text-or-list": { read: textOrList },
  "line-or-list": {
    read(text) {
      const list = asJson(text);
      return Array.isArray(list) ? list : text.trim();
    },
  },
  words: { read: words, plain: joined },
  "words-or-list": {
    plain: joined,
    read(text) {
      const list = asJson(text);
      return Array.isArray(list) ? list : words(text);
    },
  },
  numbers: { read: (text) => text.split(/[\s,[\]]+/).filter(Boolean).map(number), plain: joined },
  inherit: { read: (text) => (/^\s*(true|false)\s*$/.test(text) ? asJson(text) : words(text)), plain: joined },
  variables: entries("=", "NAME=value"),
  headers: entries(": ", "Name: value"),
  json: {
    plain: (value) => JSON.stringify(value, null, 2),
    read(text) {
      const json = asJson(text);
      if (isTable(json) || Array.isArray(json)) return json;
      throw new Mistake('expected JSON in braces or brackets, such as `{"region": "north"}`');
    },
  },
};

/**
 * A text that `kind` reads as `value`, if there is one, and else the nearest.
 * @param {Kind} kind
 * @param {unknown} value
 */
export function textOf({ read, plain }, value) {
  if (typeof value === "string") return value;
  const json = JSON.stringify(value);
  try {
    const text = plain?.(value);
    return text && JSON.stringify(read(text)) === json ? text : json;
  } catch (error) {
    if (error instanceof Mistake) return json;
    throw error;
  }
}
