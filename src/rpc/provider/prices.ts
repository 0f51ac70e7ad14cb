import type { PricingConfig } from "../../config/types.js";
import {
  type ExternalGrpcNode,
  type PricingNodePriceRequest,
  PricingPodPriceRequest,
} from "../../generated/externalgrpc.js";
import { Pod, type Container, type PodSpec, type Quantity, type Time } from "../../generated/kubernetes.js";
import { GROUP_LABEL } from "../../support/node-marks.js";
import { Refusal } from "../../groups/refusal.js";
import type { GroupReader, GroupView } from "../../groups/types.js";
import { priceOfNode, priceOfUsage } from "../../status/cost/hourly-rates.js";
import { parseQuantity, type Resources } from "../../support/quantity.js";
import { plainText } from "../../support/text.js";
import { podRequests } from "../../workloads/pods/pod-requests.js";
import type { RawContainer } from "../../workloads/pods/raw-pod.js";
import { usageOf } from "../../workloads/pods/usage.js";
import { checkCount, decode } from "../wire.js";

// The price expander divides by pod prices.
const LOWEST_POD_PRICE = 1e-6;
// From either field of the pod, through its spec, to both lists of containers.
const CONTAINER_FIELDS = [[1, 4], [2], [2, 20]];
const TEMPLATE_NODE_NAME = /^template-node-for-(.{1,63}?)-\d+(?:-upcoming-\d+)?$/;

export function nodePrice(request: PricingNodePriceRequest, groups: GroupReader, pricing: PricingConfig): number {
  if (!request.node) throw new Refusal("invalid", "the request names no node");
  const group = groupOfPricedNode(request.node, groups)?.config;
  if (!group) {
    const name = plainText(request.node.name || request.node.providerID, 253);
    throw new Refusal("not-found", `node "${name}" has no price: its id, name and labels point to no one node group`);
  }
  return priceOfNode(group, pricing) * hoursOf(request);
}

export function podPrice(bytes: Buffer, pricing: PricingConfig): number {
  checkCount(bytes, CONTAINER_FIELDS, "containers");
  const request = decode(PricingPodPriceRequest, bytes);
  const pod = request.podBytes.length > 0 ? decode(Pod, request.podBytes) : request.pod;
  if (!pod) throw new Refusal("invalid", "the request has no pod, in either pod or pod_bytes");
  const usage = usageOf(pod.spec ? requestsOf(pod.spec) : {});
  return Math.max(priceOfUsage(usage, pricing) * hoursOf(request), LOWEST_POD_PRICE);
}

function groupOfPricedNode({ providerID, name, labels }: ExternalGrpcNode, groups: GroupReader): GroupView | undefined {
  // The name comes first: a template that was copied from a real node keeps that node's id after it is gone.
  return (
    groups.view(TEMPLATE_NODE_NAME.exec(name)?.[1] ?? "") ??
    groups.groupOfNode({ providerId: providerID, name }) ??
    groups.view(labels[GROUP_LABEL] ?? "") ??
    groupWithLabels(labels, groups.views())
  );
}

/** Of the groups whose template labels the node all has, the one with the most. A tie gives none. */
function groupWithLabels(labels: Record<string, string>, views: readonly GroupView[]): GroupView | undefined {
  const [best, runnerUp] = views
    .map((view) => ({ view, wanted: Object.entries(view.config.template.labels) }))
    .filter(({ wanted }) => wanted.length > 0 && wanted.every(([key, value]) => labels[key] === value))
    .sort((a, b) => b.wanted.length - a.wanted.length);
  return best?.wanted.length === runnerUp?.wanted.length ? undefined : best?.view;
}

function hoursOf(period: PricingNodePriceRequest | PricingPodPriceRequest): number {
  const start = millisecondsOf(period.startTimestamp, period.startTime);
  const end = millisecondsOf(period.endTimestamp, period.endTime);
  if (start === undefined && end === undefined) return 1;
  if (start === undefined || end === undefined) {
    throw new Refusal("invalid", "the period needs both a start and an end, or neither for one hour");
  }
  if (Number.isNaN(end - start)) throw new Refusal("invalid", "the period's start or end is out of range");
  if (end < start) throw new Refusal("invalid", "the period ends before it starts");
  return (end - start) / 3_600_000;
}

function millisecondsOf(current: Date | undefined, former: Time | undefined): number | undefined {
  return current?.getTime() ?? (former && former.seconds * 1000);
}

function requestsOf(spec: PodSpec): Resources {
  const rawContainer = ({ name, restartPolicy, resources }: Container): RawContainer => ({
    name,
    restartPolicy,
    resources: { requests: textsOf(resources?.requests) },
  });
  return podRequests({
    spec: {
      containers: spec.containers.map(rawContainer),
      initContainers: spec.initContainers.map(rawContainer),
      resources: { requests: textsOf(spec.resources?.requests) },
      overhead: textsOf(spec.overhead),
    },
  });
}

function textsOf(quantities: Record<string, Quantity> = {}): Record<string, string> {
  return Object.fromEntries(
    Object.entries(quantities).map(([name, { string: text }]) => {
      if ((parseQuantity(text) ?? -1) >= 0) return [name, text];
      throw new Refusal("invalid", `the pod's ${plainText(name, 100)} is not an amount: "${plainText(text, 100)}"`);
    }),
  );
}
