// A real server, which is driven without any of the clients under test.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import { folder, Process, until } from "./process.js";

/** @import { RunRecord } from "tocsin" */

/** @param {string} path From the top of the checkout. */
export function checkout(path) {
  return fileURLToPath(new URL(`../../../${path}`, import.meta.url));
}

export const BINARY = process.env.TOCSIN_BINARY ?? checkout("target/debug/tocsin");

export class Server {
  token = randomUUID();
  url = "";
  #folder = folder();
  #names = 0;
  #flags;
  /** @type {Process | undefined} */
  #process;

  /** @param {string[]} flags */
  constructor(flags = []) {
    this.#flags = flags;
  }

  /** Starts it, and from the second time on at the same address. */
  async start() {
    const address = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const command = [BINARY, "serve", "--db", join(this.#folder, "tocsin.db"), "--listen", address, ...this.#flags];
    this.#process = new Process(command, { HOME: this.#folder, TZ: "UTC", TOCSIN_TOKEN: this.token });
    this.url = (await this.#process.says(/listening on (https?:\/\/127\.0\.0\.1:\d+)\D/))[1];
    return this;
  }

  async kill() {
    await this.#process?.kill();
  }

  /** A name that no other test on this server has. */
  name() {
    return `n${(this.#names += 1)}`;
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {unknown} [body] A string is JSON already.
   */
  async text(method, path, body) {
    const headers = { authorization: `Bearer ${this.token}`, connection: "close" };
    const request = { method, headers, body: typeof body === "string" ? body : JSON.stringify(body) };
    const answer = await fetch(`${this.url}/api/v1${path}`, request);
    const text = Buffer.from(await answer.arrayBuffer()).toString();
    assert.ok(answer.ok, `${method} ${path}: ${text}`);
    return text;
  }

  /**
   * @param {Parameters<Server["text"]>} request
   * @returns {Promise<any>}
   */
  async json(...request) {
    return JSON.parse(await this.text(...request));
  }

  /**
   * Makes a token with its name as its label.
   * @param {string} name
   * @returns {Promise<string>}
   */
  async workerToken(name, handlers = ["*"]) {
    return (await this.json("POST", "/tokens", { name, role: "worker", labels: [name], handlers })).token;
  }

  /**
   * @param {string} job
   * @param {object | string} trigger
   * @returns {Promise<string>}
   */
  async trigger(job, trigger = {}) {
    return (await this.json("POST", `/jobs/${job}/runs`, trigger)).id;
  }

  /**
   * @param {string} id
   * @returns {Promise<RunRecord>}
   */
  run(id) {
    return this.json("GET", `/runs/${id}`);
  }

  /** @param {string} id */
  async finished(id) {
    let run = await this.run(id);
    await until(
      () => `the end of ${JSON.stringify(run)}\nThe server has written:\n${this.#process?.output.slice(-2000)}`,
      async () => ["succeeded", "failed", "cancelled"].includes((run = await this.run(id)).state),
    );
    return run;
  }

  /**
   * Waits for a run, and gives the outcome of each attempt.
   * @param {string} id
   */
  async outcomes(id) {
    return (await this.finished(id)).attempts.map((attempt) => attempt.outcome);
  }

  /**
   * Waits for a run to succeed, and gives its output as JSON.
   * @param {string} id
   */
  async outputText(id) {
    const run = await this.finished(id);
    assert.equal(run.state, "succeeded", JSON.stringify(run));
    return this.text("GET", `/runs/${id}/output`);
  }

  /** @param {string} id */
  async output(id) {
    return JSON.parse(await this.outputText(id));
  }

  /** @param {string} id */
  log(id) {
    return this.text("GET", `/runs/${id}/log`);
  }
}
