import { format, inspect } from "node:util";

import { Cancelled, Permanent, type StopReason, TocsinError } from "./errors.js";
import { decode, encode } from "./json.js";
import type { Ending, Saved, Start, ToLink } from "./messages.js";
import type { Handler, Run } from "./run.js";
import { at, now } from "./time.js";

/** A chain of causes can be a loop. */
const MOST_CAUSES = 8;

interface Saving {
  count: number;
  json: string;
  resolve(): void;
  reject(error: Error): void;
}

/** One call of a handler, in the program's thread. */
export class Call {
  readonly #start: Start;
  readonly #tell: (message: ToLink) => void;
  #controller: AbortController | undefined;
  #stop: Cancelled | undefined;
  #checkpoint: unknown;
  #checkpoints = 0;
  #saving: Saving[] = [];
  #hasEnded = false;

  constructor(start: Start, tell: (message: ToLink) => void) {
    this.#start = start;
    this.#tell = tell;
    this.#checkpoint = start.run.checkpoint ?? null;
  }

  /** Whether nothing more is to come for it. */
  get isOver(): boolean {
    return this.#hasEnded && this.#saving.length === 0;
  }

  async run(handler: Handler): Promise<Ending> {
    const started = now();
    const deadline = started + (this.#start.timeout ?? Infinity);
    const forgetTimeout = at(deadline, () => this.stop("timed_out"));
    let result: Omit<Ending, "started" | "ended">;
    try {
      result = this.#stop ? { outcome: this.#stop.reason } : success(await handler(this.#describe()));
    } catch (thrown) {
      result = this.#failure(thrown);
    }
    forgetTimeout();
    const ended = now();
    // No timer fires while a function blocks the thread.
    if (ended >= deadline) this.stop("timed_out");
    this.#hasEnded = true;
    return this.#stop ? { outcome: this.#stop.reason, started, ended } : { ...result, started, ended };
  }

  stop(reason: StopReason): void {
    if (this.#hasEnded) return;
    this.#stop ??= new Cancelled(reason);
    this.#controller?.abort(this.#stop);
  }

  saved({ count, only, refusal, lost }: Saved): void {
    const isMeant = (saving: Saving): boolean => (only ? saving.count === count : saving.count <= count);
    for (const saving of this.#saving.filter(isMeant)) {
      if (lost) {
        saving.reject(new Cancelled("lost"));
      } else if (refusal !== undefined) {
        saving.reject(new TocsinError(refusal));
      } else {
        this.#checkpoint = decode(saving.json);
        saving.resolve();
      }
    }
    this.#saving = this.#saving.filter((saving) => !isMeant(saving));
  }

  #describe(): Run {
    const { number, run } = this.#start;
    const checkpoint = (): unknown => this.#checkpoint;
    const signal = (): AbortSignal => this.#signal();
    return {
      id: run.id,
      job: run.job,
      step: run.step,
      trigger: run.trigger,
      scheduledAt: new Date(run.scheduled_at),
      date: run.date,
      previousAt: run.previous_at ? new Date(run.previous_at) : null,
      previousDate: run.previous_date,
      attempt: run.attempt,
      idempotencyKey: run.idempotency_key,
      params: run.params,
      payload: run.payload,
      event: run.event,
      file: Array.isArray(run.file) ? Buffer.from(run.file) : run.file,
      inputs: run.inputs,
      steps: run.steps,
      item: run.item,
      itemIndex: run.item_index,
      get checkpoint() {
        return checkpoint();
      },
      get signal() {
        return signal();
      },
      log: (...values) => this.#log(format(...values)),
      progress: (given, message) => {
        // 0 of 0 rows is no reason to fail the work.
        const fraction = Number.isNaN(Number(given)) ? undefined : Math.min(Math.max(Number(given), 0), 1);
        if (!this.#hasEnded) this.#tell({ type: "progress", number, fraction, message: message?.toString() });
      },
      saveCheckpoint: (value) => this.#save(value),
    };
  }

  /** Made on demand, since it costs more than all the rest of a short call. */
  #signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#stop) this.#controller.abort(this.#stop);
    return this.#controller.signal;
  }

  #log(line: string): void {
    if (!this.#hasEnded) this.#tell({ type: "log", number: this.#start.number, text: `${line}\n` });
  }

  #save(value: unknown): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#hasEnded) throw new TocsinError("the attempt has ended, and can save no checkpoint");
      const json = encode(value, "checkpoint");
      const count = ++this.#checkpoints;
      this.#saving.push({ count, json, resolve, reject });
      this.#tell({ type: "checkpoint", number: this.#start.number, count, json });
    });
  }

  #failure(thrown: unknown): Omit<Ending, "started" | "ended"> {
    const chain = [thrown];
    for (let last = thrown; last instanceof Error && last.cause !== undefined && chain.length < MOST_CAUSES; ) {
      chain.push((last = last.cause));
    }
    try {
      if (!this.#stop || !chain.includes(this.#stop)) this.#log(inspect(thrown));
      const permanent = chain.some((it) => it instanceof Permanent);
      return { outcome: "failed", error: chain.map(inWords).join(": "), permanent };
    } catch {
      return { outcome: "failed", error: "the handler threw a value that cannot be shown" };
    }
  }
}

function success(value: unknown): Omit<Ending, "started" | "ended"> {
  try {
    return { outcome: "succeeded", output: encode(value, "output") };
  } catch (error) {
    // The work is done, so a retry would repeat it.
    return { outcome: "failed", error: `the output is not JSON: ${inWords(error)}`, permanent: true };
  }
}

function inWords(thrown: unknown): string {
  if (thrown instanceof Error) return String(thrown.message || thrown.name);
  return typeof thrown === "string" ? thrown : inspect(thrown);
}
