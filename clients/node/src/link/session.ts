import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { ApiError, TocsinError, Unreachable, Untrusted } from "../errors.js";
import type { Allowance, LinkData, Start, ToLink } from "../messages.js";
import type { Request, Servers } from "../servers.js";
import { at, backoff, now } from "../time.js";
import { Attempt, GRACE } from "./attempt.js";
import { endProcess, tell, warn } from "./program.js";
import { isAboutTheBody, type Limits, type Refusal, Reporter } from "./reporter.js";
import { Suspends } from "./suspends.js";

/** The seconds for which a poll may be held, and in which a server must answer once it has no reason to wait. */
const WAIT = 30;
const PATIENCE = 10;
/** The seconds for which a worker tries to say that it leaves. */
const FAREWELL = 3;
/** The seconds that a function has to return, when its run may already have been tried again. */
const LAST_GRACE = 1;
/** The seconds that the program has to exit by itself, before it is killed. */
const EXIT_TIME = 0.1;

interface Orders {
  now: string;
  held: number;
  start?: Start[];
  extend?: Allowance[];
  stop?: { number: number; reason: string }[];
}

/** All that happens under one worker id: from registering, until every function has returned and it has left. */
export class Session {
  readonly #servers: Servers;
  readonly #data: LinkData;
  readonly #path = `/workers/${randomUUID()}`;
  readonly #attempts = new Map<number, Attempt>();
  /** Aborted once the server has nothing more to say or hear. */
  readonly #talk = new AbortController();
  readonly #suspends = new Suspends();
  #reporter: Reporter | undefined;
  /** When the latest poll was sent. */
  #sent = 0;
  #received = 0;
  /** The milliseconds from `now()` to the server's clock. */
  #offset = 0;
  #state: "working" | "draining" | "stopping" | "out of time" = "working";
  #failure: unknown;
  #isAway = false;
  #isEndingProcess = false;
  #forgetDeadline = (): void => {};
  #finish = (): void => {};

  constructor(servers: Servers, data: LinkData) {
    this.#servers = servers;
    this.#data = data;
  }

