/** The way to a server, and when to send a call again. A change has a request id, so all can be. */

import { isIPv4 } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type CallOptions,
  type Client,
  Code,
  ConnectError,
  createClient,
} from "@connectrpc/connect";
import { createGrpcTransport, Http2SessionManager } from "@connectrpc/connect-node";
import { refusal, SurefootError } from "./errors.js";
import { Orchestrator } from "./generated/surefoot/v1/orchestrator_pb.js";

export interface ConnectOptions {
  /** HOST:PORT, or several nodes of a cluster. Default: SUREFOOT_SERVER, or 127.0.0.1:7700. */
  address?: string | readonly string[];
  /** Default: SUREFOOT_TOKEN. */
  token?: string;
  /** PEM contents. `{}` trusts the public CAs; `cert` and `key` are for mutual TLS. */
  tls?: { ca?: string | Buffer; cert?: string | Buffer; key?: string | Buffer };
  /** Allows plain text beyond loopback. */
  insecure?: boolean;
  /** How long to keep trying a server that has never answered. Default 5 s. */
  connectTimeoutMs?: number;
  /** How long to keep trying one that has. Default 120 s. */
  restartTimeoutMs?: number;
}

type Send<T> = (api: Client<typeof Orchestrator>, options: CallOptions) => T;

export class Connection {
  readonly #nodes: ReturnType<typeof open>[];
  /** Which of them calls go to. A failure moves it on. */
  #current = 0;
  readonly #address: string;
  readonly #headers: Record<string, string>;
  readonly #patience: { connect: number; restart: number };
  #reached = false;
  #closed = false;

  constructor(options: ConnectOptions) {
    const given = options.address ?? (process.env.SUREFOOT_SERVER || "127.0.0.1:7700");
    const addresses = (typeof given === "string" ? given : given.join()).split(",");
    const token = (options.token ?? process.env.SUREFOOT_TOKEN ?? "").trim();
    this.#nodes = addresses.map((address) => open(address.trim(), options));
    if (!/^[ -~]*$/.test(token)) throw new TypeError("the token must be printable ASCII");
    this.#address = addresses.join(", ");
    // The holder of a signed link has no token.
    this.#headers = token ? { authorization: `Bearer ${token}` } : {};
    this.#patience = {
      connect: options.connectTimeoutMs ?? 5_000,
      restart: options.restartTimeoutMs ?? 120_000,
    };
  }

  get #api(): Client<typeof Orchestrator> {
    return this.#nodes[this.#current]!.api;
  }

  async call<T>(send: Send<Promise<T>>, signal?: AbortSignal): Promise<T> {
    const pauseAfter = this.#retries(signal);
    for (;;) {
      try {
        const answer = await send(this.#api, { headers: this.#headers, signal });
        this.#reached = true;
        return answer;
      } catch (error) {
        await pauseAfter(error);
      }
    }
  }

  /** `send` is called again after an outage, and has to go on from where it was. */
  async *stream<T>(send: Send<AsyncIterable<T>>, signal?: AbortSignal): AsyncGenerator<T> {
    const left = new AbortController(); // Leaving the loop does not end the call by itself.
    const either = AbortSignal.any(signal ? [signal, left.signal] : [left.signal]);
    let pauseAfter = this.#retries(signal);
    try {
      for (;;) {
        try {
          for await (const message of send(this.#api, { headers: this.#headers, signal: either })) {
            this.#reached = true;
            pauseAfter = this.#retries(signal);
            yield message;
          }
          return;
        } catch (error) {
          await pauseAfter(error);
        }
      }
    } finally {
      left.abort();
    }
  }

  close(): void {
    this.#closed = true;
    for (const { sessions } of this.#nodes) sessions.abort();
  }

  /** For one call: a function that waits until it is time to send again, or throws. */
  #retries(signal?: AbortSignal): (error: unknown) => Promise<void> {
    let outage: { since: number; pause: number } | undefined;
    let [sentAt, sentTo] = [performance.now(), this.#current];
    this.#checkOpen();
    return async (thrown) => {
      signal?.throwIfAborted();
      const error = ConnectError.from(thrown);
      if (error.rawMessage.startsWith("serialize binary")) {
        // Nothing was sent, so it has no status, and would pass for a broken connection.
        throw new SurefootError("invalid_request", error.rawMessage);
      }
      if (!isAway(error)) throw refusal(error);
      const now = performance.now();
      if (!neverConnected(error) && now - sentAt > 1000) {
        // The server held the call for a while, so it was there, and this outage is a new one.
        [this.#reached, outage] = [true, undefined];
      }
      outage ??= { since: now, pause: 25 };
      if (now - outage.since >= this.#patience[this.#reached ? "restart" : "connect"]) {
        const message = `cannot reach Surefoot at ${this.#address}: ${error.rawMessage}`;
        throw new SurefootError("unavailable", message);
      }
      // Unless another call has moved it on already.
      if (this.#current === sentTo) this.#current = (sentTo + 1) % this.#nodes.length;
      outage.pause = Math.min(outage.pause * 2, 1000);
      await sleep(outage.pause + Math.random() * 50);
      this.#checkOpen();
      [sentAt, sentTo] = [performance.now(), this.#current];
    };
  }

  #checkOpen(): void {
    if (this.#closed) throw new SurefootError("unavailable", "the client is closed");
  }
}

function open(address: string, options: ConnectOptions) {
  if (!/^([\w.-]+|\[[\da-fA-F:.]+\]):\d+$/.test(address)) {
    throw new TypeError(`'${address}' is not HOST:PORT`);
  }
  const url = new URL(`${options.tls ? "https" : "http"}://${address}`);
  if (!(options.tls || options.insecure || isLoopback(url.hostname))) {
    throw new TypeError(
      `refusing to send the token to ${address} without TLS: give \`tls\`, or \`insecure\``,
    );
  }
  const sessions = new Http2SessionManager(
    url,
    { pingIntervalMs: 5_000, pingTimeoutMs: 5_000 }, // Or a frozen server is never noticed.
    { ...options.tls, maxSessionMemory: 512 }, // In MB. Node's default is below one value's limit.
  );
  const transport = createGrpcTransport({ baseUrl: url.href, sessionManager: sessions });
  return { sessions, api: createClient(Orchestrator, transport) };
}

/** A broken connection comes under many codes, but never with a status from the server. */
function isAway({ code, metadata }: ConnectError): boolean {
  return code === Code.Unavailable || code === Code.Canceled || !metadata.has("grpc-status");
}

function neverConnected(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  const { syscall } = error as NodeJS.ErrnoException;
  const failed = syscall === "connect" || syscall === "getaddrinfo";
  return failed || error instanceof AggregateError || neverConnected(error.cause);
}

function isLoopback(host: string): boolean {
  return host === "localhost" || host === "[::1]" || (isIPv4(host) && host.startsWith("127."));
}
