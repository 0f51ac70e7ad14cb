import type { EventEmitter } from "node:events";
import { Server, status, type ServerOptions, type ServerUnaryCall } from "@grpc/grpc-js";
import type { ServerConfig } from "../../config/types.js";
import type { Logger } from "../../support/log.js";
import type { CallStatus } from "../call-status.js";
import { clientNames } from "../client-names.js";

/** All that a client in `server.readOnlyClients` may call. A new method is closed to them until it is named here. */
const READING_CALLS: Readonly<Record<string, readonly string[]>> = {
  "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider": [
    "NodeGroups",
    "NodeGroupForNode",
    "NodeGroupTargetSize",
    "NodeGroupNodes",
    "NodeGroupTemplateNodeInfo",
    "NodeGroupGetOptions",
    "PricingNodePrice",
    "PricingPodPrice",
    "GPULabel",
    "GetAvailableGPUTypes",
    "Refresh",
    "Cleanup",
  ],
  "kubellows.v1.Status": ["Get", "ExplainPod", "ExplainNode", "Watch", "GetContact", "History", "Report"],
  "grpc.health.v1.Health": ["Check", "List", "Watch"],
  "grpc.reflection.v1.ServerReflection": ["ServerReflectionInfo"],
  "grpc.reflection.v1alpha.ServerReflection": ["ServerReflectionInfo"],
};

export type Call = EventEmitter & Pick<ServerUnaryCall<unknown, unknown>, "getAuthContext" | "getPeer">;
type Handler = (call: Call, respond?: (failure: CallStatus) => void) => void;

/** Whether the caller may change nothing. One name on the list is enough, whatever its other names are. */
export function isReadOnly(call: Call, { readOnlyClients }: ServerConfig): boolean {
  if (readOnlyClients.length === 0) return false;
  // There is none once the connection has closed, and a call must not gain by that.
  const certificate = call.getAuthContext().sslPeerCertificate;
  return !certificate || clientNames(certificate).some((name) => readOnlyClients.includes(name));
}

/** A gRPC server that keeps read-only clients from every method but the reading ones, however it was added. */
export class RestrictedServer extends Server {
  constructor(
    options: ServerOptions,
    private readonly config: () => ServerConfig,
    private readonly log: Logger,
  ) {
    super(options);
  }

  // Not an interceptor, which would cost each of the autoscaler's thousands of reads.
  override register<Request, Response>(
    ...args: Parameters<typeof Server.prototype.register<Request, Response>>
  ): boolean {
    const [path, handler, ...rest] = args;
    const [, service = "", method = ""] = path.split("/");
    if (READING_CALLS[service]?.includes(method)) return super.register(...args);
    return super.register(path, this.#closed(method, handler as Handler) as typeof handler, ...rest);
  }

  #closed(method: string, handler: Handler): Handler {
    return (call, respond) => {
      if (!isReadOnly(call, this.config())) return handler(call, respond);
      const [client] = clientNames(call.getAuthContext().sslPeerCertificate ?? {});
      const reason = `this client is in server.readOnlyClients, so it may not call ${method}`;
      const line = { audit: true, method, peer: call.getPeer(), client, outcome: "PERMISSION_DENIED", reason };
      this.log.warn(line, "change refused");
      const failure = { code: status.PERMISSION_DENIED, details: reason };
      if (respond) respond(failure);
      else call.emit("error", failure);
    };
  }
}
