// What a handler is given, and what becomes of what it does.

import assert from "node:assert/strict";

import { until } from "./harness/process.js";

/** @import { Fleet } from "./harness/fleet.js" */

const THRICE = { attempts: 3, backoff: "10ms" };
const MIB = 1 << 20;

/**
 * @param {number} count
 * @param {string} text
 */
function lines(count, text) {
  return Array.from({ length: count }, (_, line) => `${line} ${text}\n`).join("");
}

/**
 * These share one program.
 * @type {Record<string, (fleet: Fleet) => Promise<void>>}
 */
export const calls = {
  async "a handler is given its run"(fleet) {
    const { server } = fleet;
    const job = await fleet.define({ handler: "describe", params: { region: "north" } });
    const payload = { customer: 7, name: "Zoë 🔔" };
    const id = await server.trigger(job, { payload, params: { region: "south" } });
    const { scheduled_at, idempotency_key, ...rest } = await server.output(id);
    const nothing = { step: null, item: null, item_index: null, first: null };
    assert.deepEqual(rest, { id, job, attempt: 1, payload, region: "south", ...nothing });
    assert.equal(Date.parse(scheduled_at), Date.parse((await server.run(id)).scheduled_at));

    const other = await server.output(await server.trigger(job));
    assert.deepEqual([other.payload, other.region], [null, "north"]);
    assert.match(idempotency_key, /^\S+$/);
    assert.notEqual(other.idempotency_key, idempotency_key);
  },

  async "a scheduled run is given its occurrence"(fleet) {
    const job = await fleet.define({ handler: "describe", schedule: "0 9 1 1 *", enabled: false });
    const id = await fleet.server.trigger(job, { occurrence: "2020-01-01" });
    assert.equal(Date.parse((await fleet.server.output(id)).scheduled_at), Date.UTC(2020, 0, 1, 9));
  },

  async "a workflow's tasks are given their inputs and items"(fleet) {
    const steps = {
      first: { handler: "echo" },
      each: { handler: "describe", for_each: "first" },
      last: { handler: "describe", needs: ["each"] },
    };
    const items = ["a", { b: 2 }, 0];
    const id = await fleet.trigger({ steps }, items);
    assert.equal((await fleet.server.finished(id)).state, "succeeded");
    /** @type {{ each: Record<string, unknown>[], last: Record<string, unknown> }} */
    const { each, last } = await fleet.server.json("GET", `/runs/${id}/outputs`);
    const tasks = [...each, last];
    assert.deepEqual(
      tasks.map((task) => [task.id, task.step, task.item, task.item_index, task.attempt]),
      [...items.map((item, index) => [id, "each", item, index, 1]), [id, "last", null, null, 1]],
    );
    assert.deepEqual(last.first, items);
    assert.equal(new Set(tasks.map((task) => task.idempotency_key)).size, 4);
  },

  async "what it returns is its output"(fleet) {
    const job = await fleet.define({ handler: "echo" });
    for (const payload of [{ list: [1, -2.5, true, null], text: 'ü\n"\\\u0000🔔' }, "", 0, false, [], null]) {
      assert.deepEqual(await fleet.server.output(await fleet.server.trigger(job, { payload })), payload);
    }
  },

  async "64-bit integers pass unchanged"(fleet) {
    const numbers = '[9007199254740993,-9223372036854775808,18446744073709551615,"9007199254740993"]';
    const id = await fleet.server.trigger(await fleet.define({ handler: "echo" }), `{"payload":${numbers}}`);
    assert.equal((await fleet.server.outputText(id)).trim(), numbers);
  },

  async "what it throws fails the attempt, which is retried"(fleet) {
    const id = await fleet.trigger({ handler: "throw", retry: THRICE });
    assert.deepEqual(await fleet.server.outcomes(id), ["failed", "failed", "failed"]);
    for (const { error } of (await fleet.server.run(id)).attempts) assert.match(String(error), /boom ü/);
  },

  async "a permanent failure is not retried"(fleet) {
    const id = await fleet.trigger({ handler: "permanent", retry: THRICE });
    assert.deepEqual(await fleet.server.outcomes(id), ["failed"]);
    assert.match(String((await fleet.server.run(id)).attempts[0].error), /no such customer/);
  },

  async "a retry is given the last checkpoint"(fleet) {
    const id = await fleet.trigger({ handler: "resume", retry: THRICE });
    assert.equal(await fleet.server.output(id), 3);
    assert.deepEqual(await fleet.server.outcomes(id), ["failed", "failed", "succeeded"]);
  },

  async "a checkpoint may have 64 KiB, and no more"(fleet) {
    const save = async (/** @type {number} */ length) =>
      fleet.server.output(await fleet.trigger({ handler: "large-checkpoint" }, length));
    assert.deepEqual([await save(65_534), await save(65_535)], ["saved", "refused"]);
  },

  async "an output may have 1 MiB, and a larger one is not kept"(fleet) {
    const job = await fleet.define({ handler: "large", retry: THRICE });
    assert.equal((await fleet.server.output(await fleet.server.trigger(job, { payload: MIB - 2 }))).length, MIB - 2);
    for (const payload of [MIB - 1, 9 * MIB]) {
      const id = await fleet.server.trigger(job, { payload });
      assert.deepEqual(await fleet.server.outcomes(id), ["succeeded"]);
      await assert.rejects(fleet.server.output(id), /its output is not kept/);
    }
  },

  async "an output that is not JSON fails the run"(fleet) {
    const id = await fleet.trigger({ handler: "not-json", retry: THRICE });
    assert.deepEqual(await fleet.server.outcomes(id), ["failed"]);
    assert.match(String((await fleet.server.run(id)).attempts[0].error), /output/);
  },

  async "its log arrives whole"(fleet) {
    const text = "größer 日本語 🔔 %s\t".repeat(8);
    for (const count of [1, 4000]) {
      const id = await fleet.trigger({ handler: "log" }, { lines: count, text });
      assert.deepEqual(await fleet.server.outcomes(id), ["succeeded"]);
      assert.ok((await fleet.server.log(id)) === lines(count, text), `the log of ${count} lines differs`);
    }
  },

  async "a log past its limit keeps its head and its tail"(fleet) {
    const text = "x".repeat(100);
    const id = await fleet.trigger({ handler: "log", keep: { log_bytes: 2000 } }, { lines: 20_000, text });
    assert.deepEqual(await fleet.server.outcomes(id), ["succeeded"]);
    const whole = lines(20_000, text);
    const [head, missing, tail] = (await fleet.server.log(id)).split(/\n?\[(\d+) bytes left out\]\n/);
    assert.deepEqual([head, Number(missing), tail], [whole.slice(0, 1000), whole.length - 2000, whole.slice(-1000)]);
  },

  async "its log and its progress show while it runs"(fleet) {
    const { server } = fleet;
    const { id, gate } = await fleet.hold({ handler: "heed" });
    await until("the log", async () => (await server.log(id)) === "before\n");
    const progress = await until("progress", async () => (await server.run(id)).attempts[0].progress);
    assert.deepEqual([progress?.fraction, progress?.message], [0.5, "halfway"]);
    gate.open();
    assert.equal(await server.output(id), "done");
    assert.equal(await server.log(id), "before\nafter\n");
  },

  async "a cancel tells it to stop"(fleet) {
    const { id, gate } = await fleet.hold({ handler: "heed", retry: THRICE });
    await fleet.server.json("POST", `/runs/${id}/cancel`);
    assert.deepEqual(await fleet.server.outcomes(id), ["cancelled"]);
    assert.deepEqual(gate.story(), ["start 1", "told 1"]);
  },

  async "a cancelled run lasts until its function returns"(fleet) {
    const { id, gate } = await fleet.hold({ handler: "ignore" });
    await fleet.server.json("POST", `/runs/${id}/cancel`);
    await gate.noted("told 1");
    await gate.goesOn(0.5);
    assert.equal((await fleet.server.run(id)).state, "running");
    gate.open();
    assert.deepEqual(await fleet.server.outcomes(id), ["cancelled"]);
  },

  async "a timeout tells it to stop"(fleet) {
    const { id, gate } = await fleet.hold({ handler: "heed", timeout: "500ms" });
    assert.deepEqual(await fleet.server.outcomes(id), ["timed_out"]);
    assert.deepEqual(gate.story(), ["start 1", "told 1"]);
  },

  async "no attempt starts beside a function that ignores its timeout"(fleet) {
    const { id, gate } = await fleet.hold({ handler: "ignore", timeout: "1s", retry: THRICE });
    await gate.noted("told 1");
    await gate.goesOn(1);
    assert.deepEqual((await fleet.server.run(id)).attempts.map((it) => it.outcome), [null]);
    gate.open();
    assert.deepEqual(await fleet.server.outcomes(id), ["timed_out", "succeeded"]);
    assert.deepEqual(gate.story(), ["start 1", "told 1", "end 1", "start 2", "end 2"]);
  },
};
