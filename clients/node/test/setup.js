import { after, before } from "node:test";

import { Client, Worker } from "tocsin";

import { Relay } from "../../conformance/harness/relay.js";
import { Server } from "../../conformance/harness/server.js";

/**
 * @import { TestContext } from "node:test"
 * @import { Handler, WorkerOptions } from "tocsin"
 */

/** Gives a server that runs while the tests of the enclosing `describe` do. */
export function serve() {
  const server = new Server();
  before(() => server.start());
  after(() => server.kill());
  return server;
}

/** @param {Server} server */
export function clientOf({ url, token }) {
  return new Client({ url, token });
}

/**
 * @param {TestContext} context
 * @param {Server} server
 */
export async function relayTo(context, server) {
  const relay = await new Relay(server.url).start();
  context.after(() => relay.close());
  return relay;
}

/**
 * Defines a job, and runs a worker with its handler in this process until the test ends.
 * @param {TestContext} context
 * @param {Server} server
 * @param {Handler<any, any>} handler
 * @param {WorkerOptions & { job?: object }} options
 */
export async function work(context, server, handler, { job: definition, ...options } = {}) {
  const job = server.name();
  const client = clientOf(server);
  await client.define(job, { handler: job, ...definition });
  const token = await server.workerToken(job, [job]);
  const worker = new Worker({ url: server.url, token, handleSignals: false, onWarning() {}, ...options });
  const running = worker.handler(job, handler).run();
  context.after(() => {
    worker.stop();
    return running;
  });
  const call = async (/** @type {unknown} */ payload = null) => client.wait((await client.trigger(job, { payload })).id);
  return { job, client, worker, running, call };
}
