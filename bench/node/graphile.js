// graphile-worker as a contestant, with the settings `default` or `fast`.

import { Logger, makeWorkerUtils, run } from "graphile-worker";

import { contest } from "./contest.js";

/** From https://worker.graphile.org/docs/performance. */
const FAST = {
  concurrentJobs: 24,
  maxPoolSize: 25,
  localQueue: { size: 500 },
  completeJobBatchDelay: 0,
  failJobBatchDelay: 0,
};

// Its own would write a line to standard output for each task.
const logger = new Logger(() => (level, message) => {
  if (level === "error") console.error(message);
});

await contest(async (connectionString, settings) => {
  const utils = await makeWorkerUtils({ connectionString, logger });
  await utils.migrate();
  const preset = { worker: { connectionString, logger, ...(settings === "fast" ? FAST : {}) } };
  return {
    addMany: (numbers) => utils.addJobs(numbers.map((number) => ({ identifier: "task", payload: { number } }))),
    add: (number) => utils.addJob("task", { number }),
    work: (task) =>
      run({
        preset,
        parsedCronItems: [],
        taskList: { task: (payload) => task(/** @type {{ number: number }} */ (payload).number) },
      }),
  };
});
