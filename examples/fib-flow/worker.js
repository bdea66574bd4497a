// The functions that a fib-flow program passes to `use`. They keep their files in the working folder.

const { appendFile, mkdir, readFile, readdir, writeFile } = require("node:fs/promises");
const { setTimeout: sleep } = require("node:timers/promises");

const { Permanent, Worker } = require("tocsin");

/** @typedef {{ product: string, count: number }} Line */

/** @param {import("tocsin").Run<{ to: string, text: string }>} run */
async function sendMail(run) {
  const { to, text } = run.payload;
  if (!to.includes("@")) throw new Permanent(`${to} is no address`);
  await mkdir("outbox", { recursive: true });
  // Every attempt of a run has the same key, so a retry leaves no second mail.
  await writeFile(`outbox/${encodeURIComponent(run.idempotencyKey)}`, `To: ${to}\n\n${text}\n`);
  return { sent: to };
}

/** @param {import("tocsin").Run} run */
async function countMail(run) {
  await mkdir("outbox", { recursive: true });
  const { length } = await readdir("outbox");
  run.log(`${length} in the outbox at ${run.scheduledAt.toISOString()}`);
  return length;
}

/** @param {import("tocsin").Run<string[], { done: number }>} run */
async function importRows(run) {
  const rows = run.payload;
  // The checkpoint is `task.context`, and the signal is `task.checkTimeout()`.
  let done = run.checkpoint?.done ?? 0;
  for (const row of rows.slice(done)) {
    await sleep(100, undefined, { signal: run.signal });
    await appendFile("imported.txt", `${row}\n`);
    done += 1;
    await run.saveCheckpoint({ done });
    run.progress(done / rows.length, `row ${done} of ${rows.length}`);
  }
  return { imported: done };
}

/**
 * Stage 0. Where fib-flow has `return next(children)`, it returns the children's payloads.
 * @param {import("tocsin").Run<{ lines: Line[] }>} run
 */
function splitOrder(run) {
  return run.payload.lines;
}

/**
 * A child, which has retries of its own.
 * @param {import("tocsin").Run} run
 */
async function packLine(run) {
  const { product, count } = /** @type {Line} */ (run.item);
  const price = JSON.parse(await readFile("prices.json", "utf8"))[product];
  if (typeof price !== "number") throw new Error(`${product} has no price`);
  await appendFile("packed.txt", `${run.id} ${product}\n`);
  return price * count;
}

/**
 * Stage 1 has its children's results, in their order.
 * @param {import("tocsin").Run} run
 */
function totalOrder(run) {
  return /** @type {number[]} */ (run.inputs.pack).reduce((sum, price) => sum + price, 0);
}

/**
 * Stage 2 follows the suspension, and has the value with which the run was approved.
 * @param {import("tocsin").Run} run
 */
function shipOrder(run) {
  return { total: run.inputs.total, carrier: run.inputs.review };
}

new Worker({ concurrency: Number(process.env.CONCURRENCY ?? 10) })
  .handler("send-mail", sendMail)
  .handler("count-mail", countMail)
  .handler("import-rows", importRows)
  .handler("split-order", splitOrder)
  .handler("pack-line", packLine)
  .handler("total-order", totalOrder)
  .handler("ship-order", shipOrder)
  .run();
