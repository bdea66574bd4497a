import { ApiError } from "../errors.js";
import type { Ending, ToLink } from "../messages.js";
import type { Attempt } from "./attempt.js";
import { tell, warn } from "./program.js";

/** In bytes. */
export interface Limits {
  output: number;
  checkpoint: number;
  error: number;
}

export interface Refusal {
  number: number;
  code: string;
  detail: string;
}

/** What the reporter needs of its session. */
export interface Channel {
  limits: Limits;
  /** Repeats the request until it is answered, and gives the refused items. */
  report(body: string): Promise<Refusal[]>;
  /** Turns a time of `now()` into an instant on the server's clock. */
  instant(time: number): string;
  settled(attempt: Attempt): void;
  fail(error: unknown): void;
}

/** A request has at most 1,000 items, and an attempt may take two. */
const MOST_ATTEMPTS = 500;
/** Only a single item goes beyond this, since proxies commonly stop at 1 MiB. */
const REQUEST_BYTES = 768 << 10;
const LOG_BYTES = 256 << 10;
/** The milliseconds that logs and progress wait for company. Results and checkpoints do not wait. */
const LINGER = 50;

/** One attempt's part of a request. */
interface Item {
  attempt: Attempt;
  json: string;
  logEnd: number;
  progress: Attempt["progress"];
  checkpoint: Attempt["checkpoint"];
  ending: Ending | undefined;
}

/** Delivers logs, progress, checkpoints and results. What comes up during one request goes in the next. */
export class Reporter {
  readonly #channel: Channel;
  /** The attempts that have news, in turn. */
  readonly #waiting = new Set<Attempt>();
  /** Those whose result stands in for one that the server has refused. */
  readonly #replaced = new WeakSet<Attempt>();
  #timer: NodeJS.Timeout | undefined;
  #isSending = false;
  /** This many items go one to a request, to find the one for which a whole request was refused. */
  #alone = 0;

  constructor(channel: Channel) {
    this.#channel = channel;
  }

  take(attempt: Attempt, news: Exclude<ToLink, { type: "drain" }>): void {
    const { limits } = this.#channel;
    switch (news.type) {
      case "log":
        attempt.log.write(news.text);
        return this.#queue(attempt, LINGER);
      case "progress": {
        const message = news.message && cut(news.message, limits.error);
        attempt.progress = { number: ++attempt.progressCount, fraction: news.fraction, message };
        return this.#queue(attempt, LINGER);
      }
      case "checkpoint": {
        const { number, count, json } = news;
        const refusal = excess("checkpoint", json, limits.checkpoint);
        if (refusal) return tell({ type: "saved", number, count, refusal, only: true });
        attempt.checkpoint = { count, json };
        return attempt.isCutOff ? attempt.dropCheckpoint() : this.#queue(attempt, 0);
      }
      case "end": {
        const notKept = excess("output", news.ending.output ?? "", limits.output);
        attempt.end(notKept ? { ...news.ending, output: "null", notKept } : news.ending);
        return this.#queue(attempt, news.more ? 2 : 0);
      }
    }
  }

  #queue(attempt: Attempt, delay: number): void {
    this.#waiting.add(attempt);
    if (this.#isSending || (this.#timer && delay === LINGER)) return;
    clearTimeout(this.#timer);
    if (delay > 0) this.#timer = setTimeout(() => this.#flush(), delay);
    else this.#flush();
  }

  #flush(): void {
    this.#timer = undefined;
    this.#isSending = true;
    // The messages that have arrived meanwhile are read first.
    setImmediate(() => this.#send().catch((error: unknown) => this.#channel.fail(error)));
  }

  async #send(): Promise<void> {
    const items = this.#gather();
    const refused = await this.#post(items);
    if (refused) {
      const refusals = new Map(refused.map((it) => [it.number, it]));
      for (const item of items) this.#settle(item, refusals.get(item.attempt.number));
    }
    let isUrgent = false;
    for (const { attempt } of items) if (hasNews(attempt)) this.#waiting.add(attempt);
    for (const attempt of this.#waiting) {
      if (!hasNews(attempt)) this.#waiting.delete(attempt);
      else isUrgent ||= Boolean(attempt.ending ?? attempt.checkpoint) || attempt.log.size >= LOG_BYTES;
    }
    this.#isSending = false;
    if (isUrgent) this.#flush();
    else if (this.#waiting.size > 0) this.#timer = setTimeout(() => this.#flush(), LINGER);
  }

  #gather(): Item[] {
    const most = this.#alone > 0 ? 1 : MOST_ATTEMPTS;
    this.#alone = Math.max(0, this.#alone - 1);
    const items: Item[] = [];
    let bytes = 0;
    for (const attempt of this.#waiting) {
      const item = this.#item(attempt);
      bytes += Buffer.byteLength(item.json);
      if (items.length > 0 && bytes > REQUEST_BYTES) break;
      this.#waiting.delete(attempt);
      if (items.push(item) === most) break;
    }
    return items;
  }

