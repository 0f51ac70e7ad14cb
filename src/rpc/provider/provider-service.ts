import { performance } from "node:perf_hooks";
import { status, type handleUnaryCall, type Server, type ServerUnaryCall } from "@grpc/grpc-js";
import { Refusal } from "../../groups/refusal.js";
import type { Logger } from "../../support/log.js";
import type { Redactor } from "../../support/redactor.js";
import { stackOf, statusOfError, type CallStatus } from "../call-status.js";
import { clientNames } from "../client-names.js";
import { providerChanges, type Change } from "./provider-changes.js";
import { providerReads, type Read, type ReadSources } from "./provider-reads.js";
import type { Call } from "../transport/restricted-server.js";
import { EMPTY_MESSAGE } from "../wire.js";

export const PROVIDER_SERVICE = "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider";

type Recorder = (code: number, seconds: number) => void;
/** Called once for each method, so that a call costs no label lookup. */
export type CallObserver = (method: string) => Recorder;

type Handler = handleUnaryCall<Buffer, Buffer>;

interface MethodContext {
  readonly method: string;
  readonly record: Recorder | undefined;
  readonly log: Logger;
  readonly redactor: Redactor;
}

const TRACE_LEVEL = 10;
// With no message, this goes out as one HTTP/2 frame in place of three.
const USE_DEFAULTS: CallStatus = { code: status.UNIMPLEMENTED, details: "" };

/** Registers the CloudProvider methods. They take and give bytes, so each decodes only what it needs. */
export function addProviderService(
  server: Server,
  sources: ReadSources,
  refreshed: (call: Call) => void,
  observeCall?: CallObserver,
): void {
  const { isInCharge, log, redactor } = sources;
  const contextOf = (method: string): MethodContext => ({ method, record: observeCall?.(method), log, redactor });
  const unchanged = (bytes: Buffer): Buffer => bytes;
  const register = (method: string, handler: Handler): void => {
    server.register(`/${PROVIDER_SERVICE}/${method}`, handler, unchanged, unchanged, "unary");
  };
  for (const [method, read] of Object.entries(providerReads(sources))) {
    const handler = readHandler(read, isInCharge, contextOf(method));
    const noting: Handler = (call, respond) => {
      refreshed(call);
      handler(call, respond);
    };
    register(method, method === "Refresh" ? noting : handler);
  }
  for (const [method, parse] of Object.entries(providerChanges(sources.groups))) {
    const context = contextOf(method);
    register(method, (call, respond) => {
      void carryOut(call, parse, context).then((failure) => respond(failure ?? null, EMPTY_MESSAGE));
    });
  }
}

function readHandler(read: Read, isInCharge: () => boolean, { method, record, log, redactor }: MethodContext): Handler {
  return (call, respond) => {
    const startedAt = record ? performance.now() : 0;
    let code = status.OK;
    try {
      // A leader that was paused finds calls waiting when it wakes, and its memory may be behind its successor's.
      if (!isInCharge()) throw new Refusal("unavailable", "this replica is no longer the leader");
      const reply = read(call.request);
      // It is the answer that was asked for, and so counts as OK.
      if (reply === undefined) respond(USE_DEFAULTS);
      else respond(null, reply);
    } catch (error) {
      const failure = statusOfError(error, redactor);
      code = failure.code;
      if (code === status.INTERNAL) log.error({ method, stack: stackOf(error) }, "a call failed unexpectedly");
      respond(failure);
    }
    record?.(code, (performance.now() - startedAt) / 1000);
    if (log.levelVal <= TRACE_LEVEL) log.trace({ method, peer: call.getPeer(), outcome: status[code] }, "read");
  };
}

/** Makes the change and writes its audit line. It never rejects. */
async function carryOut(
  call: ServerUnaryCall<Buffer, Buffer>,
  parse: (request: Buffer) => Change,
  { method, record, log, redactor }: MethodContext,
): Promise<CallStatus | undefined> {
  const startedAt = performance.now();
  const abandoned = new AbortController();
  const abandon = (): void => abandoned.abort(new Error("the caller cancelled the call, or its deadline passed"));
  let line: Record<string, unknown> = { audit: true, method };
  let failure: CallStatus | undefined;
  call.once("cancelled", abandon);
  try {
    // Read now: the connection may be gone by the end.
    const certificate = call.getAuthContext().sslPeerCertificate;
    line = { ...line, peer: call.getPeer(), client: certificate && clientNames(certificate)[0] };
    const change = parse(call.request);
    line = { ...line, ...change.asked };
    await change.apply({ signal: abandoned.signal });
  } catch (error) {
    failure = statusOfError(error, redactor);
    if (abandoned.signal.aborted && error === abandoned.signal.reason) failure = { ...failure, code: status.CANCELLED };
    if (failure.code === status.INTERNAL) line = { ...line, stack: stackOf(error) };
  }
  // grpc-js also reports every finished call as cancelled.
  call.off("cancelled", abandon);

  const code = failure?.code ?? status.OK;
  line = {
    ...line,
    outcome: status[code],
    reason: failure?.details,
    callerGone: abandoned.signal.aborted || undefined,
  };
  if (!failure) log.info(line, "change accepted");
  else if (code === status.INTERNAL) log.error(line, "change failed");
  else log.warn(line, "change refused");
  record?.(code, (performance.now() - startedAt) / 1000);
  return failure;
}