  /** Resolves to whether the worker is to go on, under a new id. */
  async run(): Promise<boolean> {
    await new Promise<void>((resolve) => {
      this.#finish = resolve;
      this.#work().catch((error: unknown) => this.#fail(error));
    });
    this.#talk.abort();
    this.#forgetDeadline();
    if (isForgotten(this.#failure)) {
      warn("the server has forgotten this worker, which has stopped its attempts");
      await sleep(backoff(4));
      return this.#state === "working";
    }
    if (this.#reporter) await this.#leave();
    if (this.#failure) throw this.#failure;
    if (this.#attempts.size === 0) return false;
    const [first] = this.#attempts.values();
    throw new TocsinError(`no server has taken ${this.#attempts.size} of the results, such as that of ${first?.label}`);
  }

  hear(message: ToLink): void {
    if (message.type === "drain") return this.#state === "working" ? this.#drain() : this.#stopAll();
    const attempt = this.#attempts.get(message.number);
    if (!attempt) return;
    if (message.type === "end") this.#lapse(attempt, message.ending.ended);
    this.#reporter?.take(attempt, message);
    if (message.type === "end") this.#finishIfDone();
  }

  async #work(): Promise<void> {
    const terms = await this.#register(false);
    this.#setClock(terms.now);
    this.#reporter = new Reporter({
      limits: terms.limits,
      report: (body) => this.#report(body),
      instant: (time) => new Date(time * 1000 + this.#offset).toISOString(),
      settled: (attempt) => {
        this.#attempts.delete(attempt.number);
        this.#finishIfDone();
      },
      fail: (error) => this.#fail(error),
    });
    for (;;) await this.#poll();
  }

  #register(draining: boolean): Promise<{ now: string; limits: Limits }> {
    const body = JSON.stringify({ ...this.#data.registration, draining });
    return this.#insist(() => ({ method: "PUT", path: this.#path, body, timeout: PATIENCE }));
  }

  async #poll(): Promise<void> {
    const orders = await this.#insist<Orders>(() => {
      const stopping = [...this.#attempts.values()].filter((it) => it.stopped).map((it) => it.number);
      const quarter = this.#shortestAllowance() / 4;
      const wait = Math.min(WAIT, quarter);
      const body = JSON.stringify({ received: this.#received, stopping, wait });
      this.#countSuspends();
      this.#sent = now();
      return { method: "POST", path: `${this.#path}/poll`, body, timeout: wait + Math.min(PATIENCE, quarter) };
    });
    this.#setClock(orders.now);
    this.#countSuspends();
    const arrived = now();
    const contact = Math.min(this.#sent + orders.held, arrived);
    for (const { number, reason } of orders.stop ?? []) {
      const attempt = this.#attempts.get(number);
      if (reason === "cancelled") attempt?.stop(reason);
      else attempt?.cutOff("the server has given the attempt up", LAST_GRACE);
    }
    for (const allowance of orders.extend ?? []) this.#attempts.get(allowance.number)?.allow(allowance);
    const unrenewed = new Set(orders.stop?.map((it) => it.number));
    for (const attempt of this.#attempts.values()) {
      this.#lapse(attempt, arrived);
      if (!unrenewed.has(attempt.number)) attempt.renew(contact);
    }
    const fresh = orders.start?.filter((it) => it.number > this.#received) ?? [];
    const starts = fresh.filter((start) => this.#accept(start, contact, orders));
    if (starts.length > 0) tell({ type: "start", starts });
    this.#keepDeadlines();
  }

  /** Whether its function is to be called. */
  #accept(start: Start, contact: number, orders: Orders): boolean {
    const { number } = start;
    const attempt = new Attempt(start, contact);
    this.#received = number;
    this.#attempts.set(number, attempt);
    const order = orders.stop?.find((it) => it.number === number);
    if (order) attempt.stop(order.reason === "cancelled" ? "cancelled" : "lost");
    else if (this.#state === "stopping" || this.#state === "out of time") attempt.lose("the worker was stopping");
    else this.#lapse(attempt, now());
    if (!attempt.stopped) return true;
    const ending = { outcome: attempt.stopped.reason, started: now(), ended: now() };
    this.#reporter?.take(attempt, { type: "end", number, ending, more: false });
    return false;
  }

  async #report(body: string): Promise<Refusal[]> {
    const request = { method: "POST", path: `${this.#path}/report`, body, timeout: PATIENCE } as const;
    return (await this.#insist<{ refused?: Refusal[] }>(() => request)).refused ?? [];
  }

  async #leave(): Promise<void> {
    const path = `${this.#path}?received=${this.#received}`;
    const signal = AbortSignal.timeout(FAREWELL * 1000);
    for (let failures = 0; !signal.aborted; failures += 1) {
      try {
        return await this.#servers.send({ method: "DELETE", path, timeout: FAREWELL / 2, signal });
      } catch (error) {
        if (error instanceof ApiError) return;
        await sleep(backoff(failures, 0.5));
      }
    }
  }

  /** Repeats a request until it is answered, or refused for good. */
  async #insist<T>(request: () => Request): Promise<T> {
    const { signal } = this.#talk;
    // While a server is being replaced, its proxy may say anything. At the start, that is a wrong address.
    const isPassing = (error: ApiError): boolean =>
      this.#reporter !== undefined && ![401, 403].includes(error.status) && !isForgotten(error) && !isAboutTheBody(error);
    let untrusted = 0;
    for (let failures = 1; ; failures += 1) {
      signal.throwIfAborted();
      try {
        const answer = await this.#servers.send<T>({ ...request(), signal }, isPassing);
        signal.throwIfAborted();
        if (this.#isAway) warn("the server answers again");
        this.#isAway = false;
        return answer;
      } catch (error) {
        if (!(error instanceof Unreachable || (error instanceof ApiError && isPassing(error)))) throw error;
        untrusted = error instanceof Untrusted ? untrusted + 1 : 0;
        if (!this.#reporter && untrusted === this.#servers.count) throw error;
        // One failure may only be an idle connection that was closed.
        if (failures > this.#servers.count && !this.#isAway) {
          warn(`${error.message}; trying again`);
          this.#isAway = true;
        }
        const rounds = Math.floor(failures / this.#servers.count);
        await sleep(backoff(rounds, Math.min(2, this.#shortestAllowance() / 16)), undefined, { signal });
      }
    }
  }

  #setClock(instant: string): void {
    this.#offset = Date.parse(instant) - now() * 1000;
  }

  #shortestAllowance(): number {
    let shortest = Infinity;
    for (const attempt of this.#attempts.values()) shortest = Math.min(shortest, attempt.stopAfter);
    return shortest;
  }

  /** The server's clock has gone on meanwhile, so every deadline is that much nearer. */
  #countSuspends(): void {
    const seconds = this.#suspends.take();
    if (seconds === 0) return;
    this.#sent -= seconds;
    for (const attempt of this.#attempts.values()) {
      attempt.stopAt -= seconds;
      attempt.killAt -= seconds;
    }
  }

  /** Gives a running attempt up, if it had gone too long without a renewal at `time`. */
  #lapse(attempt: Attempt, time: number): void {
    if (attempt.ending || attempt.isCutOff || time < attempt.stopAt) return;
    attempt.cutOff("the worker was out of touch with the server", Infinity);
    if (attempt.stopped) attempt.stopped.time = Math.min(attempt.stopped.time, time);
  }

  #keepDeadlines(): void {
    this.#forgetDeadline();
    this.#countSuspends();
    const time = now();
    // No timer tells of a suspend, so it is looked for every second.
    let next = this.#attempts.size > 0 ? time + 1 : Infinity;
    for (const attempt of this.#attempts.values()) {
      if (attempt.ending) continue;
      this.#lapse(attempt, time);
      if (!attempt.isCutOff) next = Math.min(next, attempt.stopAt);
      if (attempt.loss === undefined || !this.#data.endProcess || this.#isEndingProcess) continue;
      if (time < attempt.killAt - EXIT_TIME) {
        next = Math.min(next, attempt.killAt - EXIT_TIME);
      } else {
        this.#isEndingProcess = true;
        const why = `${attempt.label} has not returned, and its run may be tried again elsewhere: ${attempt.loss}`;
        endProcess(why, attempt.killAt);
      }
    }
    this.#forgetDeadline = at(next, () => this.#keepDeadlines());
  }

  #drain(): void {
    this.#state = "draining";
    if (this.#finishIfDone()) return;
    this.#register(true).catch((error: unknown) => this.#fail(error));
    at(now() + this.#data.drain, () => this.#stopAll());
  }

  #stopAll(): void {
    if (this.#state !== "draining") return;
    this.#state = "stopping";
    for (const attempt of this.#attempts.values()) attempt.lose("the worker was stopped");
    this.#keepDeadlines();
    at(now() + GRACE, () => {
      this.#state = "out of time";
      this.#finishIfDone();
    });
  }

  #fail(error: unknown): void {
    if (this.#talk.signal.aborted) return;
    this.#talk.abort();
    this.#failure = error;
    const why = error instanceof Error ? error.message : String(error);
    for (const attempt of this.#attempts.values()) attempt.cutOff(why, isForgotten(error) ? LAST_GRACE : GRACE);
    this.#keepDeadlines();
    this.#finishIfDone();
  }

  #finishIfDone(): boolean {
    const waitsForServer = this.#failure === undefined && this.#state !== "out of time";
    if (waitsForServer && (this.#state === "working" || this.#attempts.size > 0)) return false;
    for (const attempt of this.#attempts.values()) if (!attempt.ending) return false;
    this.#finish();
    return true;
  }
}

function isForgotten(error: unknown): boolean {
  return error instanceof ApiError && error.code === "unknown_worker";
}