  /** Gives the refused items, or nothing if it is not known which they are. */
  async #post(items: Item[]): Promise<Refusal[] | undefined> {
    try {
      return await this.#channel.report(`{"attempts":[${items.map((it) => it.json).join()}]}`);
    } catch (error) {
      if (!isAboutTheBody(error)) throw error;
      if (items.length === 1) return items.map((it) => ({ number: it.attempt.number, code: "invalid", detail: error.message }));
      this.#alone = items.length;
      return undefined;
    }
  }

  #item(attempt: Attempt): Item {
    const { number, log, progress, checkpoint } = attempt;
    const { offset, bytes } = log.peek(LOG_BYTES);
    // The result goes last, since the server takes nothing after it.
    const ending = checkpoint || bytes.length < log.size ? undefined : attempt.ending;
    let json = `{"number":${number}`;
    if (bytes.length > 0) json += `,"log":[{"offset":${offset},"base64":"${bytes.toString("base64")}"}]`;
    if (progress) json += `,"progress":${JSON.stringify(progress)}`;
    // Of a lost attempt the server still takes the log, which must not pass for a saved checkpoint.
    if (checkpoint && bytes.length > 0) json += `},{"number":${number}`;
    if (checkpoint) json += `,"checkpoint":{"number":${checkpoint.count},"value":${checkpoint.json}}`;
    if (ending) {
      const { outcome, output = "null", notKept, error, permanent, started, ended } = ending;
      json += `,"started_at":"${this.#channel.instant(started)}","result":{"outcome":"${outcome}"`;
      if (error !== undefined) json += `,"error":${JSON.stringify(cut(error, this.#channel.limits.error))}`;
      if (notKept) json += `,"output_not_kept":${JSON.stringify(notKept)}`;
      if (permanent) json += `,"permanent":true`;
      json += `,"output":${output},"ended_at":"${this.#channel.instant(ended)}"}`;
    }
    return { attempt, json: `${json}}`, logEnd: bytes.length > 0 ? offset + bytes.length : 0, progress, checkpoint, ending };
  }

  /** An item is refused whole, so its likeliest fault is given up, and the rest is sent again. */
  #settle({ attempt, logEnd, progress, checkpoint, ending }: Item, refusal: Refusal | undefined): void {
    const isGone = refusal?.code === "ended" || refusal?.code === "unknown_attempt";
    if (checkpoint) {
      const verdict = isGone ? { lost: true } : refusal && { refusal: refusal.detail };
      tell({ type: "saved", number: attempt.number, count: checkpoint.count, ...verdict });
      if (attempt.checkpoint === checkpoint) attempt.checkpoint = undefined;
      if (refusal) return;
    }
    const blamesOutput = refusal && !isGone && ending && (ending.output ?? "null") !== "null";
    if (!blamesOutput) {
      if (attempt.progress === progress) attempt.progress = undefined;
      if (!(refusal && progress)) attempt.log.confirm(logEnd);
      if (refusal && !isGone && (progress || logEnd > 0)) {
        return warn(`the server has refused the ${progress ? "progress" : "log"} of ${attempt.label}: ${refusal.detail}`);
      }
    }
    if (!ending) return;
    if (!refusal || isGone) {
      attempt.isSettled = true;
      return this.#channel.settled(attempt);
    }
    if (this.#replaced.has(attempt)) throw new Error(`the server refuses the result of ${attempt.label}: ${refusal.detail}`);
    this.#replaced.add(attempt);
    attempt.ending = failed(ending, `the server has refused the ${blamesOutput ? "output" : "result"}: ${refusal.detail}`);
  }
}

/** Whether a request was refused for what it holds, so that repeating it is of no use. */
export function isAboutTheBody(error: unknown): error is ApiError {
  return error instanceof ApiError && [400, 413, 422].includes(error.status);
}

function hasNews({ isSettled, log, progress, checkpoint, ending }: Attempt): boolean {
  return !isSettled && (log.size > 0 || Boolean(progress ?? checkpoint ?? ending));
}

/** The work is done, so a retry would repeat it. */
function failed({ started, ended }: Ending, error: string): Ending {
  return { outcome: "failed", error, permanent: true, started, ended };
}

function excess(what: string, json: string, limit: number): string | undefined {
  const size = Buffer.byteLength(json);
  return size > limit ? `the ${what} is too large: it has ${size} bytes as JSON, and the limit is ${limit}` : undefined;
}

/** The start of a text, in whole characters and at most `limit` bytes of UTF-8. */
function cut(text: string, limit: number): string {
  const buffer = Buffer.allocUnsafe(limit);
  return buffer.toString("utf8", 0, buffer.write(text));
}
