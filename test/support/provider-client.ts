import { readFileSync } from "node:fs";
import { Client, credentials, Metadata, type CallOptions, type ChannelOptions } from "@grpc/grpc-js";
import { loadSync, type ServiceDefinition } from "@grpc/proto-loader";
import { packagePath } from "../../src/support/package-path.js";

// proto-loader shares no code with the server's codec, so a fault in either shows.
const schema = loadSync(packagePath("proto/externalgrpc.proto"), {
  keepCase: true,
  longs: Number,
  enums: String,
  defaults: true,
});
export const PROVIDER_SERVICE = "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider";
export const providerMethods = schema[PROVIDER_SERVICE] as ServiceDefinition;

export interface WireNode {
  providerID?: string;
  name?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export interface WireGroup {
  id: string;
  minSize: number;
  maxSize: number;
  debug: string;
}

export interface WireInstance {
  id: string;
  status: {
    instanceState: "instanceRunning" | "instanceCreating" | "instanceDeleting";
    errorInfo: { errorCode: string; errorMessage: string; instanceErrorClass: number } | null;
  };
}

/** Paths of PEM files. */
export interface ClientTls {
  ca: string;
  cert?: string;
  key?: string;
}

/** A node as the autoscaler makes it up for an instance that has no Node. */
export function fakeNode(instanceId: string, reason = "unregistered"): WireNode {
  return {
    providerID: instanceId,
    name: instanceId,
    annotations: { "k8s.io/cluster-autoscaler/fake-node-reason": reason },
  };
}

/** A CloudProvider client on a connection of its own. A failed call rejects with an error that has `code` and `details`. */
export function providerClient(address: string, tls?: ClientTls, channelOptions: ChannelOptions = {}) {
  const read = (path?: string) => (path === undefined ? undefined : readFileSync(path));
  const client = new Client(
    address,
    tls ? credentials.createSsl(read(tls.ca), read(tls.key), read(tls.cert)) : credentials.createInsecure(),
    {
      "grpc.use_local_subchannel_pool": 1,
      "grpc.enable_http_proxy": 0,
      "grpc.initial_reconnect_backoff_ms": 50,
      "grpc.max_reconnect_backoff_ms": 250,
      // TLS allows no IP address as a server name.
      ...(tls && { "grpc.ssl_target_name_override": "localhost" }),
      ...channelOptions,
    },
  );
  const same = (bytes: Buffer) => bytes;

  /** Sends bytes as they are, to a CloudProvider method or to a full path such as /grpc.health.v1.Health/Check. */
  const callRaw = (method: string, request: Buffer, options: CallOptions = {}) =>
    new Promise<Buffer>((resolve, reject) => {
      const path = method.startsWith("/") ? method : `/${PROVIDER_SERVICE}/${method}`;
      const withDeadline = { deadline: Date.now() + 30_000, ...options };
      client.makeUnaryRequest(path, same, same, request, new Metadata(), withDeadline, (error, reply) =>
        error ? reject(error) : resolve(reply as Buffer),
      );
    });

  const call = async <Reply = Record<string, unknown>>(method: string, request: object = {}, options?: CallOptions) => {
    const { requestSerialize, responseDeserialize } = providerMethods[method];
    return responseDeserialize(await callRaw(method, requestSerialize(request), options)) as Reply;
  };

  return {
    grpc: client,
    call,
    callRaw,
    refresh: () => call("Refresh"),
    nodeGroups: async () => (await call<{ nodeGroups: WireGroup[] }>("NodeGroups")).nodeGroups,
    groupForNode: async (node: WireNode) =>
      (await call<{ nodeGroup: WireGroup }>("NodeGroupForNode", { node })).nodeGroup,
    targetSize: async (id: string) => (await call<{ targetSize: number }>("NodeGroupTargetSize", { id })).targetSize,
    instances: async (id: string) => (await call<{ instances: WireInstance[] }>("NodeGroupNodes", { id })).instances,
    increaseSize: (id: string, delta: number) => call("NodeGroupIncreaseSize", { id, delta }),
    decreaseTargetSize: (id: string, delta: number) => call("NodeGroupDecreaseTargetSize", { id, delta }),
    deleteNodes: (id: string, nodes: WireNode[]) => call("NodeGroupDeleteNodes", { id, nodes }),
    close: () => client.close(),
  };
}

export type ProviderClient = ReturnType<typeof providerClient>;
