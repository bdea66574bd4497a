// The parts that need no server.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { inspect } from "node:util";

import { Client, Worker } from "tocsin";

import { decode, encode } from "../dist/json.js";
import { Log } from "../dist/link/log.js";

test("`require` gives the same classes as `import`", () => {
  assert.equal(createRequire(import.meta.url)("tocsin").Worker, Worker);
});

test("JSON keeps its values", () => {
  const tricky = ['"12345678901234567890', "\\", "a\\\"9007199254740993"];
  const numbers = [2 ** 53 - 1, 2n ** 53n, -(2n ** 63n), 2n ** 64n - 1n, 2 ** 60, 1e300, 0.1234567890123456, -1e-7];
  for (const value of [...numbers, ...tricky, { numbers, tricky }, JSON.parse('{"__proto__":{"a":1}}')]) {
    assert.deepEqual(decode(encode(value, "value")), value);
  }
  assert.equal(encode({ a: undefined, b: [undefined], c: new Date(0) }, ""), '{"b":[null],"c":"1970-01-01T00:00:00.000Z"}');
});

test("what JSON would change is refused, with its place", () => {
  const bad = [NaN, Infinity, 2n ** 64n, new Map(), new Set(), Promise.resolve(), () => {}, Symbol(), "\ud800", new Date(NaN)];
  for (const value of bad) assert.throws(() => encode({ rows: [value] }, "output"), /^TypeError: output\.rows\.0 /);
  const nested = (/** @type {number} */ depth) => JSON.parse("[".repeat(depth) + "]".repeat(depth));
  assert.equal(encode(nested(64), "output").length, 128);
  assert.throws(() => encode(nested(65), "output"), /64 deep/);
});

test("a log that waits keeps its head and tail, and nothing more", () => {
  let seed = 1;
  const below = (/** @type {number} */ bound) => (seed = (seed * 48_271) % 2_147_483_647) % bound;
  for (let round = 0; round < 300; round += 1) {
    const half = 1 + below(40);
    const log = new Log(2 * half);
    let whole = "";
    /** @type {string[]} */
    const stored = [];
    const deliver = () => {
      const { offset, bytes } = log.peek(1 + below(30));
      [...bytes.toString()].forEach((letter, index) => (stored[offset + index] = letter));
      return () => log.confirm(bytes.length > 0 ? offset + bytes.length : 0);
    };
    for (let writes = below(30); writes > 0; writes -= 1) {
      const confirm = below(3) === 0 ? deliver() : undefined;
      const text = Array.from({ length: below(25) }, () => below(36).toString(36)).join("");
      whole += text;
      log.write(text);
      confirm?.();
      assert.ok(log.size <= 2 * half);
    }
    while (log.size > 0) deliver()();
    stored.forEach((letter, index) => assert.equal(letter, whole[index]));
    assert.equal(stored.slice(0, half).join(""), whole.slice(0, half));
    assert.equal(stored.slice(-half).join(""), whole.slice(-half));
  }
});

test("plain HTTP is for loopback, unless it is allowed", () => {
  const token = "secret";
  for (const Made of [Client, Worker]) {
    for (const url of ["http://localhost:1", "http://127.8.0.1", "http://[::1]:1/tocsin/", "https://tocsin.invalid"]) {
      assert.doesNotThrow(() => new Made({ url, token }));
    }
    for (const url of ["http://tocsin.invalid", "http://127.0.0.1.invalid", "http://localhost,http://tocsin.invalid"]) {
      assert.throws(() => new Made({ url, token }), /plain HTTP/);
      assert.doesNotThrow(() => new Made({ url, token, allowHttp: true }));
    }
  }
});

test("wrong settings are refused at once, and no token is shown", () => {
  const token = "secret";
  assert.throws(() => new Client({ token: "" }), /TOCSIN_TOKEN/);
  assert.throws(() => new Client({ token, url: "localhost:7420" }), /not an address/);
  assert.throws(() => new Client({ token, url: [] }), /empty/);
  assert.throws(() => new Client({ token, caFile: "/nonexistent" }), /cannot read/);
  assert.throws(() => new Worker({ token, concurrency: 0 }), /concurrency/);
  assert.throws(() => new Worker({ token }).handler("a", () => {}).handler("a", () => {}), /already/);
  assert.doesNotMatch(inspect([new Client({ token }), new Worker({ token })], { depth: null }), /secret/);
});
