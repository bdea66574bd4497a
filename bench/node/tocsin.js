// Tocsin's client as a contestant. Its settings are `default`, or how many tasks run at once.

import { Client, Worker } from "tocsin";

import { contest } from "./contest.js";

await contest(async (url, settings) => {
  const client = new Client({ url });
  const concurrency = settings === "default" ? {} : { concurrency: Number(settings) };
  return {
    addMany: (numbers) => client.triggerMany("task", numbers.map((number) => ({ payload: { number } }))),
    add: (number) => client.trigger("task", { payload: { number } }),
    work: (task) =>
      new Worker({ url, token: process.env.WORKER_TOKEN, ...concurrency })
        .handler("task", (run) => task(/** @type {{ number: number }} */ (run.payload).number))
        .run(),
  };
});
