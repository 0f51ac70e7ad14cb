import { formatQuantity, isMeasuredInBytes, type Resources } from "../../support/quantity.js";
import { formatTaint, type Taint } from "../../support/taint.js";
import { HOST_KEY, hostsIn, matchesTerms, nodeSatisfies, type Terms } from "../../workloads/pods/node-selector.js";
import type { PodShape } from "../../workloads/pods/pod-shape.js";
import type { Labels, RawToleration } from "../../workloads/pods/raw-pod.js";
import { hasZone, type Claim } from "./cluster-facts.js";

/** A Node as it would be just after it has joined. */
export interface NewNode {
  /** Its name is among them, under `NAME_FIELD`. */
  readonly labels: Labels;
  /** Only those that keep pods off. */
  readonly taints: readonly Taint[];
  /** Allocatable, less the DaemonSets' share. */
  readonly free: Resources;
}

/** A pod's shape, with its claims as far as they have been read. */
export interface Demand {
  readonly shape: PodShape;
  readonly claims: readonly Claim[];
}

/** One way in which a pod does not suit a Node. Most are only counted, so the words are made on demand. */
export interface Misfit {
  readonly reason: "Taint" | "NodeSelector" | "TooLarge" | "Volume";
  /** For `TooLarge`: the share of the request that is lacking, from 0 to 1. */
  readonly shortfall?: number;
  /** Names a fault that is the pod's own, so that no other group or template would help. */
  readonly cause?: () => "NamesHost" | "NoVolume" | undefined;
  message(): string;
}

/** At most one of each reason, in the order of the scheduler's filters. */
export function misfitsOf(demand: Demand, node: NewNode): Misfit[] {
  const { shape } = demand;
  return [
    taintMisfit(shape, node),
    selectorMisfit(shape, node),
    sizeMisfit(shape, node),
    volumeMisfit(demand, node),
  ].filter((misfit) => misfit !== undefined);
}

/** Whether a DaemonSet of this shape puts a pod on the Node. */
export function isDrawnTo(shape: PodShape, node: NewNode): boolean {
  return !taintMisfit(shape, node) && !selectorMisfit(shape, node);
}

/** The only hosts that the pod could run on, by the first of its selectors or volumes that names any. */
export function pinnedHostsOf({ shape, claims }: Demand): string[] {
  const all = [...shape.selectors, ...claims.map((claim) => (claim.is === "bound" ? claim.terms : undefined))];
  return all.map(hostsIn).find((hosts) => hosts.length > 0) ?? [];
}

export function notJudgedOf({ shape, claims }: Demand): string[] {
  const volumes = claims.flatMap((claim) => {
    if (claim.is === "unread") return `the claim ${claim.name} (${claim.why})`;
    return claim.is === "unbound" && !mustBeBound(shape) ? `the claim ${claim.name} (it has no volume yet)` : [];
  });
  return [...shape.notJudged, ...volumes];
}

function taintMisfit({ tolerations, ignored }: PodShape, { taints }: NewNode): Misfit | undefined {
  // A pod that names its Node never meets the scheduler.
  const repels = (taint: Taint): boolean =>
    (ignored !== "NamesNode" || taint.effect === "NoExecute") && !tolerations.some((each) => tolerates(each, taint));
  if (!taints.some(repels)) return undefined;
  const message = (): string => `does not tolerate the taint ${listOf(taints.filter(repels).map(formatTaint))}`;
  return { reason: "Taint", message };
}

function tolerates({ key, operator = "Equal", value = "", effect }: RawToleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  return operator === "Exists" || (operator === "Equal" && value === (taint.value ?? ""));
}

function selectorMisfit({ selectors }: PodShape, { labels }: NewNode): Misfit | undefined {
  const unmet = selectors.find((terms) => !matchesTerms(labels, terms));
  return unmet && unmetMisfit("NodeSelector", unmet, labels);
}

function unmetMisfit(reason: Misfit["reason"], terms: Terms, labels: Labels, subject = ""): Misfit {
  return {
    reason,
    cause: () => (hostsIn(terms).length > 0 ? "NamesHost" : undefined),
    message: () => subject + describeUnmet(terms, labels),
  };
}

