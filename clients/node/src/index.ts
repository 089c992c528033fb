export { type Abortable, type Change, Client, type StartOptions } from "./client.js";
export type { ConnectOptions } from "./connection.js";
export { type ErrorKind, SurefootError } from "./errors.js";
export { digitsOf, type Json, parseJson, toJson } from "./json.js";
export type { RunFilter } from "./client.js";
export { LargeList } from "./records.js";
export type { AuditEntry, BackfilledRun, PublishedFlow, TokenInfo } from "./records.js";
export type { ExecutorInfo, Flow, Iteration, LogEntry, NodeInfo, Problem } from "./records.js";
export type { Approval, Run, Step, Update, Value } from "./records.js";
