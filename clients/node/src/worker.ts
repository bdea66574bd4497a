import { hostname } from "node:os";
import { join } from "node:path";
import { Worker as Thread } from "node:worker_threads";

import { Backlog } from "./backlog.js";
import { Call } from "./call.js";
import { children, killDescendants } from "./descendants.js";
import { ApiError, TocsinError } from "./errors.js";
import { EXIT_STATUS, type FromLink, type LinkData, type Start, type ToLink } from "./messages.js";
import type { Handler } from "./run.js";
import { type ConnectionOptions, hideToken, resolve } from "./settings.js";

const { version } = require("../package.json") as { version: string };

const SIGNALS = ["SIGTERM", "SIGINT"] as const;

export interface WorkerOptions extends ConnectionOptions {
  /** The most attempts at once. Default: 10. */
  concurrency?: number | undefined;
  /** The name that its attempts carry. Default: the host's. */
  name?: string | undefined;
  /** The seconds that running attempts get to finish once it is stopped. Default: 30. */
  drain?: number | undefined;
  /** With `false`, TERM and INT are left to the program, which calls `stop`. */
  handleSignals?: boolean | undefined;
  /**
   * With `false`, the process goes on even if a function still runs when its attempt must be gone.
   * The run's next attempt can then overlap with that function.
   */
  endProcess?: boolean | undefined;
  /** Hears of outages, and other trouble that the worker outlasts. Default: standard error. */
  onWarning?: ((text: string) => void) | undefined;
}

/**
 * Takes attempts from a server, and calls their handlers.
 *
 * A thread of its own, the link, does all the talking. So attempts are renewed, and their deadlines
 * kept, while a handler blocks the event loop.
 */
export class Worker {
  readonly #data: Omit<LinkData, "backlog" | "spared">;
  readonly #signals: readonly NodeJS.Signals[];
  readonly #warn: (text: string) => void;
  readonly #handlers = new Map<string, Handler>();
  readonly #calls = new Map<number, Call>();
  #link: Thread | undefined;
  #backlog = new Backlog();
  #uncalled = 0;
  #spared: number[] = [];

  /** Takes `TOCSIN_TOKEN` out of the environment, so that no child process inherits it. */
  constructor(options: WorkerOptions = {}) {
    const { concurrency = 10, name = hostname(), drain = 30, endProcess = true } = options;
    if (!Number.isInteger(concurrency) || concurrency < 1) {
      throw new RangeError(`concurrency must be a whole number from 1, and is ${concurrency}`);
    }
    if (typeof drain !== "number" || !(drain >= 0)) {
      throw new RangeError(`drain must be a number of seconds, and is ${drain}`);
    }
    const registration = { name, version, client: "node", max_running: concurrency, handlers: [] };
    this.#data = { settings: resolve(options), registration, drain, endProcess };
    this.#signals = options.handleSignals === false ? [] : SIGNALS;
    this.#warn = options.onWarning ?? ((text) => console.error(`tocsin: ${text}`));
    hideToken();
  }

  /** Registers the function for jobs and steps with `handler = "NAME"`. The types are not checked. */
  handler<Payload = unknown, Checkpoint = unknown>(name: string, handler: Handler<Payload, Checkpoint>): this {
    if (typeof handler !== "function") throw new TypeError(`the handler "${name}" is not a function`);
    if (this.#link) throw new TocsinError(`the handler "${name}" comes too late: the worker is running`);
    if (this.#handlers.has(name)) throw new TocsinError(`there is a handler "${name}" already`);
    this.#handlers.set(name, handler as Handler);
    return this;
  }

  /**
   * Works until it has been stopped and has drained. It waits for a server that is away, and rejects
   * if the server refuses it, or if it has to leave results undelivered.
   */
  async run(): Promise<void> {
    if (this.#link) throw new TocsinError("the worker is running already");
    if (this.#handlers.size === 0) throw new TocsinError("the worker has no handler");
    this.#data.registration.handlers = [...this.#handlers.keys()];
    this.#backlog = new Backlog();
    this.#spared = children(process.pid);
    const workerData: LinkData = { ...this.#data, backlog: this.#backlog.memory, spared: this.#spared };
    // The program's loaders and preloaded modules have no business there.
    const link = new Thread(join(__dirname, "link", "main.js"), { workerData, execArgv: [], env: {} });
    this.#link = link;
    const stop = (): void => this.stop();
    for (const signal of this.#signals) process.on(signal, stop);
    try {
      await new Promise<void>((done, fail) => {
        link.on("message", (message: FromLink) => {
          if (message.type !== "done") this.#hear(message);
          else if (message.failure === undefined) done();
          else if (typeof message.failure === "string") fail(new TocsinError(message.failure));
          else fail(new ApiError(message.failure));
        });
        link.on("error", (cause) => {
          this.#abandon(cause);
          fail(new TocsinError(`the worker's thread has failed: ${cause.message}`, { cause }));
        });
      });
    } finally {
      await link.terminate();
      for (const signal of this.#signals) process.off(signal, stop);
      this.#link = undefined;
    }
  }

  /** Begins to drain, as TERM does: `run` resolves when that is over. A second call stops what still runs. */
  stop(): void {
    this.#tell({ type: "drain" });
  }

  readonly #tell = (message: ToLink): void => {
    if (!this.#link) return;
    this.#backlog.add(message);
    this.#link.postMessage(message);
  };

  #hear(message: Exclude<FromLink, { type: "done" }>): void {
    switch (message.type) {
      case "start":
        return message.starts.forEach((start) => this.#begin(start));
      case "stop":
        return this.#calls.get(message.number)?.stop(message.reason);
      case "saved":
        this.#calls.get(message.number)?.saved(message);
        return this.#tidy(message.number);
      case "warning":
        return this.#warn(message.text);
      case "exit":
        this.#exit();
    }
  }

  #begin(start: Start): void {
    const { number, run } = start;
    const call = new Call(start, this.#tell);
    const handler = this.#handlers.get(run.handler) ?? missing(run.handler);
    this.#calls.set(number, call);
    this.#uncalled += 1;
    // Each has a turn of its own, so that one which is done at once is not held up by the next.
    setImmediate(async () => {
      this.#uncalled -= 1;
      const ending = await call.run(handler);
      this.#tell({ type: "end", number, ending, more: this.#uncalled > 0 });
      this.#tidy(number);
    });
  }

  #tidy(number: number): void {
    if (this.#calls.get(number)?.isOver) this.#calls.delete(number);
  }

  /** Nothing renews the attempts any more, and nothing keeps their deadlines. */
  #abandon(cause: Error): void {
    for (const call of this.#calls.values()) call.stop("lost");
    if (this.#calls.size === 0 || !this.#data.endProcess) return;
    console.error("tocsin: ending the process, since the worker's thread has failed:", cause);
    this.#exit();
  }

  #exit(): never {
    killDescendants(this.#spared);
    process.exit(EXIT_STATUS);
  }
}

function missing(name: string): Handler {
  return () => {
    throw new TocsinError(`this worker has no handler "${name}"`);
  };
}
