// What is particular to Node's worker. The conformance suite has the rest.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { fileURLToPath } from "node:url";

import { ApiError, Cancelled, Permanent, Worker } from "tocsin";

import { folder, Process, until } from "../../conformance/harness/process.js";
import { clientOf, relayTo, serve, work } from "./setup.js";

/** @import { TestContext } from "node:test" */

const TWICE = { retry: { attempts: 2, backoff: "10ms" } };

/** @param {number} milliseconds */
function block(milliseconds) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

/** @param {number} pid */
function isAlive(pid) {
  try {
    return !readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");
  } catch {
    return false;
  }
}

describe("a worker", { concurrency: 4 }, () => {
  const server = serve();

  /**
   * Starts stubborn.js, with a job for its handler.
   * @param {TestContext} context
   * @param {string} manner
   */
  async function stubborn(context, manner, { wrapper = /** @type {string[]} */ ([]), job: definition = {} } = {}) {
    const job = server.name();
    await clientOf(server).define(job, { handler: job, ...definition });
    const relay = await relayTo(context, server);
    const command = [...wrapper, process.execPath, fileURLToPath(new URL("stubborn.js", import.meta.url)), job, manner];
    const program = new Process(command, { TOCSIN_URL: relay.url, TOCSIN_TOKEN: await server.workerToken(job) });
    context.after(() => program.kill());
    const id = await server.trigger(job);
    await program.says(/started/);
    return { id, program, relay };
  }

  it("ends its process when a function outlasts the drain", async (context) => {
    const { program } = await stubborn(context, "wait");
    program.signal("SIGTERM");
    program.signal("SIGINT");
    assert.ok([70, "SIGKILL"].includes((await program.exit()) ?? 0));
    assert.match(program.output, /aborted: lost\n.*ending the process.*the worker was stopped/);
  });

  for (const manner of ["parent", "parent-spin"]) {
    it(`ends the processes of its handlers, and no others: ${manner}`, async (context) => {
      const { program, relay } = await stubborn(context, manner, { job: { lost_after: "3s" } });
      await program.says(/grandchild \d+\n/);
      const [own, grandchild] = [/own (\d+)/, /grandchild (\d+)/].map((it) => Number(it.exec(program.output)?.[1]));
      context.after(() => process.kill(own));
      relay.isCut = true;
      assert.notEqual(await program.exit(), 0);
      await until("the grandchild's end", () => !isAlive(grandchild));
      assert.ok(isAlive(own));
    });
  }

  it("ends a busy process that is the first of its container", async (context) => {
    const wrapper = ["unshare", process.getuid?.() === 0 ? "-p" : "-rp", "--kill-child"];
    const { program, relay } = await stubborn(context, "spin", { wrapper, job: { lost_after: "3s" } });
    relay.isCut = true;
    assert.equal(await program.exit(), 70);
    assert.match(program.output, /ending the process.*out of touch/);
  });

  it("counts the time for which its machine was suspended", async (context) => {
    const uptime = join(folder(), "uptime");
    writeFileSync(uptime, "1000.00 0.00\n");
    const mount = ["sh", "-c", 'mount --bind "$0" /proc/uptime && exec "$@"', uptime];
    const wrapper = ["unshare", process.getuid?.() === 0 ? "-m" : "-rm", ...mount];
    const { program } = await stubborn(context, "wait", { wrapper, job: { lost_after: "1h" } });
    writeFileSync(uptime, "9000.00 0.00\n", { flag: "r+" });
    assert.notEqual(await program.exit(), 0);
    assert.match(program.output, /ending the process.*out of touch/);
  });

  it("keeps the token from child processes, and not from a later client", async (context) => {
    const { id } = await stubborn(context, "env");
    const environment = (await server.output(id)).inherited;
    assert.match(environment, /TOCSIN_URL/);
    assert.doesNotMatch(environment, /TOCSIN_TOKEN/);
  });

  it("gives a handler its dates, and how the steps before it ended", async (context) => {
    const job = { schedule: "0 9 1 1 *", enabled: false };
    const made = await work(context, server, (run) => [run.trigger, run.date, run.previousAt, run.previousDate], { job });
    const id = await server.trigger(made.job, { occurrence: "2020-01-01" });
    assert.deepEqual(await server.output(id), ["backfill", "2020-01-01", "2019-01-01T09:00:00.000Z", "2019-01-01"]);

    const { job: handler, client } = await work(context, server, (run) => run.steps);
    await client.define(`${handler}-flow`, { steps: { a: { handler }, b: { handler, needs: ["a"] } } });
    assert.deepEqual((await server.output(await server.trigger(`${handler}-flow`))).b, { a: { state: "succeeded" } });
  });

  it("records whatever is thrown, and logs its stack", async (context) => {
    const thrown = [
      new Error("cannot bill", { cause: new Permanent("no card") }),
      "half \ud800",
      { code: 7 },
      new Error("ü".repeat(5000)),
    ];
    const { call } = await work(context, server, (run) => Promise.reject(thrown[run.payload]), { job: TWICE });
    const runs = [await call(0), await call(1), await call(2), await call(3)];
    assert.deepEqual(
      runs.map(({ attempts }) => [attempts.length, attempts[0].error]),
      [[1, "cannot bill: no card"], [2, "half \ufffd"], [2, "{ code: 7 }"], [2, "ü".repeat(500)]],
    );
    assert.match(await server.log(runs[0].id), /cannot bill\n +at .*worker\.test\.js/);
  });

  it("times out a function that blocked its thread, and no other for it", async (context) => {
    const job = { timeout: "300ms", max_running: 3 };
    const made = await work(context, server, async (run) => run.payload && block(run.payload), { job });
    const ids = await made.client.triggerMany(made.job, [{ payload: 0 }, { payload: 400 }, { payload: 0 }]);
    const outcomes = await Promise.all(ids.map((id) => server.outcomes(id)));
    assert.deepEqual(outcomes.flat(), ["succeeded", "timed_out", "succeeded"]);
  });

  it("takes a timeout that is too long for one timer", async (context) => {
    const handler = () => new Promise((resolve) => setTimeout(resolve, 20));
    const { call } = await work(context, server, handler, { job: { timeout: "30d", lost_after: "forever" } });
    assert.equal((await call()).state, "succeeded");
  });

  it("saves checkpoints in order, and keeps the last when one is refused", async (context) => {
    const { call, client } = await work(
      context,
      server,
      async (run) => {
        if (run.attempt === 2) return run.checkpoint;
        const saved = await Promise.allSettled([1, 2, "x".repeat(70_000), NaN].map(run.saveCheckpoint));
        throw new Error(`${saved.map((it) => it.status)} ${run.checkpoint}`);
      },
      { job: TWICE },
    );
    const run = await call();
    assert.equal(run.attempts[0].error, "fulfilled,fulfilled,rejected,rejected 2");
    assert.equal(await client.output(run.id), 2);
  });

  it("releases a function that waits for its checkpoint while it is cut off", async (context) => {
    const relay = await relayTo(context, server);
    /** @type {unknown[]} */
    let seen = [];
    const { call } = await work(
      context,
      server,
      async (run) => {
        relay.isCut = true;
        seen = [await run.saveCheckpoint(1).catch((error) => error), run.signal.reason];
        relay.mend();
      },
      { url: relay.url, endProcess: false, job: { lost_after: "3s" } },
    );
    assert.deepEqual((await call()).attempts.map((it) => it.outcome), ["lost"]);
    await until("the function", () => seen.length > 0);
    for (const error of seen) assert.ok(error instanceof Cancelled && error.reason === "lost");
  });

  it("fails only the attempt whose output a proxy refuses", async (context) => {
    const relay = await relayTo(context, server);
    relay.refuses = ({ body }) => (body.length > 5000 ? 413 : undefined);
    const options = { url: relay.url, job: { max_running: 3, ...TWICE } };
    const { job, client } = await work(context, server, (run) => (run.log("ran"), "x".repeat(run.payload)), options);
    const ids = await client.triggerMany(job, [{ payload: 3000 }, { payload: 6000 }, { payload: 3000 }]);
    const outcomes = await Promise.all(ids.map((id) => server.outcomes(id)));
    assert.deepEqual(outcomes.flat(), ["succeeded", "failed", "succeeded"]);
    assert.match(String((await client.get(ids[1])).attempts[0].error), /refused the output.*413/);
    for (const id of ids) assert.equal(await server.log(id), "ran\n");
  });

  it("runs each of many tasks once, with few requests and connections", async (context) => {
    const relay = await relayTo(context, server);
    /** @type {number[]} */
    const seen = [];
    const options = { url: relay.url, concurrency: 50, job: { max_running: 50 } };
    const { job, client, worker, running } = await work(context, server, (run) => void seen.push(run.payload), options);
    const payloads = Array.from({ length: 300 }, (_, index) => index);
    await client.triggerMany(job, payloads.map((payload) => ({ payload })));
    await until("every task", () => seen.length >= payloads.length);
    worker.stop();
    await running;
    assert.deepEqual(seen.toSorted((a, b) => a - b), payloads);
    assert.equal((await server.json("GET", `/runs?job=${job}&state=succeeded&limit=1000`)).items.length, payloads.length);
    assert.ok(relay.requests.filter(({ path }) => path.endsWith("/report")).length < payloads.length);
    assert.ok(relay.connections < 10);
  });

  it("rejects with the server's refusal, and can be stopped before any server answers", async (context) => {
    const options = { url: server.url, token: server.token, handleSignals: false };
    const refusal = await new Worker(options).handler("a", () => {}).run().catch((it) => it);
    assert.ok(refusal instanceof ApiError);
    assert.equal(refusal.status, 403);

    const relay = await relayTo(context, server);
    relay.refuses = () => 503;
    let warning = "";
    const worker = new Worker({ ...options, url: relay.url, onWarning: (text) => (warning = text) });
    const running = worker.handler("a", () => {}).run();
    assert.match(await until("a warning", () => warning), /503; trying again/);
    worker.stop();
    await running;
  });
});
