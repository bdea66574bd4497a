// The link's thread starts here.

import { parentPort, workerData } from "node:worker_threads";

import { Backlog } from "../backlog.js";
import { ApiError } from "../errors.js";
import type { LinkData, ToLink } from "../messages.js";
import { Servers } from "../servers.js";
import { tell } from "./program.js";
import { Session } from "./session.js";

async function work(data: LinkData): Promise<void> {
  const servers = new Servers(data.settings);
  const backlog = new Backlog(data.backlog);
  let session = new Session(servers, data);
  parentPort?.on("message", (message: ToLink) => {
    backlog.remove(message);
    session.hear(message);
  });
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
