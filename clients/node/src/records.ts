// The API's JSON, as far as programs commonly read it. The API's description has every key.

export type RunState =
  | "queued"
  | "running"
  | "retrying"
  | "waiting"
  | "succeeded"
  | "failed"
  | "cancelled"
  | "skipped";

export interface AttemptRecord {
  started_at: string;
  ended_at: string | null;
  outcome: "succeeded" | "failed" | "timed_out" | "lost" | "cancelled" | null;
  /** The name of the worker or server that ran it. */
  node: string;
  error?: string | null;
  step?: string | null;
  item?: number | null;
  progress?: { fraction?: number | null; message?: string | null } | null;
  [key: string]: unknown;
}

export interface RunRecord {
  id: string;
  job: string;
  state: RunState;
  trigger: string;
  scheduled_at: string;
  /** Oldest first. */
  attempts: AttemptRecord[];
  payload?: unknown;
  params?: Record<string, unknown> | null;
  priority?: number;
  [key: string]: unknown;
}

/** A job's table, with the keys of a jobs file. */
export interface JobDefinition {
  handler?: string;
  schedule?: string | readonly string[];
  timeout?: string;
  retry?: { attempts?: number; backoff?: string; [key: string]: unknown };
  max_running?: number;
  [key: string]: unknown;
}

export interface JobRecord extends JobDefinition {
  name: string;
  next_run: string | null;
  paused: boolean;
  stranded: boolean;
}
