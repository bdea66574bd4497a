import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { describe, it } from "node:test";

import { ApiError, Client, Unreachable, WaitTimeout, Worker } from "tocsin";

import { folder, Process, until } from "../../conformance/harness/process.js";
import { BINARY, Server } from "../../conformance/harness/server.js";
import { clientOf, relayTo, serve, work } from "./setup.js";

/** @param {AsyncIterable<{ id: string }>} runs */
async function ids(runs) {
  const all = [];
  for await (const { id } of runs) all.push(id);
  return all;
}

describe("a client", () => {
  const server = serve();

  /** A job whose runs wait, since nobody has its handler. */
  async function queue(definition = {}) {
    const job = server.name();
    await clientOf(server).define(job, { handler: "absent", max_running: 1, ...definition });
    return job;
  }

  it("defines a job, and replaces its definition", async () => {
    const job = await queue({ description: "first" });
    const replaced = await clientOf(server).define(job, { noop: true, schedule: "0 9 * * *" });
    assert.deepEqual([replaced.name, replaced.description, replaced.schedule], [job, undefined, "0 9 * * *"]);
  });

  it("triggers with a payload, parameters, a priority and a time", async () => {
    const client = clientOf(server);
    const job = await queue({ params: { rows: 1 } });
    const payload = { id: 2n ** 63n, ratio: 2 ** 70 };
    const at = new Date(Date.UTC(2099, 0));
    const run = await client.get((await client.trigger(job, { payload, params: { rows: 5 }, priority: -3, at })).id);
    assert.deepEqual([run.payload, run.params, run.priority], [payload, { rows: 5 }, -3]);
    assert.deepEqual(new Date(run.scheduled_at), at);
    for (const delay of ["10d", 864_000.5]) {
      const { scheduled_at } = await client.trigger(job, { delay });
      assert.equal(Math.round((Date.parse(scheduled_at) - Date.now()) / 86_400_000), 10);
    }
  });

  it("makes each run once, though answers are lost", async (context) => {
    const job = await queue();
    const relay = await relayTo(context, server);
    relay.loses = () => relay.requests.length % 3 !== 0;
    const client = new Client({ url: relay.url, token: server.token });
    const one = await client.trigger(job);
    const many = await client.triggerMany(job, [{ payload: 1 }, { payload: 2 }]);
    assert.equal(relay.requests.length, 6);
    assert.deepEqual((await ids(clientOf(server).runs({ job }))).sort(), [one.id, ...many]);
  });

  it("gives up with the key that makes a later try safe", async (context) => {
    const job = await queue();
    const relay = await relayTo(context, server);
    relay.loses = () => true;
    const error = await new Client({ url: relay.url, token: server.token, retryFor: 0 }).trigger(job).catch((it) => it);
    assert.ok(error instanceof Unreachable && error.sent);
    const run = await clientOf(server).trigger(job, { idempotencyKey: error.idempotencyKey });
    assert.deepEqual(await ids(clientOf(server).runs({ job })), [run.id]);
  });

  it("triggers many, all or none, and lists them across pages", async () => {
    const client = clientOf(server);
    const job = await queue();
    const error = await client.triggerMany(job, [{}, { delay: "soon" }]).catch((it) => it);
    assert.ok(error instanceof ApiError);
    assert.deepEqual([error.status, error.errors[0].pointer], [422, "/runs/1/delay"]);
    assert.deepEqual(await client.triggerMany(job, []), []);
    const made = await client.triggerMany(job, Array.from({ length: 250 }, (_, payload) => ({ payload })));
    assert.equal((await client.get(made[249])).payload, 249);
    assert.deepEqual((await ids(client.runs({ job, state: "queued" }))).sort(), made.toSorted());
  });

  it("waits, cancels and retries", async () => {
    const client = clientOf(server);
    const { id } = await client.trigger(await queue());
    await assert.rejects(client.wait(id, { timeout: 0.05 }), WaitTimeout);
    await assert.rejects(client.wait(id, { signal: AbortSignal.timeout(20) }), { name: "TimeoutError" });
    const waiting = client.wait(id);
    await client.cancel(id);
    assert.equal((await waiting).state, "cancelled");
    await assert.rejects(client.output(id), { name: "ApiError", status: 409 });
    await client.retry(id);
    assert.match((await client.get(id)).state, /queued|retrying/);
  });

  it("does not repeat a cancel that may have arrived, but passes over a server that is down", async (context) => {
    const { id } = await clientOf(server).trigger(await queue());
    const [down, relay] = [await relayTo(context, server), await relayTo(context, server)];
    down.close();
    relay.loses = () => true;
    await assert.rejects(new Client({ url: [down.url, relay.url], token: server.token }).cancel(id), Unreachable);
    assert.equal(relay.requests.length, 1);
    assert.equal((await server.run(id)).state, "cancelled");
  });

  it("approves a step, and reads a workflow's outputs", async (context) => {
    const { job: handler, client } = await work(context, server, (run) => run.inputs.ask);
    const job = server.name();
    await client.define(job, { steps: { ask: { approval: true }, act: { handler, needs: ["ask"] } } });
    const { id } = await client.trigger(job);
    await until("the approval", async () => (await client.get(id)).state === "waiting");
    await client.approve(id, { value: "yes" });
    await client.wait(id);
    assert.deepEqual([await client.output(id), await client.output(id, { step: "act" })], [{ ask: "yes", act: "yes" }, "yes"]);
  });

  it("keeps a name within its part of the path", async () => {
    await assert.rejects(clientOf(server).get("../jobs"), ApiError);
    await assert.rejects(clientOf(server).trigger(".."), /names no job/);
  });

  it("follows no redirect, and keeps its connection", async (context) => {
    const relay = await relayTo(context, server);
    const client = new Client({ url: relay.url, token: server.token });
    await ids(client.runs({ job: await queue() }));
    relay.refuses = () => 307;
    await assert.rejects(ids(client.runs()), /redirect/);
    assert.equal(relay.connections, 1);
  });

  it("trusts a private authority only when it is told to, as a worker does", async (context) => {
    const [caFile, key] = ["cert.pem", "key.pem"].map((name) => join(folder(), name));
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test";
    const names = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"];
    execFileSync("openssl", [...request.split(" "), ...names, "-out", caFile, "-keyout", key], { stdio: "pipe" });
    const secure = await new Server(["--tls-cert", caFile, "--tls-key", key]).start();
    context.after(() => secure.kill());
    const { url, token: admin } = secure;
    const create = [BINARY, "token", "create", "w", "--role", "worker", "--handler", "h", "--json"];
    const creation = new Process(create, { TOCSIN_URL: url, TOCSIN_TOKEN: admin, TOCSIN_CA_FILE: caFile });
    const token = (await creation.says(/"token":\s*"(.+?)"/))[1];

    await assert.rejects(new Client({ url, token: admin }).get("a-1"), /not trusted/);
    await assert.rejects(new Worker({ url, token }).handler("h", () => {}).run(), /not trusted/);

    const client = new Client({ url, token: admin, caFile });
    const worker = new Worker({ url, token, caFile });
    worker.handler("h", () => worker.stop());
    await client.define("h", { handler: "h" });
    const { id } = await client.trigger("h");
    await worker.run();
    assert.equal((await client.get(id)).state, "succeeded");
  });
});
