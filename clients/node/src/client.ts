/** A method for each call of the `Orchestrator` service. docs/clients.md is the manual. */

import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { timestampFromDate } from "@bufbuild/protobuf/wkt";
import type { CallOptions, Client as Rpc } from "@connectrpc/connect";
import { Connection, type ConnectOptions } from "./connection.js";
import { newPrivateFile } from "./files.js";
import type { Orchestrator } from "./generated/surefoot/v1/orchestrator_pb.js";
import type * as runs from "./generated/surefoot/v1/run_pb.js";
import { type Json, toJson } from "./json.js";
import type {
  AuditEntry,
  Approval,
  BackfilledRun,
  Batch,
  BatchRun,
  ResumePlan,
  PublishedFlow,
  ExecutorInfo,
  NodeInfo,
  Flow,
  Iteration,
  LogEntry,
  Run,
  Step,
  TokenInfo,
  Update,
  Value,
} from "./records.js";
import { type Plain, parseValue, plain } from "./records.js";

type Api = Rpc<typeof Orchestrator>;
type Fields = { readonly [name: string]: Json | undefined };

export interface Abortable {
  /** Gives up on the call. A run goes on. */
  signal?: AbortSignal;
}

export interface Change extends Abortable {
  /** Sent again with the same id, a change is made once. Default: a new one. */
  requestId?: string;
}

export interface StartOptions extends Change {
  vars?: Fields;
  labels?: Record<string, string>;
  noCache?: boolean;
  version?: number;
  /** A draft's number, in place of a version, and those of its subflows by name. */
  draft?: number;
  subflowDrafts?: Record<string, number>;
  /** Tries the draft's step at this path, with the inputs and earlier outputs of `withRun`. */
  step?: string;
  withRun?: string;
}

/** A run must match every filter that is set. */
export interface RunFilter {
  flow?: string;
  flowContains?: string;
  status?: string;
  toReconcile?: boolean;
  toApprove?: boolean;
  toAttend?: boolean;
  labels?: Record<string, string>;
  since?: Date;
  until?: Date;
  /** The code that it failed with. */
  error?: string;
  needsPerson?: boolean;
}

/** What a resume changes. orchestrator.proto explains each field. */
export interface Repair {
  again?: boolean;
  version?: number | "latest";
  fromPaths?: string[];
  outputs?: Record<string, Json>;
  forget?: string[];
}

export type BatchAction =
  | { resume: Repair }
  | { replay: { again?: boolean; version?: number } }
  | { cancel: { noUndo?: boolean } };

export class Client {
  readonly #connection: Connection;

  constructor(options: ConnectOptions = {}) {
    this.#connection = new Connection(options);
  }

  /** `files` holds each script's `file` and `include`, by path as the flow writes it. */
  async publish(
    source: string | Uint8Array,
    options: Change & {
      fileName?: string;
      files?: Record<string, Uint8Array>;
      /** Refuse unless this is the latest version. 0 stands for none. */
      expectedVersion?: number;
      /** A draft can be run, but is no version and arms no trigger. */
      draft?: boolean;
    } = {},
  ): Promise<PublishedFlow> {
    const content = { case: "sourceBytes", value: Buffer.from(source) } as const;
    const { fileName, files, expectedVersion, draft } = options;
    const request = { content, fileName, files, expectedVersion, draft, ...id(options) };
    const { flow, ...rest } = await this.#call((api) => api.publishFlow, request, options);
    return { ...flow!, ...rest };
  }

  /** Publishes an earlier version's content as the latest. */
  async rollback(
    name: string,
    version: number,
    options: Change & { expectedVersion?: number } = {},
  ): Promise<PublishedFlow> {
    const request = { name, version, expectedVersion: options.expectedVersion, ...id(options) };
    const { flow, ...rest } = await this.#call((api) => api.rollbackFlow, request, options);
    return { ...flow!, ...rest };
  }

