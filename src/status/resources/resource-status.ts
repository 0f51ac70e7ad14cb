import { createHash } from "node:crypto";
import { formatResources } from "../../support/quantity.js";
import { memberVerdicts, stampConditions, type Watches } from "../conditions.js";
import type { Amounts, Condition, GroupSummary, Load, MemberStatus } from "../types.js";
import { needsAttention, podsKnown, workloadName } from "../wording.js";
import type { ConfigOutcome } from "./config-outcome.js";

const MOST_FINDINGS = 20;
const OBJECT_NAME = /^[a-z0-9](?:[a-z0-9-]*[a-z0-9])?(?:\.[a-z0-9](?:[a-z0-9-]*[a-z0-9])?)*$/;
// Leaves room for the suffix of an Event's name.
const LONGEST_NAME = 200;
const STARTING_REASONS = ["NotLoaded", "NotListedYet", "WatchUnsynced"];

/** The member's own name, unless a backend chose one that Kubernetes would refuse. */
export function resourceNameOf(memberName: string): string {
  if (memberName.length <= LONGEST_NAME && OBJECT_NAME.test(memberName)) return memberName;
  const lowerCase = memberName.slice(0, 63).toLowerCase();
  const hash = createHash("sha256").update(memberName).digest("hex").slice(0, 10);
  return [...(lowerCase.match(/[a-z0-9]+/g) ?? []), hash].join("-");
}

/** Whether a condition is Unknown only because this process has not looked yet. */
export function isStarting(group: GroupSummary): boolean {
  return group.conditions.some(({ reason }) => STARTING_REASONS.includes(reason));
}

/** A NodeGroup's `status`. A stored condition whose status still holds keeps its time. */
export function nodeGroupStatus(group: GroupSummary, config: ConfigOutcome, stored: object | undefined): object {
  const { driver, paused, minSize, maxSize, scheduledMinSize, maxSizeLimitedBy, aboveMaxSize, idleHosts } = group;
  const unusable = idleHosts.filter(({ obstacle }) => obstacle !== undefined);
  const sizes = {
    targetSize: group.targetSize,
    readyMembers: group.nodes.ready,
    outdatedMembers: group.outdated,
    unmatchedMachines: group.unmatched.length,
    ...present({ scheduledMinSize, maxSizeLimitedBy, aboveMaxSize: aboveMaxSize || undefined }),
    ...(idleHosts.length > 0 && {
      idleHosts: idleHosts.length,
      unusableHosts: unusable.slice(0, MOST_FINDINGS).map(({ name, obstacle }) => ({ name, obstacle })),
    }),
  };
  const current = [...group.conditions, ...config.conditions];
  const conditions = stampConditions(current, [...conditionsIn(stored), ...current], 0);
  return {
    driver,
    paused,
    minSize,
    maxSize,
    ...(config.version !== undefined && { configVersion: config.version }),
    ...(group.notLoaded === undefined && sizes),
    ...loadStatus(group, podsKnown(group)),
    conditions,
  };
}

/** A GroupMember's `status`. The resource itself is the only memory of its transition times. */
export function groupMemberStatus(
  groupId: string,
  member: MemberStatus,
  watches: Watches,
  stored: object | undefined,
  now: number,
): object {
  const { phase, instanceId, machineName, machineState, nodeName, requestedAt, joinedAt, outdated } = member;
  const facts = { phase, instanceId, machineName, machineState, nodeName, requestedAt, joinedAt, outdated };
  const { held, cordoned, retiring, address } = member;
  const marks = { held: held || undefined, cordoned: cordoned || undefined, retiring: retiring && present(retiring) };
  const conditions = stampConditions(memberVerdicts(member, watches), conditionsIn(stored), now);
  return {
    group: groupId,
    ...present({ ...facts, ...marks, address }),
    ...loadStatus(member, podsKnown({ conditions })),
    conditions,
  };
}

/** The API server stores no undefined value, so a status with one would never equal the stored one. */
function present(fields: object): object {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

/** Example pods and pods that merely start or stop are left out: each change to them would be a write. */
function loadStatus(load: Load, known: boolean): object {
  const allocatable = quantities(load.allocatable);
  if (!known) return { allocatable };
  return {
    pods: `${load.pods.ready}/${load.pods.total}`,
    requested: quantities(load.requested),
    allocatable,
    problems: load.problems.filter(needsAttention).slice(0, MOST_FINDINGS).map(storedFinding),
    blockers: load.blockers.slice(0, MOST_FINDINGS).map(storedFinding),
  };
}

function storedFinding(finding: Load["problems" | "blockers"][number]): object {
  const { examplePods, ...rest } = finding;
  return { ...rest, workload: workloadName(finding) };
}

function quantities({ cpu, memory, gpu }: Amounts): Record<string, string> {
  return formatResources(gpu > 0 ? { cpu, memory, gpu } : { cpu, memory });
}

/** The API server has checked their shape against the definition. */
function conditionsIn(stored: { readonly conditions?: readonly Condition[] } | undefined): readonly Condition[] {
  return stored?.conditions ?? [];
}
