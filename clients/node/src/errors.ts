/** What every error of this package extends. */
export class TocsinError extends Error {
  override name = "TocsinError";
}

/** What is wrong with one value of a request. */
export interface Fault {
  /** The value's JSON Pointer. */
  pointer: string;
  message: string;
  help?: string | null;
}

/** Why the server refused a request. */
export interface Problem {
  status: number;
  detail: string;
  code?: string | undefined;
  errors?: Fault[] | undefined;
}

/** The server has refused a request. */
export class ApiError extends TocsinError {
  override name = "ApiError";
  /** The HTTP status. */
  readonly status: number;
  readonly detail: string;
  /** A word for programs, where the status does not say enough. */
  readonly code: string | undefined;
  readonly errors: Fault[];

  constructor({ status, detail, code, errors = [] }: Problem) {
    const unsaid = errors.filter((fault) => !detail.includes(fault.message));
    super([detail, ...unsaid.map((fault) => `${fault.pointer}: ${fault.message}`)].join("\n"));
    this.status = status;
    this.detail = detail;
    this.code = code;
    this.errors = errors;
  }
}

/** No server has answered. */
export class Unreachable extends TocsinError {
  override name = "Unreachable";
  /** Whether the request may have been carried out all the same. */
  readonly sent: boolean;
  /** Of a trigger: the key with which it is safe to try again later. */
  idempotencyKey: string | undefined;

  constructor(message: string, sent: boolean, options?: ErrorOptions) {
    super(message, options);
    this.sent = sent;
  }
}

/** A server's certificate is not trusted, which waiting seldom mends. */
export class Untrusted extends Unreachable {}

/** A run has not finished in the time that `Client.wait` was given. The run goes on. */
export class WaitTimeout extends TocsinError {
  override name = "WaitTimeout";
}

/** Thrown by a handler, or the `cause` of what it throws, this fails the run without a retry. */
export class Permanent extends TocsinError {
  override name = "Permanent";
}

/** Why an attempt must stop. It is also the outcome that is recorded. */
export type StopReason = "cancelled" | "timed_out" | "lost";

const STOPS = {
  cancelled: "the run was cancelled",
  timed_out: "the attempt has passed its timeout",
  lost: "the worker has had to give the attempt up",
};

/** The `reason` of a run's aborted signal. */
export class Cancelled extends TocsinError {
  override name = "Cancelled";
  readonly reason: StopReason;

  constructor(reason: StopReason, message = STOPS[reason]) {
    super(message);
    this.reason = reason;
  }
}
