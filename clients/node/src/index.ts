export { Client, type ClientOptions, type Idempotent, type RunFilter, type Trigger } from "./client.js";
export {
  ApiError,
  Cancelled,
  type Fault,
  Permanent,
  type StopReason,
  TocsinError,
  Unreachable,
  WaitTimeout,
} from "./errors.js";
export type { RunEvent } from "./messages.js";
export type { AttemptRecord, JobDefinition, JobRecord, RunRecord, RunState } from "./records.js";
export type { Handler, Run } from "./run.js";
export type { ConnectionOptions } from "./settings.js";
export { Worker, type WorkerOptions } from "./worker.js";
