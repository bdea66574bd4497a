// Runs the example against the server in TOCSIN_BINARY, with a worker that has one slot.

const assert = require("node:assert/strict");
const { execFile, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const { tmpdir } = require("node:os");
const { join } = require("node:path");
const { test } = require("node:test");
const { setTimeout: sleep } = require("node:timers/promises");
const { promisify } = require("node:util");

const { Client } = require("tocsin");

const run = promisify(execFile);
const BINARY = String(process.env.TOCSIN_BINARY);
const ADMIN = "the-administrator-of-this-test";
const MAIL = { to: "sales@example.org", text: "Hello" };
const TEA = { product: "tea", count: 2 };
const CUP = { product: "cup", count: 1 };

/**
 * @template T
 * @param {() => T | Promise<T>} find
 * @returns {Promise<NonNullable<T>>}
 */
async function eventually(find) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(20)) {
    const found = await find();
    if (found) return found;
  }
  assert.fail(`it never came true: ${find}`);
}

/** @param {import("node:child_process").ChildProcess} child */
async function kill(child) {
  if (child.kill("SIGKILL")) await once(child, "exit");
}

/**
 * Starts a server with the example's jobs, in a folder of its own.
 * @param {import("node:test").TestContext} t
 */
async function start(t) {
  const cwd = fs.mkdtempSync(join(tmpdir(), "tocsin-fib-flow-"));
  fs.copyFileSync(join(__dirname, "prices.json"), join(cwd, "prices.json"));
  const server = spawn(BINARY, ["serve", join(__dirname, "jobs.toml"), "--listen", "127.0.0.1:0"], {
    env: { TOCSIN_TOKEN: ADMIN, XDG_STATE_HOME: cwd },
  });
  /** @type {import("node:child_process").ChildProcess[]} */
  const children = [server];
  t.after(async () => {
    await Promise.all(children.map(kill));
    fs.rmSync(cwd, { recursive: true });
  });
  let log = "";
  server.stderr.on("data", (text) => (log += text));
  const url = await eventually(() => /listening on (http:[/\d.:]+)\s/.exec(log)?.[1]);
  const env = { TOCSIN_URL: url, TOCSIN_TOKEN: ADMIN };
  const token = await run(BINARY, ["token", "create", "shop", "--role", "worker", "--handler", "*"], { env });
  const client = new Client({ url, token: ADMIN });
  return {
    client,
    env,
    /** @param {string} name */
    path: (name) => join(cwd, name),
    /** @param {string} name */
    lines: (name) => fs.readFileSync(join(cwd, name), "utf8").trimEnd().split("\n"),
    /** @param {string} id */
    finish: (id) => client.wait(id, { timeout: 60 }),
    /** @param {string} id */
    suspended: (id) => eventually(async () => (await client.get(id)).state === "waiting"),
    work() {
      const worker = spawn(process.execPath, [join(__dirname, "worker.js")], {
        cwd,
        env: { TOCSIN_URL: url, TOCSIN_TOKEN: token.stdout.trim(), CONCURRENCY: "1" },
        stdio: ["ignore", "ignore", "inherit"],
      });
      children.push(worker);
      return worker;
    },
  };
}

/** @param {import("tocsin").RunRecord} record */
const outcomes = (record) => record.attempts.map((attempt) => attempt.outcome);

/** @param {import("tocsin").RunRecord} record */
const startOf = (record) => Date.parse(String(record.attempts[0]?.started_at));

test("tasks.js runs its tasks", async (t) => {
  const { env, work } = await start(t);
  work();
  const { stdout } = await run(process.execPath, [join(__dirname, "tasks.js")], { env, timeout: 60_000 });
  assert.match(stdout, /^send-mail-1 succeeded \{"sent":"sales@example.org"\}$/m);
  assert.match(stdout, /^import-rows-1 succeeded \{"imported":3\}$/m);
  assert.match(stdout, /^order-1 succeeded .*"ship":\{("total":11,?|"carrier":"post",?){2}\}/m);
});

