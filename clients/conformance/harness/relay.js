// Stands between a client and the server, and loses what a test tells it to.

import { once } from "node:events";
import { createServer, request } from "node:http";
import { text } from "node:stream/consumers";

/**
 * @import { IncomingMessage, ServerResponse } from "node:http"
 * @import { AddressInfo } from "node:net"
 * @typedef {{ method: string, path: string, body: string }} Request
 */

export class Relay {
  url = "";
  /** While it is cut, nothing passes in either direction, and no connection is closed. */
  isCut = false;
  /** @type {(request: Request, answer: string) => boolean} Whether to break the connection in place of this answer. */
  loses = () => false;
  /** @type {(request: Request) => number | undefined} A status to answer with, as a proxy might. */
  refuses = () => undefined;
  /** @type {Request[]} */
  requests = [];
  connections = 0;
  #target;
  #server = createServer((incoming, outgoing) => this.#pass(incoming, outgoing).catch(() => outgoing.destroy()));

  /** @param {string} target */
  constructor(target) {
    this.#target = target;
    this.#server.on("connection", () => (this.connections += 1));
  }

  async start() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${/** @type {AddressInfo} */ (this.#server.address()).port}`;
    return this;
  }

  close() {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  /** Ends a cut. What was under way is lost. */
  mend() {
    this.isCut = false;
    this.#server.closeAllConnections();
  }

  /**
   * @param {IncomingMessage} incoming
   * @param {ServerResponse} outgoing
   */
  async #pass(incoming, outgoing) {
    const { method = "", url: path = "", headers } = incoming;
    const seen = { method, path, body: await text(incoming) };
    if (this.isCut) return;
    this.requests.push(seen);
    const status = this.refuses(seen);
    if (status) {
      outgoing.writeHead(status, { location: this.#target + path }).end("<h1>No</h1>");
      return;
    }
    const onward = request(this.#target + path, { method, headers, agent: false });
    onward.on("error", () => {});
    outgoing.on("close", () => onward.destroy());
    const [answer] = /** @type {[IncomingMessage]} */ (await once(onward.end(seen.body), "response"));
    const body = await text(answer);
    if (this.isCut) return;
    if (this.loses(seen, body)) outgoing.destroy();
    else outgoing.writeHead(answer.statusCode ?? 502, { "content-type": answer.headers["content-type"] ?? "" }).end(body);
  }
}
