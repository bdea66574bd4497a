import http from "node:http";
import https from "node:https";
import type { TLSSocket } from "node:tls";
import { urlToHttpOptions } from "node:url";

import { ApiError, type Problem, Unreachable, Untrusted } from "./errors.js";
import { decode } from "./json.js";
import type { Settings } from "./settings.js";

export interface Request {
  method: "GET" | "POST" | "PUT" | "DELETE";
  /** What follows `/api/v1`. */
  path: string;
  body?: string;
  idempotencyKey?: string;
  /** The seconds of silence after which the server counts as away. */
  timeout: number;
  /** Takes a new connection, since the server may be closing an idle one just now. */
  unrepeatable?: boolean;
  signal?: AbortSignal | undefined;
}

interface Server {
  url: string;
  prefix: string;
  transport: typeof http | typeof https;
  options: https.RequestOptions;
}

/** Connections to an installation's servers. They stay with one server until it fails. */
export class Servers {
  readonly #servers: Server[];
  readonly #authorization: string;
  #current = 0;

  constructor({ urls, token, ca }: Settings) {
    this.#authorization = `Bearer ${token}`;
    this.#servers = urls.map((url) => {
      const { protocol, hostname, port, path } = urlToHttpOptions(new URL(`${url}/api/v1`));
      const transport = protocol === "https:" ? https : http;
      // The server closes a connection that has been idle for 75 seconds.
      const agent = new transport.Agent({ keepAlive: true, timeout: 60_000, maxSockets: 64 });
      return { url, prefix: path ?? "", transport, options: { hostname, port, agent, ca, rejectUnauthorized: true } };
    });
  }

  get count(): number {
    return this.#servers.length;
  }

  /** Makes one try. After an `Unreachable`, or `passOver`, the next one goes to the next server. */
  async send<T>(request: Request, passOver?: (refusal: ApiError) => boolean): Promise<T> {
    const index = this.#current;
    const server = this.#servers[index]!;
    try {
      return read(server.url, ...(await this.#exchange(server, request))) as T;
    } catch (error) {
      request.signal?.throwIfAborted();
      const hasFailed = error instanceof ApiError ? passOver?.(error) : error instanceof Unreachable;
      if (hasFailed && this.#current === index) this.#current = (index + 1) % this.count;
      throw error;
    }
  }

  #exchange(server: Server, request: Request): Promise<[status: number, body: string]> {
    const { method, body, idempotencyKey, timeout, signal } = request;
    const headers: http.OutgoingHttpHeaders = { authorization: this.#authorization };
    if (body !== undefined) headers["content-type"] = "application/json";
    if (idempotencyKey !== undefined) headers["idempotency-key"] = idempotencyKey;
    const options = { ...server.options, method, path: server.prefix + request.path, headers, signal };
    if (request.unrepeatable) options.agent = false;

    return new Promise((resolve, reject) => {
      let sent = !request.unrepeatable;
      const fail = (cause: Error): void => {
        const why = (cause instanceof AggregateError ? (cause.errors[0] as Error) : cause).message;
        if ((outgoing.socket as TLSSocket | null)?.authorizationError) {
          reject(new Untrusted(`the certificate of ${server.url} is not trusted: ${why}`, false, { cause }));
        } else {
          reject(new Unreachable(`no answer from ${server.url}: ${why}`, sent, { cause }));
        }
      };
      const outgoing = server.transport.request({ ...options, timeout: Math.ceil(timeout * 1000) }, (answer) => {
        const chunks: Buffer[] = [];
        answer.on("data", (chunk: Buffer) => chunks.push(chunk));
        answer.on("end", () => resolve([answer.statusCode ?? 0, Buffer.concat(chunks).toString()]));
        answer.on("error", fail);
      });
      if (!sent) {
        const connected = server.transport === https ? "secureConnect" : "connect";
        outgoing.once("socket", (socket) => socket.once(connected, () => (sent = true)));
      }
      outgoing.on("timeout", () => outgoing.destroy(new Error(`silent for ${timeout.toFixed(1)} s`)));
      outgoing.on("error", fail);
      outgoing.end(body);
    });
  }
}

function read(url: string, status: number, text: string): unknown {
  if (status === 204) return undefined;
  if (status >= 300 && status < 400) {
    throw new ApiError({ status, detail: `${url} answers with a redirect, which is not followed` });
  }
  let body: unknown;
  try {
    body = decode(text);
  } catch (cause) {
    if (status < 300) throw new Unreachable(`the answer from ${url} is not JSON`, true, { cause });
  }
  if (status < 300) return body;
  // A proxy's refusal is no problem document.
  const { detail = `${url} answers with status ${status}`, code, errors } = (body ?? {}) as Partial<Problem>;
  const refusal = new ApiError({ status, detail, code, errors });
  if (status >= 500 || status === 408 || status === 429) {
    throw new Unreachable(`${url} is unavailable: ${detail}`, true, { cause: refusal });
  }
  throw refusal;
}