test("one-off tasks go by priority, and none before its delay", async (t) => {
  const { client, finish, path, work } = await start(t);
  const ids = await client.triggerMany("send-mail", [
    { payload: MAIL },
    { payload: MAIL, priority: 9 },
    { payload: MAIL, priority: -1 },
    { payload: MAIL, priority: 5 },
  ]);
  work();
  const records = await Promise.all(ids.map(finish));
  const order = records.sort((a, b) => startOf(a) - startOf(b)).map((record) => record.priority ?? 0);
  assert.deepEqual(order, [9, 5, 0, -1]);
  const before = Date.now();
  const late = await client.trigger("send-mail", { payload: MAIL, delay: "1s" });
  assert.ok(startOf(await finish(late.id)) >= before + 1000);
  assert.equal(fs.readdirSync(path("outbox")).length, 5);
});

test("a cron task runs by itself", async (t) => {
  const { client, finish, work } = await start(t);
  work();
  const first = await eventually(async () => (await client.runs({ job: "count-mail" }).next()).value || null);
  assert.equal(first.trigger, "schedule");
  assert.equal(Date.parse(first.scheduled_at) % 5000, 0);
  await finish("count-mail-1");
  assert.equal(await client.output("count-mail-1"), 0);
});

test("a failure is retried, unless it is permanent", async (t) => {
  const { client, finish, path, work } = await start(t);
  fs.writeFileSync(path("outbox"), "a file in the folder's place");
  work();
  const wrong = await client.trigger("send-mail", { payload: { ...MAIL, to: "nobody" } });
  assert.deepEqual(outcomes(await finish(wrong.id)), ["failed"]);
  const { id } = await client.trigger("send-mail", { payload: MAIL });
  assert.deepEqual(outcomes(await finish(id)), ["failed", "failed", "failed"]);
  fs.rmSync(path("outbox"));
  await client.retry(id);
  assert.equal((await finish(id)).state, "succeeded");
});

test("a task reports its progress, times out, and goes on from its checkpoint", async (t) => {
  const { client, finish, lines, work } = await start(t);
  work();
  const rows = Array.from({ length: 25 }, (_, index) => `row ${index}`);
  const record = await finish((await client.trigger("import-rows", { payload: rows })).id);
  assert.equal(record.state, "succeeded");
  assert.equal(outcomes(record)[0], "timed_out");
  assert.match(String(record.attempts[0]?.progress?.message), /^row \d+ of 25$/);
  assert.deepEqual(lines("imported.txt"), rows);
});

test("more parents than slots all get their children's results, and are suspended", async (t) => {
  const { client, finish, lines, suspended, work } = await start(t);
  const ids = await client.triggerMany(
    "order",
    Array.from({ length: 4 }, () => ({ payload: { lines: [TEA, CUP] } })),
  );
  const worker = work();
  await Promise.all(ids.map(suspended));
  for (const id of ids) assert.deepEqual(await client.output(id, { step: "pack" }), [6, 5]);

  // A suspended run needs no worker, and any can resume it.
  worker.kill("SIGTERM");
  await once(worker, "exit");
  const [refused = "", ...approved] = ids;
  await client.cancel(refused);
  for (const id of approved) await client.approve(id, { value: `van for ${id}` });
  work();
  assert.equal((await finish(refused)).state, "cancelled");
  for (const id of approved) {
    await finish(id);
    assert.deepEqual(await client.output(id, { step: "ship" }), { total: 11, carrier: `van for ${id}` });
  }
  assert.equal(lines("packed.txt").length, 8);
});

test("a child's failure fails its parent, whose retry repeats no other child", async (t) => {
  const { client, finish, lines, path, suspended, work } = await start(t);
  work();
  const { id } = await client.trigger("order", { payload: { lines: [TEA, { product: "pot", count: 1 }, CUP] } });
  const failed = await finish(id);
  assert.equal(failed.state, "failed");
  assert.equal(failed.attempts.filter((attempt) => attempt.item === 1).length, 3);

  fs.writeFileSync(path("prices.json"), JSON.stringify({ tea: 3, cup: 5, pot: 20 }));
  await client.retry(id);
  await suspended(id);
  assert.equal(await client.output(id, { step: "total" }), 31);
  assert.deepEqual(lines("packed.txt").sort(), [`${id} cup`, `${id} pot`, `${id} tea`]);
});
