/** The work: `countdown` counts down, then greets. Put your own kind here. */

import { setTimeout as sleep } from "node:timers/promises";
import { Effect } from "../../src/generated/surefoot/v1/executor_pb.js";
import type { Json } from "../../src/index.js";
import { type Attempt, Failure } from "./attempts.js";

export const kind = {
  name: "countdown",
  configSchemaJson: JSON.stringify({
    type: "object",
    properties: { name: { type: "string" }, seconds: { type: "integer", minimum: 0 } },
    required: ["name"],
    additionalProperties: false,
  }),
  declarations: { idempotent: true, risk: "none" },
};

export async function run(config: Json, attempt: Attempt): Promise<Json> {
  attempt.effect = Effect.NONE; // Stopping a countdown leaves nothing half done.
  const { name, seconds = 0 } = Object(config);
  if (typeof name !== "string" || !Number.isInteger(seconds) || seconds < 0) {
    throw new Failure("invalid_config", "`name` must be text, and `seconds` a whole number");
  }
  if (!name.trim()) throw new Failure("countdown_failed", "there is nobody to greet");
  for (let left = seconds; left > 0; left--) {
    attempt.log(`${left}...`);
    await sleep(1000, undefined, { signal: attempt.signal });
  }
  return { greeting: `Hello, ${name}!` };
}
