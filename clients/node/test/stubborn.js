// A worker for the tests that need a process of its own. Its arguments are its handler's name and manner.

import { execFileSync } from "node:child_process";
import { writeSync } from "node:fs";

import { Client, Worker } from "tocsin";

const [name, manner] = process.argv.slice(2);
const worker = new Worker();

worker.handler(name, (run) => {
  writeSync(1, "started\n");
  if (manner === "env") return { client: new Client(), inherited: execFileSync("env", { encoding: "utf8" }) };
  if (manner === "spin") for (;;);
  run.signal.addEventListener("abort", () => writeSync(2, `aborted: ${run.signal.reason.reason}\n`));
  return new Promise(() => {});
});

await worker.run();
