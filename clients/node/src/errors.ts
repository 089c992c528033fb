/** Why a call failed. A run that fails is not one of these: it is a `Run` with an `error`. */

import { Code, type ConnectError } from "@connectrpc/connect";
import { ProblemsSchema } from "./generated/surefoot/v1/flow_pb.js";
import type { Problem } from "./records.js";

const KINDS = {
  [Code.InvalidArgument]: "invalid_request",
  [Code.NotFound]: "not_found",
  [Code.AlreadyExists]: "conflict",
  [Code.FailedPrecondition]: "conflict",
  [Code.Unauthenticated]: "unauthenticated",
  [Code.PermissionDenied]: "forbidden",
  [Code.ResourceExhausted]: "limit_reached",
} as const;

export type ErrorKind = (typeof KINDS)[keyof typeof KINDS] | "unavailable" | "internal";

export class SurefootError extends Error {
  override readonly name = "SurefootError";

  constructor(
    readonly kind: ErrorKind,
    message: string,
    /** The server's reasons. Empty if the refusal is gRPC's own, or no answer came. */
    readonly problems: Problem[] = [],
    /** How many more there are than fit in an answer. */
    readonly omitted = 0,
  ) {
    super(message);
  }
}

export function refusal(error: ConnectError): SurefootError {
  const [listed] = error.findDetails(ProblemsSchema);
  const problems = listed?.problems.map(({ $typeName, $unknown, ...problem }) => problem);
  const kind = KINDS[error.code as keyof typeof KINDS] ?? "internal";
  return new SurefootError(kind, error.rawMessage, problems, listed?.omitted);
}
