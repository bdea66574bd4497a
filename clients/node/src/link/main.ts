// The link's thread starts here.

import { parentPort, workerData } from "node:worker_threads";

import { ApiError } from "../errors.js";
import type { LinkData, ToLink } from "../messages.js";
import { Servers } from "../servers.js";
import { tell } from "./program.js";
import { Session } from "./session.js";

async function work(data: LinkData): Promise<void> {
  const servers = new Servers(data.settings);
  let session = new Session(servers, data);
  parentPort?.on("message", (message: ToLink) => session.hear(message));
  while (await session.run()) session = new Session(servers, data);
}

work(workerData as LinkData).then(
  () => tell({ type: "done", failure: undefined }),
  (error: Error) => {
    if (!(error instanceof ApiError)) return tell({ type: "done", failure: error.message });
    const { status, detail, code, errors } = error;
    tell({ type: "done", failure: { status, detail, code, errors } });
  },
);
