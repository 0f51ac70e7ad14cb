import type { CountOrPercent } from "../../config/types.js";
import type { GroupRecord, Member, Retirement } from "../../state/group-record.js";
import type { Retiring } from "../types.js";
import { indexedBy } from "./indexed.js";
import { countsTowardsTarget } from "./member.js";

const findRetirement = indexedBy<Retirement>(({ member }) => member);

export function retirementOf({ retirements }: GroupRecord, memberName: string): Retirement | undefined {
  return findRetirement(retirements, memberName);
}

export function successorsOf({ retirements = [] }: GroupRecord): ReadonlySet<string | undefined> {
  return new Set(retirements.flatMap(({ successor }) => successor ?? []));
}

/** Whether it was made from a revision that has broken a workload. */
export function isFaulty({ stamp }: Member, { rollout }: GroupRecord): boolean {
  return stamp !== undefined && stamp === rollout?.faultyStamp;
}

/** Whether it may have a machine that the group would not have otherwise. */
export function takesSurge({ way }: Retirement): boolean {
  return way === "surge" || way === "roll-back";
}

/** By how much the target size will have fallen once the retirements are over. In-place ones make it negative. */
export function extraMembersOf({ record }: { readonly record: GroupRecord }): number {
  if (!record.retirements) return 0;
  const counted = new Set(record.members.filter(countsTowardsTarget).map(({ name }) => name));
  let extra = 0;
  for (const { member, way, step, successor = "", returnsTo } of record.retirements) {
    const count = Number(counted.has(member)) + Number(counted.has(successor));
    // One that stands in for a member which is going takes its place.
    const staysOn = step === "spare" && returnsTo !== undefined && !counted.has(returnsTo);
    if (way === "roll-back") extra += staysOn ? 0 : count;
    else if (way === "surge") extra += Math.max(count - 1, 0);
    else if (way === "in-place") extra += count - 1;
  }
  return extra;
}

export function countOf(limit: CountOrPercent, size: number, round: (exact: number) => number): number {
  return "count" in limit ? limit.count : round((size * limit.percent) / 100);
}

/** Each step as status and Events name it. */
export const STEP_NAMES: Readonly<Record<Retirement["step"], Retiring["step"]>> = {
  launching: "Surging",
  draining: "Draining",
  soaking: "Soaking",
  deleting: "Deleting",
  spare: "Waiting",
  stopping: "Restarting",
  restarting: "Restarting",
  recovering: "Restarting",
};
