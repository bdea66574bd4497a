// A worker for the tests that need a process of its own. Its arguments are its handler's name and manner.

import { execFileSync, spawn } from "node:child_process";
import { writeSync } from "node:fs";

import { Client, Worker } from "tocsin";

const [name, manner] = process.argv.slice(2);
const worker = new Worker();
const isParent = manner.startsWith("parent");
if (isParent) writeSync(1, `own ${spawn("sleep", ["120"], { stdio: "ignore" }).pid}\n`);

worker.handler(name, (run) => {
  if (isParent) spawn("sh", ["-c", "sleep 120 >&- & echo grandchild $!; wait"], { stdio: ["ignore", 1, "ignore"] });
  writeSync(1, "started\n");
  if (manner === "env") return { client: new Client(), inherited: execFileSync("env", { encoding: "utf8" }) };
  if (manner.endsWith("spin")) for (;;);
  run.signal.addEventListener("abort", () => writeSync(2, `aborted: ${run.signal.reason.reason}\n`));
  return new Promise(() => {});
});

await worker.run();
