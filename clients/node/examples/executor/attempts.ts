/** The executor's side of the contract: each attempt runs at most once, and its outcome is kept. */

import { randomUUID } from "node:crypto";
import type { MessageInitShape } from "@bufbuild/protobuf";
import { durationMs, timestampNow } from "@bufbuild/protobuf/wkt";
import * as pb from "../../src/generated/surefoot/v1/executor_pb.js";
import { type Json, parseJson, toJson } from "../../src/index.js";

export interface Attempt {
  inputs: Json;
  /** The same for every attempt at this step of this run: an idempotency key. */
  stepKey: string;
  /** What a failure or a stop reports, were it to come now. Move it along with the work. */
  effect: pb.Effect;
  /** Aborted at a timeout, a cancellation or the end of the lease. */
  signal: AbortSignal;
  log(text: string): void;
}

export class Failure extends Error {
  constructor(
    readonly code: string,
    message: string,
    readonly retryable = false,
  ) {
    super(message);
  }
}

type Work = (config: Json, attempt: Attempt) => Promise<Json>;
type Response = MessageInitShape<typeof pb.ExecuteResponseSchema>;
type Held = { response: Promise<Response>; stop: AbortController; startBefore: number };
type Orchestrator = { lastHeard: number; moreMayCome: boolean };

const LOOK_EVERY_MS = 100;
const REMEMBERED_IDS = 100_000;

/** Times are milliseconds since the process started, as `performance.now` gives them. */
export class Attempts {
  readonly instanceId = randomUUID();
  draining = false;
  readonly #orchestrators = new Map<string, Orchestrator>();
  // The owner of each attempt that is running: whoever sent it last.
  readonly #running = new Map<string, Orchestrator>();
  readonly #held = new Map<string, Held>();
  // The attempts that must not run, oldest first.
  readonly #declined = new Map<string, { reason: pb.Declined; startBefore: number }>();
  // The latest `start_before` of an id that was dropped from there. Any up to it may have run.
  #droppedUpTo = -Infinity;

  constructor(
    private readonly kinds: ReadonlyMap<string, Work>,
    private readonly capacity: number,
  ) {}

  /** Renews the lease of this orchestrator's attempts, and of no others. */
  heardFrom(orchestratorId: string): Orchestrator {
    const sender = this.#orchestrators.get(orchestratorId) ?? { lastHeard: 0, moreMayCome: false };
    this.#orchestrators.set(orchestratorId, sender);
    sender.lastHeard = performance.now();
    return sender;
  }

