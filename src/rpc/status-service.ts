import { status, type ServiceDefinition, type StatusObject, type UntypedServiceImplementation } from "@grpc/grpc-js";
import { StatusService, type StatusServer, type WatchResponse } from "../generated/kubellows/v1/status.js";
import { followStatus } from "../status/follow-status.js";
import type { StatusModel } from "../status/model.js";
import { plainText } from "../support/text.js";
import { asMessage } from "./as-message.js";
import type { AutoscalerContact } from "./autoscaler-contact.js";
import { historyCalls, type HistorySources } from "./history-calls.js";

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

  const implementation: StatusServer = {
    ...historyCalls(past),
    get({ request: { group } }, callback) {
      const error = unknownGroup(group);
      if (error) return callback(error);
      callback(null, asMessage(model.status(group ? [group] : undefined)));
    },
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
    watch(call) {
      const error = unknownGroup(call.request.group);
      if (error) return void call.emit("error", error);
      followStatus(model, {
        groupId: call.request.group || undefined,
        stream: call,
        encode: (update): WatchResponse => asMessage(update),
        stopped: () => call.emit("error", { code: status.UNAVAILABLE, details: "kubellows is stopping" }),
      });
    },
  };
  return { definition: StatusService, implementation };
}
