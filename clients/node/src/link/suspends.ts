import { uptime } from "node:os";

import { now } from "../time.js";

/** The two clocks differ by less than this many seconds for want of precision. */
const SHORTEST = 1.5;

/** Notices that the machine was suspended. On Linux `now()` and timers stand still meanwhile, and uptime does not. */
export class Suspends {
  #lead = uptime() - now();

  /** The seconds of suspension since the last call. */
  take(): number {
    const before = this.#lead;
    this.#lead = uptime() - now();
    return this.#lead - before < SHORTEST ? 0 : this.#lead - before;
  }
}
