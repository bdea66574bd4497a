// The globals of a Tocsin script. Keep this file beside your scripts, with tsconfig.json, and an
// editor will complete and check them.

/** The run that this attempt belongs to. */
declare const run: {
  readonly job: string;
  /** Such as `report-12`. */
  readonly id: string;
  /** The nominal time, in RFC 3339 and UTC. */
  readonly scheduledAt: string;
  /** Counts from 1. In a workflow, it counts the attempts of this task. */
  readonly attempt: number;
  /** The same for all attempts of this run, or of this task in a workflow, and for no other. */
  readonly idempotencyKey: string;
  readonly event: {
    readonly type: "file_arrives" | "session_ends";
    readonly outcome: "success" | "failure";
    readonly source: string | null;
    readonly file: string | null;
    readonly user: string | null;
  } | null;
  /** The file that arrived. */
  readonly file: string | null;
  /** The JSON that came with the trigger, or `null`. */
  readonly payload: any;
  /** In a workflow, this step's name. The script's default export is its output. */
  readonly step: string | null;
  /** The output of each step that this one needs, directly or not, by name. */
  readonly inputs: Record<string, any>;
  /** Under `for_each`, this task's item; otherwise `null`. */
  readonly item: any;
  /** The item's place in its list, from 0. */
  readonly itemIndex: number | null;
};

/** The server's variables, then the job's `env_file` and `env`. */
declare const env: Record<string, string>;

/** Each call writes a line to the attempt's log. */
declare const console: Record<"log" | "info" | "debug" | "warn" | "error", (...values: unknown[]) => void>;

/** Files. A relative path starts at the job's `cwd`, and a failure throws. */
declare const fs: {
  /** UTF-8, or UTF-16 with a byte-order mark. */
  read(path: string): string;
  readBytes(path: string): Uint8Array;
  write(path: string, data: string | Uint8Array): void;
  append(path: string, data: string | Uint8Array): void;
  /** The names in a folder, sorted. */
  list(path: string): string[];
  exists(path: string): boolean;
  /** Makes a folder, and any that are missing above it. */
  mkdir(path: string): void;
  rename(from: string, to: string): void;
  /** Removes a file or an empty folder. */
  remove(path: string): void;
};

interface RequestInit {
  method?: string;
  headers?: Record<string, string> | [string, string][];
  body?: string | Uint8Array | null;
  redirect?: "follow" | "manual";
}

/** Its body can be read once. */
interface Response {
  readonly ok: boolean;
  readonly status: number;
  readonly statusText: string;
  readonly url: string;
  readonly headers: { get(name: string): string | null; has(name: string): boolean };
  text(): Promise<string>;
  json(): Promise<any>;
  bytes(): Promise<Uint8Array>;
}

/** Resolves when the whole answer has arrived, whatever its status. */
declare function fetch(url: string, options?: RequestInit): Promise<Response>;

declare function setTimeout<A extends unknown[]>(callback: (...args: A) => void, milliseconds?: number, ...args: A): number;
declare function clearTimeout(id?: number): void;
