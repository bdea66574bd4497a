import type { ToLink } from "./messages.js";

/** Roughly in bytes. */
const MOST = 4 << 20;
const OVERHEAD = 256;

/** Counts what the link's thread has yet to read, so that a function cannot log faster than that. */
export class Backlog {
  readonly memory: SharedArrayBuffer;
  readonly #size: Int32Array;

  constructor(memory = new SharedArrayBuffer(4)) {
    this.memory = memory;
    this.#size = new Int32Array(memory);
  }

  add(message: ToLink): void {
    for (let size; (size = Atomics.load(this.#size, 0)) > MOST; ) {
      // The thread may have failed, which only a turn of the event loop would show.
      if (Atomics.wait(this.#size, 0, size, 1000) === "timed-out") break;
    }
    Atomics.add(this.#size, 0, weight(message));
  }

  remove(message: ToLink): void {
    if (Atomics.sub(this.#size, 0, weight(message)) > MOST) Atomics.notify(this.#size, 0);
  }
}

function weight(message: ToLink): number {
  return OVERHEAD + (message.type === "log" ? Math.min(message.text.length, MOST) : 0);
}
