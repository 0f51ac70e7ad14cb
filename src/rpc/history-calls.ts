import { status, type sendUnaryData } from "@grpc/grpc-js";
import type { StatusServer } from "../generated/kubellows/v1/status.js";
import type { CostMeter } from "../status/cost/cost-meter.js";
import type { History } from "../status/history/history.js";
import { QueryError, UnknownGroupError } from "../status/history/query-error.js";
import { messageOf } from "../support/text.js";
import { asMessage, type Mutable } from "./as-message.js";

export interface HistorySources {
  readonly history: Pick<History, "query">;
  readonly costs: Pick<CostMeter, "report">;
}

/** The calls of kubellows.v1.Status that are about the past. */
export function historyCalls(past: HistorySources): Pick<StatusServer, "history" | "report"> {
  return {
    history: ({ request }, callback) =>
      reply(past.history.query({ ...request, limit: request.limit || undefined }), callback),
    report: ({ request }, callback) => reply(past.costs.report(request), callback),
  };
}

function reply<Answer>(answer: Promise<Answer>, callback: sendUnaryData<Mutable<Answer>>): void {
  answer.then(
    (value) => callback(null, asMessage(value)),
    (error: unknown) => callback({ code: codeOf(error), details: messageOf(error) }),
  );
}

function codeOf(error: unknown): status {
  if (error instanceof UnknownGroupError) return status.NOT_FOUND;
  return error instanceof QueryError ? status.INVALID_ARGUMENT : status.INTERNAL;
}
