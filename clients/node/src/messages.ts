// What the program's thread, which calls the handlers, and the link's thread say to each other.

import type { Problem, StopReason } from "./errors.js";
import type { Settings } from "./settings.js";

/** The exit status of a process that has ended itself, since a handler would not. */
export const EXIT_STATUS = 70;

export interface LinkData {
  /** The program's own children, which no handler has started. */
  spared: number[];
  settings: Settings;
  registration: { name: string; version: string; client: string; max_running: number; handlers: string[] };
  drain: number;
  endProcess: boolean;
  /** The memory of a `Backlog`. */
  backlog: SharedArrayBuffer;
}

/** What started a run that waits for an event. */
export interface RunEvent {
  type: string;
  outcome: string;
  source?: string | null;
  file?: string | number[] | null;
  user?: string | null;
}

/** The seconds without a renewal after which an attempt must be asked to stop, and must be gone. */
export interface Allowance {
  number: number;
  stop_after: number | null;
  kill_after: number | null;
}

/** An attempt, as the server hands it out. */
export interface Start extends Allowance {
  timeout: number | null;
  run: {
    handler: string;
    id: string;
    job: string;
    step: string | null;
    trigger: string;
    scheduled_at: string;
    date: string;
    previous_at: string | null;
    previous_date: string | null;
    attempt: number;
    params: Record<string, string | number | bigint | boolean>;
    payload: unknown;
    event: RunEvent | null;
    file: string | number[] | null;
    inputs: Record<string, unknown>;
    steps: Record<string, { state: string }>;
    item: unknown;
    item_index: number | null;
    checkpoint: unknown;
    idempotency_key: string;
    log_bytes: number;
  };
}

/** How a function ended. Times are those of `now()`, and `output` is JSON. */
export interface Ending {
  outcome: "succeeded" | "failed" | StopReason;
  output?: string;
  /** Why a success has no output. */
  notKept?: string;
  error?: string;
  permanent?: boolean;
  started: number;
  ended: number;
}

export type ToLink =
  | { type: "log"; number: number; text: string }
  | { type: "progress"; number: number; fraction: number | undefined; message: string | undefined }
  | { type: "checkpoint"; number: number; count: number; json: string }
  /** `more`: other functions are about to be called, whose results may go in the same report. */
  | { type: "end"; number: number; ending: Ending; more: boolean }
  | { type: "drain" };

/** What has become of an attempt's checkpoints up to `count`. Without `refusal` or `lost`, they are saved. */
export interface Saved {
  type: "saved";
  number: number;
  count: number;
  /** This is not about the earlier ones. */
  only?: boolean;
  refusal?: string;
  lost?: boolean;
}

export type FromLink =
  | { type: "start"; starts: Start[] }
  | { type: "stop"; number: number; reason: StopReason }
  | Saved
  | { type: "warning"; text: string }
  | { type: "exit" }
  | { type: "done"; failure: Problem | string | undefined };
