import type { RunEvent } from "./messages.js";

/** What a handler is given: one attempt of a run. Its functions can be taken off it. */
export interface Run<Payload = unknown, Checkpoint = unknown> {
  /** Such as `invoice-12`. */
  readonly id: string;
  readonly job: string;
  /** In a workflow, the step's name. */
  readonly step: string | null;
  /** `schedule`, `manual`, `backfill` or `event`. */
  readonly trigger: string;
  /** The time that the run is for, which is the same in a retry and in a catch-up. */
  readonly scheduledAt: Date;
  /** Its date in the job's zone, such as `2030-03-01`. */
  readonly date: string;
  /** The schedule's occurrence before it. */
  readonly previousAt: Date | null;
  readonly previousDate: string | null;
  /** Which try this is, from 1. */
  readonly attempt: number;
  /** Only the attempts of this run, or of this task in a workflow, share it. */
  readonly idempotencyKey: string;
  readonly params: Readonly<Record<string, string | number | bigint | boolean>>;
  /** The trigger's data, or `null`. An integer that a number cannot hold is a `bigint`. */
  readonly payload: Payload;
  readonly event: RunEvent | null;
  /** The path of the file that arrived: its bytes, if they are not UTF-8. */
  readonly file: string | Uint8Array | null;
  /** The output of each step upstream, by name. */
  readonly inputs: Readonly<Record<string, unknown>>;
  /** How each step upstream has ended. */
  readonly steps: Readonly<Record<string, { state: string }>>;
  /** Under `for_each`, this task's item. */
  readonly item: unknown;
  readonly itemIndex: number | null;
  /** What this attempt or an earlier one saved last. */
  readonly checkpoint: Checkpoint | null;
  /** Is aborted when the attempt must stop. Its `reason` is a `Cancelled`. */
  readonly signal: AbortSignal;
  /** Writes a line to the attempt's log. It formats as `console.log` does. */
  readonly log: (...values: unknown[]) => void;
  /** Says how far the attempt has come: a fraction from 0 to 1, a message, or both. */
  readonly progress: (fraction: number | undefined, message?: string) => void;
  /** Replaces the checkpoint, and resolves once that is on the server's disk. */
  readonly saveCheckpoint: (value: Checkpoint) => Promise<void>;
}

/** What it returns or resolves to is the attempt's output. What it throws fails the attempt. */
export type Handler<Payload = unknown, Checkpoint = unknown> = (run: Run<Payload, Checkpoint>) => unknown;
