// What the link's thread can do to the program around it.

import { writeSync } from "node:fs";
import { parentPort, workerData } from "node:worker_threads";

import { killDescendants } from "../descendants.js";
import { EXIT_STATUS, type FromLink, type LinkData } from "../messages.js";
import { at } from "../time.js";

export function tell(message: FromLink): void {
  parentPort?.postMessage(message);
}

export function warn(text: string): void {
  tell({ type: "warning", text });
}

/** Asks the program's thread to exit, and kills the process at `deadline` if that thread is blocked. */
export function endProcess(why: string, deadline: number): void {
  at(deadline, () => {
    killDescendants((workerData as LinkData).spared);
    process.kill(process.pid, "SIGKILL");
    // The first process of a container cannot be killed from inside. A debugger can still interrupt it.
    const { Session } = require("node:inspector") as typeof import("node:inspector");
    const session = new Session();
    session.connectToMainThread();
    session.post("Runtime.evaluate", { expression: `process.exit(${EXIT_STATUS})` });
    session.disconnect();
  });
  try {
    // This thread's `console` writes through the program's thread.
    writeSync(2, `tocsin: ending the process, since ${why}\n`);
  } catch {
    // Nobody reads it, and the process must end all the same.
  }
  tell({ type: "exit" });
}
