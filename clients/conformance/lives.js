// What happens to a worker: its start, its limits, its end, and trouble on the way to its server.

import assert from "node:assert/strict";

import { Gate } from "./harness/gate.js";
import { until } from "./harness/process.js";

/**
 * @import { Fleet } from "./harness/fleet.js"
 * @import { Relay } from "./harness/relay.js"
 * @typedef {Record<string, (fleet: Fleet, relay: Relay) => Promise<void>>} Tests
 */

const TWICE = { attempts: 2, backoff: "10ms" };
const LOST_AFTER = 6;
const EXPIRING = { lost_after: `${LOST_AFTER}s`, retry: TWICE };

/**
 * Cuts a worker off in mid-attempt, until another has finished the run.
 * @param {Fleet} fleet
 * @param {Relay} relay
 * @param {string} handler
 */
async function cutOff(fleet, relay, handler) {
  const program = await fleet.start({ url: relay.url });
  const { id, gate } = await fleet.hold({ handler, ...EXPIRING });
  relay.isCut = true;
  const other = await fleet.start();
  await gate.noted("tick 2", 10);
  gate.open();
  assert.deepEqual(await fleet.server.outcomes(id), ["lost", "succeeded"]);
  const notes = gate.notes();
  const overlap = notes.slice(notes.indexOf("start 2")).filter((note) => note.endsWith(" 1"));
  assert.deepEqual(overlap, []);
  return { id, gate, program, other };
}

/**
 * Each of these starts programs of its own.
 * @type {Tests}
 */
export const lives = {
  async "a function that blocks its thread keeps its attempt"(fleet) {
    await fleet.start();
    const { id, gate } = await fleet.hold({ handler: "block", ...EXPIRING });
    await gate.goesOn(LOST_AFTER + 1);
    gate.open();
    assert.deepEqual(await fleet.server.outcomes(id), ["succeeded"]);
    assert.deepEqual(gate.story(), ["start 1", "end 1"]);
  },

  async "a worker that is cut off stops its function, and works again later"(fleet, relay) {
    const { id, gate, other } = await cutOff(fleet, relay, "heed");
    assert.deepEqual(gate.story(), ["start 1", "told 1", "start 2", "end 2"]);
    other.signal("SIGTERM");
    assert.equal(await other.exit(), 0);
    relay.mend();
    assert.equal(await fleet.server.output(await fleet.trigger({ handler: "echo" }, "back")), "back");
    assert.deepEqual(await fleet.server.outcomes(id), ["lost", "succeeded"]);
  },

  async "a function that ignores being cut off is gone before the next attempt"(fleet, relay) {
    const { gate } = await cutOff(fleet, relay, "ignore");
    assert.deepEqual(gate.story(), ["start 1", "told 1", "start 2", "end 2"]);
  },

  async "a function that blocks while it is cut off ends with its process"(fleet, relay) {
    const { id, program } = await cutOff(fleet, relay, "block");
    assert.notEqual(await program.exit(), 0);
    assert.ok(program.output.includes(id), program.output);
  },

  async "a checkpoint outlives its process"(fleet) {
    const first = await fleet.start();
    const id = await fleet.trigger({ handler: "crash", ...EXPIRING });
    assert.equal(await first.exit(), 9);
    await fleet.start();
    assert.equal(await fleet.server.output(id), "saved");
    assert.deepEqual(await fleet.server.outcomes(id), ["lost", "succeeded"]);
  },

  async "lost answers neither lose nor repeat anything"(fleet, relay) {
    const seen = new Set();
    const routes = new Set();
    relay.loses = ({ method, path, body }, answer) => {
      const route = method === "PUT" ? "register" : path.split("/").at(-1);
      const news = route === "poll" ? JSON.parse(answer).start?.[0]?.number : body;
      if (!news || seen.has(news)) return false;
      seen.add(news);
      routes.add(route);
      return true;
    };
    await fleet.start({ url: relay.url });
    const { id, gate } = await fleet.hold({ handler: "heed", retry: TWICE });
    const resumed = await fleet.trigger({ handler: "resume", retry: { attempts: 3, backoff: "10ms" } });
    assert.equal(await fleet.server.output(resumed), 3);
    assert.deepEqual(await fleet.server.outcomes(resumed), ["failed", "failed", "succeeded"]);
    gate.open();
    assert.deepEqual(await fleet.server.outcomes(id), ["succeeded"]);
    assert.deepEqual(gate.story(), ["start 1", "end 1"]);
    assert.equal(await fleet.server.log(id), "before\nafter\n");
    for (const route of ["register", "poll", "report"]) assert.ok(routes.has(route), route);
  },

  async "a worker goes on at its next address"(fleet, relay) {
    await fleet.start({ url: `${relay.url},${fleet.server.url}` });
    const { id, gate } = await fleet.hold({ handler: "heed" });
    relay.refuses = () => 503;
    relay.mend();
    gate.open();
    assert.equal(await fleet.server.output(id), "done");
    assert.equal(await fleet.server.log(id), "before\nafter\n");
  },

  async "a worker runs no more at once than its concurrency"(fleet) {
    await fleet.start({ concurrency: 2 });
    const job = await fleet.define({ handler: "heed", overlap: "allow" });
    const gate = new Gate();
    const ids = [];
    while (ids.length < 5) ids.push(await fleet.server.trigger(job, { payload: gate.path }));
    await gate.noted("start 1", 2);
    await gate.goesOn(1);
    assert.equal(gate.count("start 1"), 2);
    gate.open();
    for (const id of ids) assert.deepEqual(await fleet.server.outcomes(id), ["succeeded"]);
    assert.equal(gate.count("start 1"), 5);
  },

  async "a handler that the token does not allow is named, and the worker fails"(fleet) {
    await fleet.token(["echo", "large*"]);
    const program = await fleet.start();
    assert.notEqual(await program.exit(), 0);
    assert.match(program.output, /not-json/);
    assert.match(program.output, /token/);
  },

  async "a revoked token stops the functions, and the worker fails"(fleet) {
    const program = await fleet.start();
    const { id, gate } = await fleet.hold({ handler: "heed", lost_after: "1h" });
    await fleet.server.text("DELETE", `/tokens/${fleet.label}`);
    assert.notEqual(await program.exit(), 0);
    assert.match(program.output, /token/);
    assert.deepEqual(gate.story(), ["start 1", "told 1"]);
    assert.equal((await fleet.server.run(id)).attempts[0].error, "its worker's token was revoked");
  },

  async "a worker that the server has forgotten stops its functions, and registers anew"(fleet, relay) {
    await fleet.start({ url: relay.url });
    const { gate } = await fleet.hold({ handler: "heed", lost_after: "20s" });
    const headers = { authorization: `Bearer ${await fleet.token()}` };
    assert.ok((await fetch(fleet.server.url + relay.requests[0].path, { method: "DELETE", headers })).ok);
    // The attempt is lost already, so Rust drops the function without telling it. In any language it must be gone.
    const next = await fleet.hold({ handler: "heed" });
    const notes = gate.notes();
    await next.gate.goesOn(0.5);
    assert.deepEqual(gate.notes(), notes);
    next.gate.open();
    assert.equal(await fleet.server.output(next.id), "done");
  },

  async "an attempt that never reached a worker that leaves costs no try"(fleet, relay) {
    let isClaimed = false;
    relay.loses = ({ path }, answer) => {
      const hasStart = path.endsWith("/poll") && JSON.parse(answer).start?.length > 0;
      isClaimed ||= hasStart;
      return hasStart;
    };
    const program = await fleet.start({ url: relay.url });
    const id = await fleet.trigger({ handler: "describe" });
    await until("the claim", () => isClaimed);
    program.signal("SIGTERM");
    assert.equal(await program.exit(), 0);
    await fleet.start();
    assert.equal((await fleet.server.output(id)).id, id);
  },

  async "on TERM a worker finishes what it has, and takes nothing more"(fleet, relay) {
    const program = await fleet.start({ url: relay.url });
    const { id, gate } = await fleet.hold({ handler: "heed" });
    let isDraining = false;
    relay.loses = ({ method, body }) => {
      isDraining ||= method === "PUT" && JSON.parse(body).draining;
      return false;
    };
    program.signal("SIGTERM");
    await until("the drain", () => isDraining);
    const later = await fleet.trigger({ handler: "echo" });
    await gate.goesOn(0.5);
    gate.open();
    assert.equal(await program.exit(), 0);
    assert.equal((await fleet.server.run(id)).state, "succeeded");
    assert.deepEqual(gate.story(), ["start 1", "end 1"]);
    assert.deepEqual((await fleet.server.run(later)).attempts, []);
  },

  async "what outlasts the drain is told to stop, and is lost"(fleet) {
    const program = await fleet.start({ drain: 1 });
    const { id, gate } = await fleet.hold({ handler: "heed" });
    program.signal("SIGTERM");
    assert.equal(await program.exit(), 0);
    assert.deepEqual(gate.story(), ["start 1", "told 1"]);
    assert.deepEqual(await fleet.server.outcomes(id), ["lost"]);
  },
};

