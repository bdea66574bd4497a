// JSON that changes no value. `JSON.stringify` turns NaN into null and a Map into {}, and
// `JSON.parse` rounds 64-bit integers.

import { randomUUID } from "node:crypto";

/** The deepest nesting that the server takes in a payload, an output or a checkpoint. */
const DEEPEST = 64;
const LONE_SURROGATE = /\p{Surrogate}/u;
const LONG_INTEGER = /(?<![\w."])\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/**
 * Writes a value as JSON, or throws a `TypeError` that says where in `name` it holds something else.
 * `wrapping` is the number of levels that a request has around the user's data.
 */
export function encode(root: unknown, name: string, wrapping = 0): string {
  const path: (string | number)[] = [];

  function refuse(what: string): never {
    const place = [name, ...path.slice(0, 8)].join(".");
    throw new TypeError(`${place} ${what}, and cannot be sent as JSON`);
  }

  function inside(key: string | number, value: unknown): string {
    path.push(key);
    const text = write(value);
    path.pop();
    return text;
  }

  function container(value: object): string {
    if (path.length >= DEEPEST + wrapping) refuse(`is circular or nested more than ${DEEPEST} deep`);
    if (Array.isArray(value)) return `[${Array.from(value, (item, at) => inside(at, item)).join()}]`;
    const kind = Object.prototype.toString.call(value).slice(8, -1);
    if (kind !== "Object") refuse(`is of type ${kind}`);
    const entries = Object.entries(value).filter(([, item]) => item !== undefined);
    return `{${entries.map(([key, item]) => `${write(key)}:${inside(key, item)}`).join()}}`;
  }

  function write(given: unknown): string {
    if (given instanceof Date && Number.isNaN(given.getTime())) refuse("is an invalid Date");
    const value = hasToJson(given) ? given.toJSON() : given;
    switch (typeof value) {
      case "undefined":
        return "null";
      case "boolean":
        return String(value);
      case "string":
        return LONE_SURROGATE.test(value) ? refuse("has half of a surrogate pair") : JSON.stringify(value);
      case "number":
        if (!Number.isFinite(value)) refuse(`is ${value}`);
        // Written out, 2 ** 60 ends in zeros, and would be read as another integer.
        return Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value);
      case "bigint":
        return value < -(2n ** 63n) || value >= 2n ** 64n ? refuse("has more than 64 bits") : String(value);
      case "object":
        return value === null ? "null" : container(value);
      default:
        return refuse(`is a ${typeof value}`);
    }
  }

  return write(root);
}

function hasToJson(value: unknown): value is { toJSON(): unknown } {
  return typeof value === "object" && value !== null && "toJSON" in value && typeof value.toJSON === "function";
}

/** Reads JSON. An integer that a number cannot hold exactly becomes a `bigint`. */
export function decode(text: string): unknown {
  if (!LONG_INTEGER.test(text)) return JSON.parse(text);
  // Node 20 does not show a reviver the digits, so they pass as a string that no data can begin with.
  const mark = randomUUID();
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token,
  );
  return JSON.parse(marked, (_key, value: unknown) =>
    typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}
