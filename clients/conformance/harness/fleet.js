// The programs of one language under one token, and the jobs that only they take.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";

import { Gate } from "./gate.js";
import { Process } from "./process.js";
import { checkout } from "./server.js";

/** @import { Server } from "./server.js" */

const PROGRAMS = {
  python: [checkout("target/python/bin/python"), checkout("clients/python/tests/conformance.py")],
  node: [process.execPath, checkout("clients/conformance/program.js")],
  rust: [process.env.TOCSIN_CONFORMANCE_RUST ?? checkout("target/debug/examples/conformance")],
};

/** @typedef {keyof typeof PROGRAMS} Language */

export const LANGUAGES = /** @type {Language[]} */ (Object.keys(PROGRAMS));

export class Fleet {
  server;
  label;
  #language;
  #token = "";
  /** @type {Process[]} */
  #programs = [];

  /**
   * @param {Server} server
   * @param {Language} language
   */
  constructor(server, language) {
    this.server = server;
    this.label = server.name();
    this.#language = language;
  }

  /**
   * Makes its token, if it has none yet.
   * @param {string[]} [handlers]
   */
  async token(handlers) {
    return (this.#token ||= await this.server.workerToken(this.label, handlers));
  }

  /** @param {{ url?: string, concurrency?: number, drain?: number }} options */
  async start({ url = this.server.url, concurrency = 10, drain = 30 } = {}) {
    const command = PROGRAMS[this.#language];
    for (const file of command) assert.ok(existsSync(file), `${file} is missing; scripts/test makes it`);
    const program = new Process(command, {
      TOCSIN_URL: url,
      TOCSIN_TOKEN: await this.token(),
      CONFORMANCE_CONCURRENCY: String(concurrency),
      CONFORMANCE_DRAIN: String(drain),
    });
    this.#programs.push(program);
    return program;
  }

  /** Ends its programs, and gives what they wrote. */
  async close() {
    await Promise.all(this.#programs.map((program) => program.kill()));
    return this.#programs.map((program) => program.output).join("\n");
  }

  /** @param {object} definition */
  async define(definition) {
    const name = this.server.name();
    await this.server.json("POST", "/jobs", { name, nodes: [this.label], ...definition });
    return name;
  }

  /**
   * Triggers a new job, and gives the run's id.
   * @param {object} definition
   * @param {unknown} [payload]
   */
  async trigger(definition, payload) {
    return this.server.trigger(await this.define(definition), { payload });
  }

  /**
   * The same for a handler that waits. It returns once that has started.
   * @param {object} definition
   */
  async hold(definition) {
    const gate = new Gate();
    const id = await this.trigger(definition, gate.path);
    await gate.noted("start 1");
    return { id, gate };
  }
}
