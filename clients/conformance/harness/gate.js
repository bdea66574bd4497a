// The folder at which the handlers `heed`, `ignore` and `block` wait.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { folder, until } from "./process.js";

export class Gate {
  path = folder();

  constructor() {
    writeFileSync(join(this.path, "notes"), "");
  }

  notes() {
    return readFileSync(join(this.path, "notes"), "utf8").split("\n").slice(0, -1);
  }

  /** The notes, without the ticks. */
  story() {
    return this.notes().filter((note) => !note.startsWith("tick"));
  }

  /** @param {string} note */
  count(note) {
    return this.notes().filter((it) => it === note).length;
  }

  /** @param {string} note */
  async noted(note, times = 1) {
    await until(
      () => `"${note}" after ${this.story()}`,
      () => this.count(note) >= times,
    );
  }

  /**
   * Returns once a first attempt has gone on for at least that long.
   * @param {number} seconds
   */
  goesOn(seconds) {
    return this.noted("tick 1", this.count("tick 1") + seconds * 20 + 1);
  }

  open() {
    writeFileSync(join(this.path, "go"), "");
  }
}
