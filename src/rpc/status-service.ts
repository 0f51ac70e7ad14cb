import { Writable } from "node:stream";
import {
  status,
  type sendUnaryData,
  type ServerUnaryCall,
  type ServerWritableStream,
  type ServiceDefinition,
  type StatusObject,
  type UntypedServiceImplementation,
} from "@grpc/grpc-js";
import {
  StatusService,
  type GetRequest,
  type StatusServer,
  type WatchRequest,
} from "../generated/kubellows/v1/status.js";
import { followStatus } from "../status/follow-status.js";
import type { StatusModel } from "../status/model.js";
import { plainText } from "../support/text.js";
import { asMessage } from "./as-message.js";
import type { AutoscalerContact } from "./autoscaler-contact.js";
import { historyCalls, type HistorySources } from "./history-calls.js";
import { getReply, watchReply } from "./status-replies.js";

const ENCODED = { responseSerialize: (bytes: Buffer): Buffer => bytes };
const DEFINITION = {
  ...StatusService,
  get: { ...StatusService.get, ...ENCODED },
  watch: { ...StatusService.watch, ...ENCODED },
};

/** kubellows.v1.Status. */
export function statusService(
  model: StatusModel,
  contact: AutoscalerContact,
  past: HistorySources,
): {
  definition: ServiceDefinition;
  implementation: UntypedServiceImplementation;
} {
  function unknownGroup(groupId: string): Partial<StatusObject> | undefined {
    if (groupId === "" || model.group(groupId)) return undefined;
    const known = plainText(model.groupIds().join(", "));
    return { code: status.NOT_FOUND, details: `there is no group ${plainText(groupId, 64)}; the groups are: ${known}` };
  }

  const calls: Pick<StatusServer, "history" | "report" | "getContact" | "explainPod" | "explainNode"> = {
    ...historyCalls(past),
    getContact(_, callback) {
      callback(null, { hasRefreshed: contact.hasRefreshed, silentSeconds: contact.silentSeconds });
    },
    // eslint-disable-next-line @typescript-eslint/no-misused-promises -- GuardedServices awaits it, and answers a rejection.
    async explainPod({ request: { namespace, name } }, callback) {
      const [first = "", second] = name.split(/\/(.*)/s);
      const isWhole = namespace === "" && second !== undefined;
      callback(
        null,
        asMessage(await (isWhole ? model.explainPod(first, second) : model.explainPod(namespace || "default", name))),
      );
    },
    explainNode({ request: { name } }, callback) {
      callback(null, asMessage(model.explainNode(name)));
    },
  };

  async function get(
    { request: { group } }: ServerUnaryCall<GetRequest, Buffer>,
    callback: sendUnaryData<Buffer>,
  ): Promise<void> {
    const error = unknownGroup(group);
    if (error) return callback(error);
    callback(null, await getReply(model.status(group ? [group] : undefined)));
  }

  function watch(call: ServerWritableStream<WatchRequest, Buffer>): void {
    const error = unknownGroup(call.request.group);
    if (error) return void call.emit("error", error);
    const stream = new Writable({
      objectMode: true,
      write(reply: Promise<Buffer>, _, done) {
        // The call may end while a reply is being encoded.
        reply.then(
          (bytes) => (call.writable ? call.write(bytes, () => done()) : done()),
          (cause: unknown) => call.emit("error", cause),
        );
      },
    });
    call.once("close", () => stream.destroy());
    followStatus(model, {
      groupId: call.request.group || undefined,
      stream,
      encode: watchReply,
      stopped: () => call.emit("error", { code: status.UNAVAILABLE, details: "kubellows is stopping" }),
    });
  }

  // eslint-disable-next-line @typescript-eslint/no-misused-promises -- GuardedServices awaits `get` too.
  return { definition: DEFINITION, implementation: { ...calls, get, watch } };
}
