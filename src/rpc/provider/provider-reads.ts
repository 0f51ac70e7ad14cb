import type { Config } from "../../config/types.js";
import {
  GetAvailableGPUTypesResponse,
  GPULabelResponse,
  NodeGroupForNodeResponse,
  NodeGroupsResponse,
  NodeGroupTargetSizeResponse,
  PricingNodePriceRequest,
  PricingNodePriceResponse,
  PricingPodPriceResponse,
  type NodeGroup,
} from "../../generated/externalgrpc.js";
import { Refusal } from "../../groups/refusal.js";
import type { GroupReader, Groups, GroupView, MemberView } from "../../groups/types.js";
import type { DebugLines } from "../../status/debug-lines.js";
import { cached } from "../../support/cached.js";
import type { Logger } from "../../support/log.js";
import type { Redactor } from "../../support/redactor.js";
import { messageOf, plainText } from "../../support/text.js";
import { instancesReply } from "./instances-reply.js";
import { optionsEncoder } from "./options-reply.js";
import { nodePrice, podPrice } from "./prices.js";
import { templateReply } from "./template-reply.js";
import { checkFraming, decode, EMPTY_MESSAGE, encode, readGroupId, readNodeIdentity } from "../wire.js";

/** Answers from memory, bytes to bytes, or throws. Undefined is a deliberate UNIMPLEMENTED. */
export type Read = (request: Buffer) => Buffer | undefined;

export interface ReadSources {
  readonly config: () => Config;
  readonly groups: Groups;
  /** False once another replica may have changed the groups. */
  readonly isInCharge: () => boolean;
  readonly debugLines: (groupId: string) => DebugLines;
  readonly log: Logger;
  readonly redactor: Redactor;
}

const NO_GROUP = encode(NodeGroupForNodeResponse, { nodeGroup: { id: "", minSize: 0, maxSize: 0, debug: "" } });
// An Any with no type would do for the autoscaler, but grpcurl prints it as an error.
const NOTHING = { typeUrl: "type.googleapis.com/google.protobuf.Empty", value: EMPTY_MESSAGE };
const NO_LINES: DebugLines = { full: "", brief: "" };

/**
 * The RPCs that change no size, by name. A large cluster makes some 25,000 of these calls in a row on each loop, so a
 * reply is encoded once and kept for as long as the immutable object that it was made from.
 */
export function providerReads(sources: ReadSources): Readonly<Record<string, Read>> {
  const { config, groups, redactor } = sources;
  const linesOf = linesOrNone(sources);
  const listEntry = groupEncoder(linesOf, "full", (group) => encode(NodeGroupsResponse, { nodeGroups: [group] }));
  const groupForNode = groupEncoder(linesOf, "brief", (nodeGroup) => encode(NodeGroupForNodeResponse, { nodeGroup }));
  const targetSize = cached((view: GroupView) => encode(NodeGroupTargetSizeResponse, { targetSize: view.targetSize }));
  const instances = cached((members: readonly MemberView[]) => instancesReply(members, redactor));
  const template = cached(templateReply);
  const options = optionsEncoder(sources.log);
  const requested = (request: Buffer): GroupView => loadedView(groups, readGroupId(request));

  return {
    NodeGroups: withNoArguments(() => Buffer.concat(loadedViews(groups).map(listEntry))),
    NodeGroupForNode(request) {
      const view = groups.groupOfNode(readNodeIdentity(request));
      return view && view.notLoaded === undefined ? groupForNode(view) : NO_GROUP;
    },
    NodeGroupTargetSize: (request) => targetSize(requested(request)),
    NodeGroupNodes: (request) => instances(requested(request).members),
    NodeGroupTemplateNodeInfo: (request) => template(requested(request).config),
    NodeGroupGetOptions: (request) => options(requested(request).config, request, config().server.shortOptionsReply),
    PricingNodePrice: (request) =>
      encode(PricingNodePriceResponse, {
        price: nodePrice(decode(PricingNodePriceRequest, request), groups, config().pricing),
      }),
    PricingPodPrice: (request) => encode(PricingPodPriceResponse, { price: podPrice(request, config().pricing) }),
    GPULabel: withNoArguments(() => encode(GPULabelResponse, { label: config().gpuLabel })),
    GetAvailableGPUTypes: withNoArguments(() => gpuTypesReply(groups.views(), config().gpuLabel)),
    Refresh: withNoArguments(() => {
      groups.refresh();
      return EMPTY_MESSAGE;
    }),
    Cleanup: withNoArguments(() => EMPTY_MESSAGE),
  };
}

function withNoArguments(answer: () => Buffer): Read {
  return (request) => {
    checkFraming(request);
    return answer();
  };
}

function loadedView(groups: GroupReader, groupId: string): GroupView {
  const view = groups.view(groupId);
  if (!view) throw new Refusal("not-found", `there is no node group "${plainText(groupId, 100)}"`);
  if (view.notLoaded === undefined) return view;
  throw new Refusal("unavailable", `node group "${groupId}" has not loaded yet: ${view.notLoaded}`);
}

// The autoscaler would take an empty list at its word, and forget what it knows of every group.
function loadedViews(groups: GroupReader): GroupView[] {
  const views = groups.views();
  const loaded = views.filter((view) => view.notLoaded === undefined);
  if (loaded.length > 0) return loaded;
  const reasons = views.map((view) => `; ${view.config.id}: ${view.notLoaded}`);
  throw new Refusal("unavailable", `no node group has loaded yet${reasons.join("")}`);
}

// Groups that have not loaded count too, because the autoscaler asks only once.
function gpuTypesReply(views: readonly GroupView[], gpuLabel: string): Buffer {
  const types = views.flatMap((view) => view.config.template.labels[gpuLabel] ?? []);
  const gpuTypes = Object.fromEntries(types.map((type) => [type, NOTHING]));
  return encode(GetAvailableGPUTypesResponse, { gpuTypes });
}

// One failed NodeGroupForNode stops all scaling, which is too high a price for a line of status.
function linesOrNone({ debugLines, log }: ReadSources): (groupId: string) => DebugLines {
  let reported = false;
  return (groupId) => {
    try {
      return debugLines(groupId);
    } catch (error) {
      if (!reported) log.error({ group: groupId, error: messageOf(error) }, "cannot make a group's debug line");
      reported = true;
      return NO_LINES;
    }
  };
}

function groupEncoder(
  linesOf: (groupId: string) => DebugLines,
  size: keyof DebugLines,
  reply: (group: NodeGroup) => Buffer,
): (view: GroupView) => Buffer {
  const replies = new WeakMap<GroupView, { lines: DebugLines; bytes: Buffer }>();
  return (view) => {
    const { id } = view.config;
    const lines = linesOf(id);
    const last = replies.get(view);
    if (last?.lines === lines) return last.bytes;
    const bytes = reply({ id, minSize: view.minSize, maxSize: view.maxSize, debug: lines[size] });
    replies.set(view, { lines, bytes });
    return bytes;
  };
}
