/** Serves `surefoot.v1.Executor`: `node dist/examples/executor/main.js --listen HOST:PORT`. */

import { createHash, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createSecureServer, createServer } from "node:http2";
import type { AddressInfo } from "node:net";
import { parseArgs } from "node:util";
import { durationFromMs } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError, type ConnectRouter, type Interceptor } from "@connectrpc/connect";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import {
  Health,
  HealthCheckResponse_ServingStatus as Status,
} from "../../src/generated/health_pb.js";
import { Executor } from "../../src/generated/surefoot/v1/executor_pb.js";
import { Attempts } from "./attempts.js";
import * as countdown from "./countdown.js";

const CAPACITY = 64;

const { values: options } = parseArgs({
  options: {
    listen: { type: "string", default: "127.0.0.1:0" },
    "tls-cert": { type: "string" },
    "tls-key": { type: "string" },
    "tls-ca": { type: "string" },
    insecure: { type: "boolean" },
  },
});
const [cert, key, ca] = [options["tls-cert"], options["tls-key"], options["tls-ca"]].map((file) =>
  file ? readFileSync(file) : undefined,
);
const token = process.env.SUREFOOT_EXECUTOR_TOKEN?.trim() || refuse("set SUREFOOT_EXECUTOR_TOKEN");
const [, host = "", port] =
  /^(.+):(\d+)$/.exec(options.listen) ?? refuse("write --listen HOST:PORT");
if ((cert || key || ca) && !(cert && key)) refuse("TLS needs both --tls-cert and --tls-key");
if (!(cert || options.insecure || /^(127(\.\d+){3}|localhost|\[::1\])$/.test(host))) {
  refuse(`refusing to listen on ${options.listen} without TLS, or --insecure`);
}

const attempts = new Attempts(new Map([[countdown.kind.name, countdown.run]]), CAPACITY);
const { instanceId } = attempts;

const admit: Interceptor = (next) => (request) => {
  const digest = (text: string) => createHash("sha256").update(text).digest();
  const given = request.header.get("authorization") ?? "";
  if (!timingSafeEqual(digest(given), digest(`Bearer ${token}`))) {
    throw new ConnectError("the token is missing or wrong", Code.Unauthenticated);
  }
  return next(request);
};

function routes(router: ConnectRouter): void {
  router.service(Health, {
    check: () => ({ status: attempts.draining ? Status.NOT_SERVING : Status.SERVING }),
  });
  router.service(
    Executor,
    {
      describe: () => ({
        instanceId,
        capacity: CAPACITY,
        kinds: [countdown.kind],
        shareable: true,
      }),
      heartbeat({ orchestratorId, recordedAttemptIds, moreMayCome }) {
        const caller = attempts.heardFrom(orchestratorId);
        caller.moreMayCome = moreMayCome;
        for (const id of recordedAttemptIds) void attempts.forget(id);
        const uptime = durationFromMs(Math.floor(performance.now()));
        const usedByOthers = attempts.usedByOthers(caller);
        return { instanceId, uptime, draining: attempts.draining, usedByOthers };
      },
      execute(request) {
        if (!request.attemptId) throw new ConnectError("attempt_id is empty", Code.InvalidArgument);
        return attempts.execute(request);
      },
      cancel({ attemptId }) {
        attempts.heardFrom("");
        attempts.cancel(attemptId);
        return {};
      },
    },
    { interceptors: [admit] },
  );
}

function refuse(message: string): never {
  console.error(`error: ${message}`);
  process.exit(2);
}

const handler = connectNodeAdapter({
  routes,
  connect: false,
  grpcWeb: false,
  readMaxBytes: 2 ** 27,
});
const memory = { maxSessionMemory: 512 }; // In MB. Node's default is below one message's limit.
const server = cert
  ? createSecureServer({ ...memory, cert, key, ca, requestCert: Boolean(ca) }, handler)
  : createServer(memory, handler);
await once(server.listen(Number(port), host.replace(/[[\]]/g, "")), "listening");
for (const signal of ["SIGTERM", "SIGINT"]) {
  process.once(signal, () => attempts.drain().then(() => process.exit(0)));
}
console.log(`listening on ${host}:${(server.address() as AddressInfo).port}`);
