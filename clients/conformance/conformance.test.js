// Runs every test in every language.

import { after, describe, it } from "node:test";

import { calls } from "./calls.js";
import { Fleet, LANGUAGES } from "./harness/fleet.js";
import { Relay } from "./harness/relay.js";
import { Server } from "./harness/server.js";
import { lives, restarts } from "./lives.js";

/** @import { TestContext } from "node:test" */

/**
 * Runs a test that starts programs, and shows what they wrote if it fails.
 * @param {TestContext} context
 * @param {Fleet} fleet
 * @param {(fleet: Fleet, relay: Relay) => Promise<void>} test
 */
async function alone(context, fleet, test) {
  const relay = await new Relay(fleet.server.url).start();
  try {
    await test(fleet, relay);
  } catch (error) {
    context.diagnostic(await fleet.close());
    throw error;
  } finally {
    await fleet.close();
    relay.close();
  }
}

for (const language of LANGUAGES) {
  // The tests mostly wait, so several go at once.
  describe(language, { concurrency: 6 }, () => {
    /** @type {Promise<Server> | undefined} */
    let server;
    /** @type {Promise<Fleet> | undefined} */
    let fleet;
    const sharedServer = () => (server ??= new Server().start());
    const sharedFleet = () =>
      (fleet ??= sharedServer().then(async (started) => {
        const made = new Fleet(started, language);
        await made.start();
        return made;
      }));
    after(async () => {
      await (await server)?.kill();
      await (await fleet)?.close();
    });

    for (const [name, test] of Object.entries(lives)) {
      it(`${language}: ${name}`, async (context) => alone(context, new Fleet(await sharedServer(), language), test));
    }
    for (const [name, test] of Object.entries(restarts)) {
      it(`${language}: ${name}`, async (context) => {
        const own = await new Server().start();
        await alone(context, new Fleet(own, language), test).finally(() => own.kill());
      });
    }
    for (const [name, test] of Object.entries(calls)) {
      it(`${language}: ${name}`, async () => test(await sharedFleet()));
    }
  });
}
