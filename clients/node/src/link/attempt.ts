import type { StopReason } from "../errors.js";
import type { Allowance, Ending, Start } from "../messages.js";
import { now } from "../time.js";
import { Log } from "./log.js";
import { tell } from "./program.js";

/** The seconds that a function has to return, once its worker is leaving or has been turned away. */
export const GRACE = 10;

/** An attempt whose result the server does not have yet. Times are those of `now()`. */
export class Attempt {
  readonly number: number;
  readonly label: string;
  stopAfter = Infinity;
  #killAfter = Infinity;
  /** When it must be asked to stop, and when it must be gone. */
  stopAt = Infinity;
  killAt = Infinity;
  /** Why it has been given up. From then on, no renewal counts. */
  loss: string | undefined;
  /** No server is expected to take a checkpoint of it. */
  isCutOff = false;
  stopped: { reason: StopReason; time: number } | undefined;

  readonly log: Log;
  progress: { number: number; fraction: number | undefined; message: string | undefined } | undefined;
  progressCount = 0;
  checkpoint: { count: number; json: string } | undefined;
  ending: Ending | undefined;
  /** The server has its result, or will never take it. */
  isSettled = false;

  constructor(start: Start, contact: number) {
    const { number, run } = start;
    this.number = number;
    this.label = `the handler "${run.handler}" of ${run.id}`;
    this.log = new Log(run.log_bytes);
    this.allow(start);
    this.renew(contact);
  }

  /** Sets how long it may go on after each renewal. */
  allow({ stop_after, kill_after }: Allowance): void {
    this.stopAfter = stop_after ?? Infinity;
    this.#killAfter = kill_after ?? Infinity;
  }

  renew(contact: number): void {
    if (this.loss !== undefined) return;
    this.stopAt = contact + this.stopAfter;
    this.killAt = contact + this.#killAfter;
  }

  /** Asks its function to stop. The first reason stands. */
  stop(reason: StopReason): void {
    if (this.stopped) return;
    this.stopped = { reason, time: now() };
    if (!this.ending) tell({ type: "stop", number: this.number, reason });
  }

  /** Also gives the function a last time by which to return. */
  lose(why: string, grace = GRACE): void {
    this.stop("lost");
    this.killAt = Math.min(this.killAt, now() + grace);
    this.loss ??= why;
  }

  /** Also releases a function that waits for its checkpoint to be saved. */
  cutOff(why: string, grace = GRACE): void {
    this.lose(why, grace);
    this.isCutOff = true;
    this.dropCheckpoint();
  }

  dropCheckpoint(): void {
    if (this.checkpoint) tell({ type: "saved", number: this.number, count: this.checkpoint.count, lost: true });
    this.checkpoint = undefined;
  }

  /** A function that blocked its thread has not heard of its stop, which counts all the same. */
  end(ending: Ending): void {
    const { started, ended, outcome } = ending;
    const stopped = this.stopped && this.stopped.time <= ended ? this.stopped : undefined;
    if (!stopped || outcome === "timed_out") this.ending = ending;
    else this.ending = { outcome: stopped.reason, started, ended, error: this.loss };
  }
}
