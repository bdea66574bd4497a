import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { TocsinError, Unreachable, Untrusted, WaitTimeout } from "./errors.js";
import { encode } from "./json.js";
import type { JobDefinition, JobRecord, RunRecord, RunState } from "./records.js";
import { type Request, Servers } from "./servers.js";
import { type ConnectionOptions, resolve } from "./settings.js";
import { at, backoff, now } from "./time.js";

/** The seconds of silence after which a request is sent again. */
const PATIENCE = 10;
const FINISHED: readonly RunState[] = ["succeeded", "failed", "cancelled", "skipped"];

export interface ClientOptions extends ConnectionOptions {
  /** The seconds for which a request is repeated while no server answers. Default: 30. */
  retryFor?: number | undefined;
}

/** A run to queue. */
export interface Trigger {
  /** Any JSON of up to 64 KiB. */
  payload?: unknown;
  params?: Record<string, string | number | bigint | boolean> | undefined;
  /** A duration such as `"1h"`, or seconds. */
  delay?: string | number | undefined;
  at?: Date | string | undefined;
  /** Among a job's waiting runs, the highest starts first. Default: 0. */
  priority?: number | undefined;
}

export interface Idempotent {
  /** A later call with the same job and key queues nothing, and gives the same answer. */
  idempotencyKey?: string | undefined;
}

export interface RunFilter {
  job?: string | undefined;
  state?: RunState | undefined;
  tag?: string | undefined;
}

/** Defines jobs, and triggers, reads and cancels their runs. It keeps no process alive, and needs no closing. */
export class Client {
  readonly #servers: Servers;
  readonly #retryFor: number;

  constructor(options: ClientOptions = {}) {
    this.#servers = new Servers(resolve(options));
    this.#retryFor = options.retryFor ?? 30;
  }

  /** Adds a job, or replaces its definition. It takes an administrator's token. */
  async define(name: string, definition: JobDefinition): Promise<JobRecord> {
    const body = encode({ ...definition, name }, "job", 4);
    return this.#send({ method: "PUT", path: `/jobs/${segment(name)}`, body });
  }

  /** Queues one run, however often the request has to be repeated. */
  async trigger(job: string, { idempotencyKey, ...trigger }: Trigger & Idempotent = {}): Promise<RunRecord> {
    const body = encode(newRun(trigger), "trigger", 1);
    const path = `/jobs/${segment(job)}/runs`;
    return this.#send({ method: "POST", path, body, idempotencyKey: keyOrRandom(idempotencyKey) });
  }