  usedByOthers(caller: Orchestrator): number {
    return [...this.#running.values()].filter((owner) => owner !== caller).length;
  }

  async execute(request: pb.ExecuteRequest): Promise<Response> {
    const id = request.attemptId;
    if (request.instanceId !== this.instanceId) return declined(pb.Declined.OTHER_INSTANCE);
    const sender = this.heardFrom(request.orchestratorId);
    if (this.#running.has(id)) this.#running.set(id, sender);
    const held = this.#held.get(id);
    if (held) return held.response;

    const startBefore = request.startBefore ? durationMs(request.startBefore) : Infinity;
    if (startBefore <= this.#droppedUpTo) return declined(pb.Declined.FORGOTTEN);
    const known = this.#declined.get(id);
    if (known || this.draining || startBefore < performance.now()) {
      const reason = known?.reason ?? pb.Declined.NOT_STARTED;
      this.#remember(id, reason, startBefore);
      return declined(reason);
    }
    if (
      request.orchestratorId &&
      this.#running.size >= this.capacity &&
      this.usedByOthers(sender)
    ) {
      this.#remember(id, pb.Declined.NOT_STARTED, startBefore);
      return declined(pb.Declined.FULL);
    }
    this.#running.set(id, sender);
    const stop = new AbortController();
    const response = this.#run(request, stop); // Not tied to the call, which may break.
    this.#held.set(id, { response, stop, startBefore });
    return response;
  }

  cancel(id: string): void {
    const held = this.#held.get(id);
    if (held) held.stop.abort(new Failure("cancelled", "the attempt was cancelled"));
    else if (!this.#declined.has(id)) this.#remember(id, pb.Declined.NOT_STARTED);
  }

  /** The orchestrator has the outcome on disk. */
  async forget(id: string): Promise<void> {
    const held = this.#held.get(id);
    if (!held) return this.cancel(id);
    await held.response;
    this.#remember(id, pb.Declined.FORGOTTEN, held.startBefore);
    this.#held.delete(id);
  }

  /** Declines new attempts, and returns once stopping would lose nothing, or nobody is asking. */
  async drain(): Promise<void> {
    this.draining = true;
    await Promise.all([...this.#held.values()].map((held) => held.response));
    const giveUpAt = performance.now() + 15_000;
    // An attempt that is still on its way is better declined than lost.
    const moreMayCome = () => [...this.#orchestrators.values()].some((one) => one.moreMayCome);
    while ((this.#held.size || moreMayCome()) && performance.now() < giveUpAt) {
      await new Promise((resolve) => setTimeout(resolve, LOOK_EVERY_MS));
    }
  }

  async #run(request: pb.ExecuteRequest, stop: AbortController): Promise<Response> {
    const log: MessageInitShape<typeof pb.LogLineSchema>[] = [];
    const attempt: Attempt = {
      inputs: null,
      stepKey: request.stepKey,
      effect: pb.Effect.NONE,
      signal: stop.signal,
      log: (text) =>
        log.push({ number: log.length + 1, time: timestampNow(), level: "info", text }),
    };
    const timer = this.#stopWhenDue(request, stop);
    try {
      const work = this.kinds.get(request.kind);
      if (!work) throw new Failure("invalid_config", `'${request.kind}' is not served here`);
      const config = parseJson(request.configJson || "{}");
      attempt.inputs = parseJson(request.inputsJson || "{}");
      attempt.effect = pb.Effect.UNKNOWN;
      return { outcome: { case: "success", value: success(await work(config, attempt)) }, log };
    } catch (error) {
      const cause = error instanceof Failure ? error : (stop.signal.reason as Failure | undefined);
      const { code, message, retryable } = cause ?? new Failure("executor_error", String(error));
      const value = { code, message, retryable, effect: attempt.effect };
      return { outcome: { case: "failure", value }, log };
    } finally {
      clearInterval(timer);
      this.#running.delete(request.attemptId);
    }
  }

  /** It looks again and again, since the lease moves and a timer cannot wait above 24 days. */
  #stopWhenDue(request: pb.ExecuteRequest, stop: AbortController): NodeJS.Timeout {
    const { attemptId, timeAllowed, lease } = request;
    const deadline = timeAllowed ? performance.now() + durationMs(timeAllowed) : Infinity;
    return setInterval(() => {
      const lastHeard = this.#running.get(attemptId)?.lastHeard ?? 0;
      if (performance.now() >= deadline) {
        stop.abort(new Failure("timeout", "the time allowed ran out", true));
      } else if (performance.now() - lastHeard >= (lease ? durationMs(lease) : 60_000)) {
        stop.abort(new Failure("lease_expired", "the orchestrator has been silent", true));
      }
    }, LOOK_EVERY_MS);
  }

  #remember(id: string, reason: pb.Declined, startBefore = Infinity): void {
    this.#declined.set(id, { reason, startBefore });
    for (const [oldId, old] of this.#declined) {
      if (this.#declined.size <= REMEMBERED_IDS) break;
      if (old.startBefore >= performance.now()) continue;
      this.#droppedUpTo = Math.max(this.#droppedUpTo, old.startBefore);
      this.#declined.delete(oldId);
    }
  }
}

function declined(reason: pb.Declined): Response {
  return { outcome: { case: "declined", value: reason } };
}

/** The work is done even if its output cannot be sent, so that is no failure to retry. */
function success(output: Json): MessageInitShape<typeof pb.SuccessSchema> {
  try {
    return { outputJson: toJson(output) };
  } catch (error) {
    return { unusableOutput: { code: "invalid_output", message: String(error) } };
  }
}
