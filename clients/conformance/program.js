// The Node program of the suite. README.md says what each handler does.

import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { Permanent, Worker } from "tocsin";

/** @import { Run } from "tocsin" */

const worker = new Worker({
  concurrency: Number(process.env.CONFORMANCE_CONCURRENCY),
  drain: Number(process.env.CONFORMANCE_DRAIN),
});

worker.handler("describe", (run) => ({
  id: run.id,
  job: run.job,
  step: run.step,
  scheduled_at: run.scheduledAt,
  attempt: run.attempt,
  idempotency_key: run.idempotencyKey,
  payload: run.payload,
  item: run.item,
  item_index: run.itemIndex,
  region: run.params.region ?? null,
  first: run.inputs.first ?? null,
}));

worker.handler("echo", (run) => run.payload);

worker.handler("throw", () => {
  throw new Error("boom ü");
});

worker.handler("permanent", () => Promise.reject(new Permanent("no such customer")));

worker.handler("resume", async (/** @type {Run<null, number>} */ run) => {
  const count = (run.checkpoint ?? 0) + 1;
  await run.saveCheckpoint(count);
  if (count < 3) throw new Error("not yet");
  return count;
});

worker.handler("crash", async (run) => {
  if (run.checkpoint !== null) return run.checkpoint;
  await run.saveCheckpoint("saved");
  process.exit(9);
});

worker.handler("log", (/** @type {Run<{ lines: number, text: string }>} */ { payload, log }) => {
  for (let line = 0; line < payload.lines; line += 1) log(`${line} ${payload.text}`);
});

worker.handler("large", (/** @type {Run<number>} */ run) => "x".repeat(run.payload));

worker.handler("large-checkpoint", (/** @type {Run<number>} */ run) =>
  run.saveCheckpoint("x".repeat(run.payload)).then(
    () => "saved",
    () => "refused",
  ),
);

worker.handler("not-json", () => ({ rows: new Map([[1, 2]]) }));

/**
 * @param {Run<string>} run
 * @param {"heed" | "ignore" | "block"} manner
 */
async function wait(run, manner) {
  const note = (/** @type {string} */ word) => appendFileSync(join(run.payload, "notes"), `${word} ${run.attempt}\n`);
  run.log("before");
  run.progress(0.5, "halfway");
  note("start");
  run.signal.addEventListener("abort", () => note("told"));
  while (!existsSync(join(run.payload, "go"))) {
    if (manner === "heed") run.signal.throwIfAborted();
    note("tick");
    if (manner === "block") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
    else await sleep(50);
  }
  run.log("after");
  note("end");
  return "done";
}

for (const manner of /** @type {const} */ (["heed", "ignore", "block"])) {
  worker.handler(manner, (/** @type {Run<string>} */ run) => wait(run, manner));
}

await worker.run();
