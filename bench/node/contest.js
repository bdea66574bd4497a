// What both contestants do. crates/cli/benches/server/queues/contestant.rs gives the exchange.

import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const BATCH = 1000;
const IDLE = 20;

/**
 * @typedef {object} Queue
 * @property {(numbers: number[]) => Promise<unknown>} addMany
 * @property {(number: number) => Promise<unknown>} add
 * @property {(task: (number: number) => void) => Promise<unknown>} work Starts a worker.
 */

/**
 * @param {(address: string, settings: string) => Promise<Queue>} open
 * @returns {Promise<never>}
 */
export async function contest(open) {
  const [address = "", settings = "", ...counts] = process.argv.slice(2);
  const [tasks = 0, samples = 0] = counts.map(Number);
  const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
  const queue = await open(address, settings);
  for (let first = 0; first < tasks; first += BATCH) {
    const length = Math.min(BATCH, tasks - first);
    await queue.addMany(Array.from({ length }, (_, index) => first + index));
  }

  /** @type {number[]} */
  const seen = [];
  let awaited = { count: 0, resolve: (/** @type {number} */ _at) => {} };
  /** @type {(count: number) => Promise<number>} When that many tasks have started. */
  const reach = (count) => new Promise((resolve) => (awaited = { count, resolve }));

  console.log("working");
  const all = reach(tasks);
  // A failure of the worker ends the process, as any rejection does that nothing handles.
  void queue.work((number) => {
    if (seen.push(number) === awaited.count) awaited.resolve(performance.now());
  });
  await all;
  console.log("handled");
  await lines.next();

  const waits = [];
  for (let number = tasks; number < tasks + samples; number += 1) {
    await sleep(IDLE);
    const start = reach(number + 1);
    const began = performance.now();
    await queue.add(number);
    waits.push((await start) - began);
  }
  await sleep(IDLE);
  console.log(JSON.stringify([seen, waits]));
  await lines.next();
  process.exit();
}