/**
 * Each of these also has a server of its own.
 * @type {Tests}
 */
export const restarts = {
  async "attempts go on through the server's restart, and their results wait for it"(fleet) {
    const { server } = fleet;
    await fleet.start();
    const short = await fleet.hold({ handler: "heed", retry: TWICE });
    const long = await fleet.hold({ handler: "heed", retry: TWICE });
    await server.kill();
    short.gate.open();
    await short.gate.noted("end 1");
    await long.gate.goesOn(0.5);
    await server.start();
    assert.equal(await server.output(short.id), "done");
    long.gate.open();
    for (const { id, gate } of [short, long]) {
      assert.deepEqual(await server.outcomes(id), ["succeeded"]);
      assert.deepEqual(gate.story(), ["start 1", "end 1"]);
      assert.equal(await server.log(id), "before\nafter\n");
    }
  },

  async "a worker that drains while its server is away delivers its result first"(fleet) {
    const program = await fleet.start();
    const { id, gate } = await fleet.hold({ handler: "heed" });
    await fleet.server.kill();
    program.signal("SIGTERM");
    await gate.goesOn(0.2);
    gate.open();
    await gate.noted("end 1");
    await fleet.server.start();
    assert.equal(await program.exit(), 0);
    assert.equal((await fleet.server.run(id)).state, "succeeded");
  },

  async "a worker waits for a server that is away at its start"(fleet, relay) {
    const id = await fleet.trigger({ handler: "echo" }, "late");
    await fleet.token();
    await fleet.server.kill();
    await fleet.start({ url: relay.url });
    await until("a second try", () => relay.requests.length > 1);
    await fleet.server.start();
    assert.equal(await fleet.server.output(id), "late");
  },
};
