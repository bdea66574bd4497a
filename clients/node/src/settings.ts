import { readFileSync } from "node:fs";

import { TocsinError } from "./errors.js";

/** How to reach the server. */
export interface ConnectionOptions {
  /** Its address, or those of several servers. Default: `TOCSIN_URL`, or `http://127.0.0.1:7420`. */
  url?: string | readonly string[] | undefined;
  /** Default: `TOCSIN_TOKEN`. */
  token?: string | undefined;
  /** A PEM file of the only authorities to trust. Default: `TOCSIN_CA_FILE`, or Node's own. */
  caFile?: string | undefined;
  /** Allows plain HTTP beyond loopback, where others may read the token and forge answers. */
  allowHttp?: boolean | undefined;
}

/** Those options, checked and complete. */
export interface Settings {
  urls: string[];
  token: string;
  ca: string | undefined;
}

let hiddenToken: string | undefined;

/** Takes the token out of the environment that child processes inherit. This package still finds it. */
export function hideToken(): void {
  hiddenToken = process.env.TOCSIN_TOKEN ?? hiddenToken;
  delete process.env.TOCSIN_TOKEN;
}

export function resolve(options: ConnectionOptions): Settings {
  const url = options.url ?? (process.env.TOCSIN_URL || "http://127.0.0.1:7420");
  const urls = (typeof url === "string" ? url.split(",") : url).map((text) => address(text, options));
  if (urls.length === 0) throw new TocsinError("the list of addresses is empty");

  const token = (options.token ?? process.env.TOCSIN_TOKEN ?? hiddenToken)?.trim();
  if (!token) throw new TocsinError("there is no token: set TOCSIN_TOKEN, or pass `token`");
  if (!/^[ -~]+$/.test(token)) throw new TocsinError("the token has a character that no token has");

  const caFile = options.caFile ?? process.env.TOCSIN_CA_FILE;
  return { urls, token, ca: caFile ? authorities(caFile) : undefined };
}

function address(text: string, { allowHttp }: ConnectionOptions): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.username || url?.password) throw new TocsinError("an address cannot hold a user or a password");
  if (!url || !["http:", "https:"].includes(url.protocol) || url.search || url.hash) {
    throw new TocsinError(`"${text}" is not an address such as https://tocsin.example.org`);
  }
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname);
  if (url.protocol === "http:" && !isLoopback && !allowHttp) {
    throw new TocsinError(`${url.origin} is plain HTTP beyond this machine: use https://, or pass \`allowHttp\``);
  }
  return url.origin + url.pathname.replace(/\/+$/, "");
}

function authorities(file: string): string {
  let text;
  try {
    text = readFileSync(file, "utf8");
  } catch (cause) {
    throw new TocsinError(`cannot read the authorities in ${file}: ${String(cause)}`, { cause });
  }
  if (!text.includes("CERTIFICATE-----")) throw new TocsinError(`${file} holds no PEM certificate`);
  return text;
}