/** Speaks of the term that comes closest. */
function describeUnmet(terms: Terms, labels: Labels): string {
  const byTerm = terms.map((term) => term.filter((requirement) => !nodeSatisfies(labels, requirement)));
  const [first] = byTerm.filter((unmet) => unmet.length > 0).sort((a, b) => a.length - b.length)[0] ?? [];
  if (!first) return "has a node affinity with an empty term, which matches no node";
  const { key, operator, values = [] } = first;
  const others = terms.length > 1 ? `, and no other of its ${terms.length} terms matches` : "";
  if (operator === "In" && HOST_KEY.test(key)) return `needs the host ${listOf(values, " or ")}${others}`;
  const wanted: Record<string, string> = {
    In: `the label ${key}=${listOf(values, " or ")}`,
    NotIn: `a ${key} other than ${listOf(values)}`,
    Exists: `the label ${key}`,
    DoesNotExist: `a node without the label ${key}`,
    Gt: `a ${key} above ${values[0]}`,
    Lt: `a ${key} below ${values[0]}`,
  };
  const actual = Object.hasOwn(labels, key) ? `${key}=${labels[key]}` : "no such label";
  return `needs ${wanted[operator] ?? `${key} ${operator}`}, a node has ${actual}${others}`;
}

function sizeMisfit({ requests }: PodShape, { free }: NewNode): Misfit | undefined {
  // The scheduler counts in thousandths at the finest, and sums of fractions leave noise below that.
  const isShort = (name: string): boolean => (requests[name] ?? 0) > Math.max(free[name] ?? 0, 0) + 1e-6;
  const short = Object.keys(requests).filter(isShort);
  const hasSlot = (free.pods ?? 0) >= 1;
  if (short.length === 0 && hasSlot) return undefined;
  const left = (name: string): number => Math.max(free[name] ?? 0, 0);
  const shortfall = Math.max(hasSlot ? 0 : 1, ...short.map((name) => 1 - left(name) / (requests[name] ?? 1)));
  const describe = (name: string): string => {
    const has = Object.hasOwn(free, name) ? `${amountOf(name, left(name), Math.floor)} free` : "none";
    return `needs ${describeAmount(name, requests[name] ?? 0)}, a node has ${has}`;
  };
  const noSlot = hasSlot ? [] : ["DaemonSets take up all the pods that a node allows"];
  return { reason: "TooLarge", shortfall, message: () => [...short.map(describe), ...noSlot].join("; ") };
}

/** A need is rounded up and what is free down, so that the two never read alike. */
function amountOf(resource: string, amount: number, round: (mebibytes: number) => number): string {
  if (!isMeasuredInBytes(resource)) return String(Math.round(amount * 1000) / 1000);
  // "7629Mi" says more than a count of bytes.
  return formatQuantity(resource, amount < 2 ** 20 ? amount : round(amount / 2 ** 20) * 2 ** 20);
}

function describeAmount(resource: string, amount: number): string {
  const text = amountOf(resource, amount, Math.ceil);
  if (resource === "cpu") return `${text} ${amount === 1 ? "CPU" : "CPUs"}`;
  return isMeasuredInBytes(resource) ? `${text} of ${resource}` : `${text} ${resource}`;
}

function volumeMisfit({ shape, claims }: Demand, { labels }: NewNode): Misfit | undefined {
  const because = (text: () => string): Misfit => ({ reason: "Volume", cause: () => "NoVolume", message: text });
  for (const claim of claims) {
    if (claim.is === "missing")
      return because(() => `its claim ${claim.name}, or the volume of that claim, does not exist`);
    if (claim.is === "unbound" && mustBeBound(shape)) return because(() => `its claim ${claim.name} has no volume`);
    if (claim.is !== "bound") continue;
    const zones = hasZone(labels) ? claim.zones.map(([key, values]) => [[{ key, operator: "In", values }]]) : [];
    const unmet = [...(claim.terms ? [claim.terms] : []), ...zones].find((terms) => !matchesTerms(labels, terms));
    if (unmet) return unmetMisfit("Volume", unmet, labels, `its volume ${claim.volume} `);
  }
  return undefined;
}

/** Whether a claim waits for its first pod is up to its storage class, which the scheduler has read. */
function mustBeBound({ holdMessage }: PodShape): boolean {
  return holdMessage.includes("unbound immediate PersistentVolumeClaims");
}

function listOf(items: readonly string[], separator = ", "): string {
  return items.slice(0, 3).join(separator) + (items.length > 3 ? ` (and ${items.length - 3} more)` : "");
}
