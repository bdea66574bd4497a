// Child processes and folders that do not outlive the tests.

import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** No test measures time. This only ends one that is stuck. */
const STUCK = 60_000;

const root = mkdtempSync(join(tmpdir(), "tocsin-clients-"));
/** @type {Set<Process>} */
const alive = new Set();

process.on("exit", () => {
  for (const child of alive) child.signal("SIGKILL");
  rmSync(root, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

export function folder() {
  return mkdtempSync(join(root, "/"));
}

/**
 * Gives the first truthy value of `probe`.
 * @template T
 * @param {string | (() => string)} what
 * @param {() => T | Promise<T>} probe
 */
export async function until(what, probe) {
  const deadline = performance.now() + STUCK;
  for (let pause = 10; performance.now() < deadline; pause = Math.min(pause * 1.5, 150)) {
    const value = await probe();
    if (value) return value;
    await sleep(pause);
  }
  throw new Error(`gave up waiting for ${typeof what === "string" ? what : what()}`);
}

export class Process {
  /** Its standard output and error so far. */
  output = "";
  /** @type {number | string | undefined} Its exit status or its signal, once it has ended. */
  status;
  #child;

  /**
   * @param {string[]} command
   * @param {Record<string, string>} env
   */
  constructor([program, ...args], env) {
    this.#child = spawn(program, args, { env: { PATH: process.env.PATH, ...env }, stdio: ["ignore", "pipe", "pipe"] });
    for (const stream of [this.#child.stdout, this.#child.stderr]) {
      stream.setEncoding("utf8").on("data", (text) => (this.output += text));
    }
    alive.add(this);
    this.#child.on("close", (status, signal) => {
      this.status = status ?? String(signal);
      alive.delete(this);
    });
  }

  /** @param {NodeJS.Signals} signal */
  signal(signal) {
    this.#child.kill(signal);
  }

  async exit() {
    await until(
      () => `the end of a process that has written:\n${this.output}`,
      () => this.status !== undefined,
    );
    return this.status;
  }

  async kill() {
    this.signal("SIGKILL");
    await this.exit();
  }

  /** @param {RegExp} pattern */
  says(pattern) {
    return until(
      () => `${pattern} in:\n${this.output}`,
      () => {
        const found = pattern.exec(this.output);
        if (!found && this.status !== undefined) throw new Error(`it has ended without ${pattern}:\n${this.output}`);
        return found;
      },
    );
  }
}