  /** Holds a flow's new runs, and skips its schedules' due times. */
  async pause(name: string, options: Change = {}): Promise<Flow> {
    return (await this.#call((api) => api.pauseFlow, { name, ...id(options) }, options)).flow!;
  }

  async unpause(name: string, options: Change = {}): Promise<Flow> {
    return (await this.#call((api) => api.unpauseFlow, { name, ...id(options) }, options)).flow!;
  }

  /** Refuses a flow's new runs, until it is published again. */
  async retire(name: string, options: Change = {}): Promise<Flow> {
    return (await this.#call((api) => api.retireFlow, { name, ...id(options) }, options)).flow!;
  }

  /** Starts a run for each due time in the span that has had none. */
  async backfill(
    name: string,
    from: Date,
    to: Date,
    options: Abortable & { dryRun?: boolean } = {},
  ): Promise<BackfilledRun[]> {
    const span = { fromTime: timestampFromDate(from), toTime: timestampFromDate(to) };
    const request = { name, ...span, dryRun: options.dryRun };
    return (await this.#call((api) => api.backfillFlow, request, options)).runs;
  }

  async getFlow(name: string, version?: number, { draft = 0, brief = false } = {}): Promise<Flow> {
    const request = { name, version, draft, brief };
    const answer = await this.#connection.call((api, o) => api.getFlow(request, o));
    return this.#plain(answer.flow!);
  }

  /** The latest version of each flow, or all versions of the one named. */
  async *flows(name?: string): AsyncGenerator<Flow> {
    for await (const page of this.#pages((api) => api.listFlows, { name })) {
      yield* this.#plain(page.flows);
    }
  }

  /** Returns once the run is on the server's disk. */
  start(flow: string, inputs: Fields = {}, options: StartOptions = {}): Promise<Run> {
    return this.#start(flow, inputs, options, false);
  }

  /** Returns once the run has ended or needs a person. */
  run(flow: string, inputs: Fields = {}, options: StartOptions = {}): Promise<Run> {
    return this.#start(flow, inputs, options, true);
  }

  getRun(runId: string): Promise<Run> {
    return this.#run((api) => api.getRun, { runId, omitSteps: true }, {});
  }

  /** Returns once the run has ended or needs a person. */
  wait(runId: string, options: Abortable = {}): Promise<Run> {
    return this.#run((api) => api.getRun, { runId, omitSteps: true, wait: true }, options);
  }

  /** Newest first, without inputs and outputs. */
  async *runs(filter: RunFilter = {}): AsyncGenerator<Run> {
    for await (const page of this.#pages((api) => api.listRuns, filterRequest(filter))) {
      yield* this.#plain(page.runs);
    }
  }

  async *steps(
    runId: string,
    filter: { paths?: string[]; toReconcile?: boolean; toApprove?: boolean; brief?: boolean } = {},
  ): AsyncGenerator<Step> {
    for await (const page of this.#pages((api) => api.listSteps, { ...filter, runId })) {
      yield* this.#plain(page.steps);
    }
  }

  async *iterations(
    runId: string,
    path: string,
    { failedOnly = false, fromIndex = 0 } = {},
  ): AsyncGenerator<Iteration> {
    const request = { runId, path, failedOnly, fromIndex: BigInt(fromIndex) };
    for await (const page of this.#pages((api) => api.listIterations, request)) {
      yield* this.#plain(page.iterations);
    }
  }

  async *logs(runId: string, path?: string): AsyncGenerator<LogEntry> {
    for await (const page of this.#pages((api) => api.listLogs, { runId, path })) {
      yield* this.#plain(page.entries);
    }
  }

  /** Yields a run's changes after `cursor` until it ends, and misses none across a restart. */
  async *watch(
    runId: string,
    options: Abortable & { cursor?: number; brief?: boolean; logs?: boolean } = {},
  ): AsyncGenerator<Update> {
    const { brief, logs, signal } = options;
    const request = { runId, brief, logs, cursor: BigInt(options.cursor ?? 0) };
    for await (const update of this.#connection.stream(
      (api, o) => api.watchRun(request, o),
      signal,
    )) {
      request.cursor = update.cursor;
      yield this.#plain(update);
    }
  }

  cancel(runId: string, options: Change & { noUndo?: boolean } = {}): Promise<Run> {
    const request = { runId, noUndo: options.noUndo, ...id(options) };
    return this.#run((api) => api.cancelRun, request, options);
  }

  resume(runId: string, options: Change & Repair = {}): Promise<Run> {
    const request = { runId, ...repairRequest(options), ...id(options) };
    return this.#run((api) => api.resumeRun, request, options);
  }

  /** What `resume` with these options would keep, and what it would run. */
  async planResume(runId: string, options: Abortable & Repair = {}): Promise<ResumePlan> {
    const request = { runId, ...repairRequest(options), dryRun: true };
    return (await this.#call((api) => api.resumeRun, request, options)).plan!;
  }

  /** Has the server resume, replay or cancel every run that matches. `rate` is in runs a second. */
  async startBatch(
    wanted: BatchAction,
    filter: RunFilter,
    options: Change & { rate?: number; maxRuns?: number; dryRun?: boolean } = {},
  ): Promise<Batch> {
    const action =
      "resume" in wanted
        ? ({ case: "resume", value: repairRequest(wanted.resume) } as const)
        : "replay" in wanted
          ? ({ case: "replay", value: wanted.replay } as const)
          : ({ case: "cancel", value: wanted.cancel } as const);
    const { rate, maxRuns, dryRun } = options;
    const request = { action, filter: filterRequest(filter), rate, maxRuns, dryRun };
    return (await this.#call((api) => api.startBatch, { ...request, ...id(options) }, options))
      .batch!;
  }

  /** With `wait`, it returns once no run remains. */
  async getBatch(batchId: string, options: Abortable & { wait?: boolean } = {}): Promise<Batch> {
    const request = { batchId, wait: options.wait };
    return (await this.#call((api) => api.getBatch, request, options)).batch!;
  }

  async *batchRuns(batchId: string, { refusedOnly = false } = {}): AsyncGenerator<BatchRun> {
    for await (const page of this.#pages((api) => api.listBatchRuns, { batchId, refusedOnly })) {
      yield* this.#plain(page.runs);
    }
  }

  async stopBatch(batchId: string, options: Change = {}): Promise<Batch> {
    return (await this.#call((api) => api.stopBatch, { batchId, ...id(options) }, options)).batch!;
  }

  /** Returns the new run. */
  replay(
    runId: string,
    options: Change & { again?: boolean; version?: number } = {},
  ): Promise<Run> {
    const request = { runId, again: options.again, version: options.version, ...id(options) };
    return this.#run((api) => api.replayRun, request, options);
  }

  /** Returns the id of the run that waited for the event, or undefined if it is kept. */
  async sendEvent(
    event: string,
    options: Change & { key?: string | number | bigint; data?: Json } = {},
  ): Promise<string | undefined> {
    const { key = "", data, signal } = options;
    const dataJson = data === undefined ? "" : toJson(data);
    const request = { event, key: String(key), dataJson, ...id(options) };
    const answer = await this.#connection.call((api, o) => api.sendEvent(request, o), signal);
    return answer.runId || undefined;
  }

  approve(
    runId: string,
    path: string,
    options: Change & { reject?: boolean; by?: string; comment?: string } = {},
  ): Promise<Run> {
    const { reject, by, comment } = options;
    const request = { runId, path, reject, by, comment, ...id(options) };
    return this.#run((api) => api.approveStep, request, options);
  }

  /** Reads the approval that a signed link, or its last part, is for. */
  async getApproval(link: string): Promise<Approval> {
    const request = { link: link.split("/").pop() };
    const answer = await this.#connection.call((api, o) => api.getApproval(request, o));
    return this.#plain(answer.approval!);
  }

  async answerApproval(
    link: string,
    options: Change & { reject?: boolean; by?: string; comment?: string } = {},
  ): Promise<Approval> {
    const { reject, by, comment, signal } = options;
    const request = { link: link.split("/").pop(), reject, by, comment, ...id(options) };
    const answer = await this.#connection.call((api, o) => api.answerApproval(request, o), signal);
    return this.#plain(answer.approval!);
  }

  /** Says what became of the attempt numbered `attempt`, whose outcome is unknown. */
  async reconcile(
    runId: string,
    path: string,
    verdict: "succeeded" | "failed" | "retry",
    options: Change & { attempt: number; output?: Json; note?: string },
  ): Promise<Run> {
    const { attempt, output, note } = options;
    const outputJson = output === undefined ? "" : toJson(output);
    const request = { runId, path, verdict, attempt, outputJson, note, ...id(options) };
    return this.#run((api) => api.reconcileStep, request, options);
  }

  async *executors(): AsyncGenerator<ExecutorInfo> {
    for await (const page of this.#pages((api) => api.listExecutors, {})) {
      yield* this.#plain(page.executors);
    }
  }

  /** The nodes of a cluster, with what each owns. */
  async nodes(): Promise<NodeInfo[]> {
    return this.#plain((await this.#connection.call((api, o) => api.listNodes({}, o))).nodes);
  }

  /** The client's own token, with the names of the calls that it may make. */
  async whoAmI(): Promise<TokenInfo & { calls: string[] }> {
    const { info, calls } = await this.#connection.call((api, o) => api.whoAmI({}, o));
    return { ...this.#plain(info!), calls };
  }

  /** The `token` is never shown again. */
  async createToken(
    name: string,
    role: "caller" | "viewer" | "operator" | "developer" | "admin",
    { flows, expiresAt }: { flows?: string[]; expiresAt?: Date } = {},
  ): Promise<TokenInfo & { token: string }> {
    const request = { name, role, flows, expiresAt: expiresAt && timestampFromDate(expiresAt) };
    const { info, token } = await this.#connection.call((api, o) => api.createToken(request, o));
    return { ...this.#plain(info!), token };
  }

  async *tokens(): AsyncGenerator<TokenInfo> {
    for await (const page of this.#pages((api) => api.listTokens, {})) {
      yield* this.#plain(page.tokens);
    }
  }

  async revokeToken(name: string, options: Change = {}): Promise<void> {
    const request = { name, ...id(options) };
    await this.#connection.call((api, o) => api.revokeToken(request, o), options.signal);
  }

  /** Who changed what, newest first. */
  async *audit(filter: { runId?: string; flow?: string } = {}): AsyncGenerator<AuditEntry> {
    for await (const page of this.#pages((api) => api.listAudit, filter)) {
      yield* this.#plain(page.entries);
    }
  }

  /** Copies the server's database to a new file that only you can read, and returns its size. */
  backup(file: string, { signal }: Abortable = {}): Promise<number> {
    return newPrivateFile(file, async (draft) => {
      // After an outage the server makes another copy, so the file starts again.
      let restarted = false;
      for await (const { chunk } of this.#connection.stream((api, o) => {
        restarted = true;
        return api.backup({}, o);
      }, signal)) {
        await writeFile(draft, chunk, { flag: restarted ? "w" : "a" });
        restarted = false;
      }
    });
  }

  /** Ends the calls that are open. Runs go on. */
  close(): void {
    this.#connection.close();
  }

  async #start(flow: string, inputs: Fields, options: StartOptions, wait: boolean): Promise<Run> {
    const { vars, labels, noCache, version, draft, subflowDrafts, step, withRun } = options;
    const which = { flow, version, draft, subflowDrafts, step, withRun };
    const data = { inputsJson: objectJson(inputs), varsJson: objectJson(vars ?? {}) };
    const request = { ...which, ...data, labels, noCache, wait, ...id(options) };
    return this.#run((api) => api.startRun, request, options);
  }

  async #call<Request, Answer>(
    method: (api: Api) => (request: Request, o: CallOptions) => Promise<Answer>,
    request: NoInfer<Request>,
    { signal }: Abortable,
  ): Promise<Plain<Answer>> {
    return this.#plain(await this.#connection.call((api, o) => method(api)(request, o), signal));
  }

  async #run<Request>(
    method: (api: Api) => (request: Request, o: CallOptions) => Promise<{ run?: runs.Run }>,
    request: NoInfer<Request>,
    { signal }: Abortable,
  ): Promise<Run> {
    const answer = await this.#connection.call((api, o) => method(api)(request, o), signal);
    return this.#plain(answer.run!);
  }

  async *#pages<Request, Page extends { nextPageToken: string }>(
    method: (api: Api) => (request: Request, o: CallOptions) => Promise<Page>,
    request: NoInfer<Request>,
  ): AsyncGenerator<Page> {
    let pageToken = "";
    do {
      const page = await this.#connection.call((api, o) =>
        method(api)({ ...request, pageToken }, o),
      );
      yield page;
      pageToken = page.nextPageToken;
    } while (pageToken);
  }

  async *#readLarge(resultId: string): AsyncGenerator<Value> {
    for await (const page of this.#pages((api) => api.readResult, { resultId })) {
      yield* parseValue(page.itemsJson, page.largeResults, (id) => this.#readLarge(id)) as Value[];
    }
  }

  #plain<T>(message: T): Plain<T> {
    return plain(message, (id) => this.#readLarge(id));
  }
}

function repairRequest({ again, version, fromPaths, outputs = {}, forget }: Repair) {
  const texts = Object.entries(outputs).map(([path, output]) => [path, toJson(output)] as const);
  const number = version === "latest" ? 0 : version;
  return { again, version: number, fromPaths, outputs: Object.fromEntries(texts), forget };
}

function filterRequest({ since, until, ...rest }: RunFilter) {
  return {
    ...rest,
    since: since && timestampFromDate(since),
    until: until && timestampFromDate(until),
  };
}

function id({ requestId }: Change): { requestId: string } {
  return { requestId: requestId || randomUUID() };
}

/** No fields are sent as no text, so that a request is the same one from every client. */
function objectJson(fields: Fields): string {
  const text = toJson(fields as Json);
  return text === "{}" ? "" : text;
}