  /** Queues up to 1,000 runs, all or none, and gives their ids in order. */
  async triggerMany(job: string, triggers: Iterable<Trigger>, options: Idempotent = {}): Promise<string[]> {
    const runs = Array.from(triggers, newRun);
    if (runs.length === 0) return [];
    const body = `{"runs":${encode(runs, "triggers", 2)}}`;
    const path = `/jobs/${segment(job)}/runs/batch`;
    const idempotencyKey = keyOrRandom(options.idempotencyKey);
    return (await this.#send<{ ids: string[] }>({ method: "POST", path, body, idempotencyKey })).ids;
  }

  async get(id: string): Promise<RunRecord> {
    return this.#send({ method: "GET", path: `/runs/${segment(id)}` });
  }

  /** Gives a run once it has finished, in whatever state. `timeout` is in seconds. */
  async wait(id: string, options: { timeout?: number; signal?: AbortSignal } = {}): Promise<RunRecord> {
    const { timeout = Infinity, signal: given } = options;
    const controller = new AbortController();
    const { signal } = controller;
    const abort = (): void => controller.abort(given?.reason);
    given?.throwIfAborted();
    given?.addEventListener("abort", abort);
    const forgetTimeout = at(now() + timeout, () => {
      controller.abort(new WaitTimeout(`${id} has not finished within ${timeout} s`));
    });
    try {
      for (let pause = 5; ; pause = Math.min(pause * 1.5, 1000)) {
        const run = await this.#send<RunRecord>({ method: "GET", path: `/runs/${segment(id)}`, signal });
        if (FINISHED.includes(run.state)) return run;
        await sleep(pause, undefined, { signal });
      }
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    } finally {
      forgetTimeout();
      given?.removeEventListener("abort", abort);
    }
  }

  /** Gives the output of a run that has succeeded. A workflow's has that of each step, unless one is named. */
  async output<Output = unknown>(id: string, { step }: { step?: string } = {}): Promise<Output> {
    if (step === undefined) return this.#send({ method: "GET", path: `/runs/${segment(id)}/output` });
    const path = `/runs/${segment(id)}/outputs${query({ step })}`;
    return (await this.#send<Record<string, Output>>({ method: "GET", path }))[step]!;
  }

  /** Lists runs, newest first, and fetches pages as they are needed. */
  async *runs(filter: RunFilter = {}): AsyncGenerator<RunRecord, void> {
    let cursor: string | undefined;
    do {
      const path = `/runs${query({ ...filter, cursor })}`;
      const page = await this.#send<{ items: RunRecord[]; next_cursor: string | null }>({ method: "GET", path });
      yield* page.items;
      cursor = page.next_cursor ?? undefined;
    } while (cursor !== undefined);
  }

  async cancel(id: string): Promise<RunRecord> {
    return this.#act(id, "cancel", {});
  }

  /** Tries a failed or cancelled run again, or a workflow `from` a step. */
  async retry(id: string, options: { from?: string; force?: boolean } = {}): Promise<RunRecord> {
    return this.#act(id, "retry", options);
  }

  /** Lets a workflow go on past an approval, whose output is `value`. */
  async approve(id: string, options: { step?: string; value?: unknown } = {}): Promise<RunRecord> {
    return this.#act(id, "approve", options);
  }

  /** None of these is safe to repeat: a second cancel, for one, also stops a workflow's `always` steps. */
  #act(id: string, action: string, options: object): Promise<RunRecord> {
    const body = encode(options, action, 1);
    return this.#send({ method: "POST", path: `/runs/${segment(id)}/${action}`, body, unrepeatable: true });
  }

  async #send<T>(request: Omit<Request, "timeout">): Promise<T> {
    const deadline = now() + this.#retryFor;
    let untrusted = 0;
    for (let failures = 1; ; failures += 1) {
      try {
        return await this.#servers.send<T>({ ...request, timeout: PATIENCE });
      } catch (error) {
        if (!(error instanceof Unreachable) || (request.unrepeatable && error.sent)) throw error;
        const rounds = Math.floor(failures / this.#servers.count);
        untrusted = error instanceof Untrusted ? untrusted + 1 : 0;
        if (untrusted === this.#servers.count || (rounds > 0 && now() >= deadline)) {
          error.idempotencyKey = request.idempotencyKey;
          throw error;
        }
        await sleep(backoff(rounds), undefined, { signal: request.signal });
      }
    }
  }
}

/** Other keys are passed on, for the server to take or refuse. */
function newRun({ delay, ...rest }: Trigger): object {
  if (typeof delay !== "number") return { ...rest, delay };
  if (!(delay >= 0 && delay < Infinity)) throw new RangeError(`delay must be a number of seconds, and is ${delay}`);
  return { ...rest, delay: delay > 0 ? `${Math.ceil(delay * 1000)}ms` : undefined };
}

function keyOrRandom(key: string = randomUUID()): string {
  if (!/^[ -~]+$/.test(key)) throw new TypeError(`expected an idempotency key of printable ASCII, and found "${key}"`);
  return key;
}

function segment(name: string): string {
  if (typeof name !== "string" || /^\.*$/.test(name)) throw new TocsinError(`"${name}" names no job and no run`);
  return encodeURIComponent(name);
}

function query(values: Record<string, string | undefined>): string {
  const given = Object.entries(values).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}
