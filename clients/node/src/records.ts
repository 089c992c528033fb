/** What the client returns: the messages of proto/surefoot/v1/ as plain objects. */

import { isMessage } from "@bufbuild/protobuf";
import { type Timestamp, TimestampSchema, timestampDate } from "@bufbuild/protobuf/wkt";
import type * as flows from "./generated/surefoot/v1/flow_pb.js";
import type * as api from "./generated/surefoot/v1/orchestrator_pb.js";
import type * as runs from "./generated/surefoot/v1/run_pb.js";
import { type Json, parseJson, parseJsonInto } from "./json.js";

/** JSON from the server, in which a list above 8 MiB is a `LargeList`. */
export type Value =
  null | boolean | number | bigint | string | LargeList | Value[] | { [key: string]: Value };

/** A list that stays on the server. Read it with `for await`, while the client is open. */
export class LargeList implements AsyncIterable<Value> {
  readonly #read: ReadLarge;

  constructor(
    readonly id: string,
    readonly length: number,
    read: ReadLarge,
  ) {
    this.#read = read;
  }

  [Symbol.asyncIterator](): AsyncIterator<Value> {
    return this.#read(this.id);
  }
}

type ReadLarge = (id: string) => AsyncGenerator<Value>;

/** `outputJson` becomes `output`, parsed; a time becomes a Date, and a count a number. */
export type Plain<T> = T extends Timestamp
  ? Date
  : T extends bigint
    ? number
    : T extends (infer Item)[]
      ? Plain<Item>[]
      : T extends { $typeName: string }
        ? { [K in keyof T as Name<K>]: K extends `${string}Json` ? Value | undefined : Plain<T[K]> }
        : T;

type Name<K> = K extends `$${string}` | "largeResults"
  ? never
  : K extends `${infer Bare}Json`
    ? Bare
    : K;

export type Run = Plain<runs.Run>;
export type Approval = Plain<runs.Approval>;
export type Step = Plain<runs.Step>;
export type Iteration = Plain<runs.Iteration>;
export type LogEntry = Plain<runs.LogEntry>;
export type Update = Plain<api.WatchRunResponse>;
export type Flow = Plain<flows.Flow>;
export type Problem = Plain<flows.Problem>;
export type PublishedFlow = Flow & Omit<Plain<api.PublishFlowResponse>, "flow">;
export type BackfilledRun = Plain<api.BackfilledRun>;
export type ResumePlan = Plain<api.ResumePlan>;
export type Batch = Plain<api.Batch>;
export type BatchRun = Plain<api.BatchRun>;
export type TokenInfo = Plain<api.TokenInfo>;
export type AuditEntry = Plain<api.AuditEntry>;
export type NodeInfo = Plain<api.NodeInfo>;
export type ExecutorInfo = Plain<api.ExecutorInfo>;

export function plain<T>(value: T, read: ReadLarge): Plain<T>;
export function plain(value: unknown, read: ReadLarge): unknown {
  if (typeof value === "bigint") return Number(value);
  if (Array.isArray(value)) return value.map((item) => plain(item, read));
  if (!isMessage(value)) return value;
  if (isMessage(value, TimestampSchema)) return timestampDate(value);

  const { $typeName, $unknown, largeResults, ...fields } = value as Record<string, unknown>;
  const record: Record<string, unknown> = {};
  for (const [name, field] of Object.entries(fields)) {
    const large = name === "outputJson" ? (largeResults as string[]) : [];
    if (!name.endsWith("Json")) record[name] = plain(field, read);
    else if (field) parseJsonInto(record, name.slice(0, -4), field as string, opener(large, read));
    else record[name.slice(0, -4)] = undefined;
  }
  return record;
}

export function parseValue(text: string, large: string[], read: ReadLarge): Value {
  return parseJson(text, opener(large, read)) as Value;
}

/** Only the ids in `large` are large lists. Users' own data may look like one too. */
function opener(large: string[], read: ReadLarge): ((value: Json) => unknown) | undefined {
  if (!large?.length) return undefined;
  return (value) => {
    const { $large: id, length } = Object(value);
    return large.includes(id) ? new LargeList(id, length, read) : value;
  };
}
