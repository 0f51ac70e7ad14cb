import type { UnwellPod } from "../../../../cluster/types.js";
import type { Retirement } from "../../../../state/group-record.js";
import type { Examination } from "../../../model/actions.js";
import { timeIsUpAt } from "../../../model/observations.js";
import { successorsOf } from "../../../model/retirement.js";
import { equalOr } from "../../../model/with-changes.js";
import { oncePerPass } from "../../step.js";
import type { Case } from "./turn.js";

// Most pods start within this time. An error is believed after it, or after a shorter soak, and unreadiness no sooner.
export const START_UP_MS = 30_000;
// For each workload and place. More would only grow the record.
const PODS_FOLLOWED = 3;

type Place = "new" | "elsewhere" | "unscheduled";

export interface WorkloadVerdict {
  readonly suspects: Retirement["suspects"];
  /** Names a workload that is broken on new members only. */
  readonly broken?: string;
  /** With `broken`: every workload that fails on new members only, even if not for long yet. */
  readonly failing: readonly string[];
  /** A pod that may yet turn out either way, with when it was first seen unwell. */
  readonly doubt?: { readonly message: string; readonly since: number };
}

/** The workloads of the Node's pods that are well, wherever they are not on a new member. */
export function wellWorkloadsOf({ pods, obstacles, unwell }: Examination, current: Case): string[] {
  const unfit = new Set(unwell.filter((pod) => placeOf(pod, current) !== "new").map(({ workload }) => workload));
  // A pod that needs this Node or its disk will run nowhere else.
  const pinned = new Set(
    obstacles.filter(({ reason }) => reason === "LocalVolume" || reason === "SelectsNode").map(({ pod }) => pod.uid),
  );
  for (const { uid, workload } of pods) if (pinned.has(uid)) unfit.add(workload);
  return [...new Set(pods.map(({ workload }) => workload))].filter((workload) => !unfit.has(workload));
}

/** Judges the watched workloads by a look that began at that time. */
export function judgeWorkloads({ unwell }: Examination, at: number, current: Case): WorkloadVerdict {
  const { retirement, seen } = current;
  const { soakMs } = seen.config.replace;
  const sinceOf = ({ uid }: UnwellPod): number => retirement.suspects?.[uid] ?? at;
  const lasts = (pod: UnwellPod): boolean =>
    at >= timeIsUpAt(sinceOf(pod), (pod.error ? Math.min : Math.max)(soakMs, START_UP_MS), seen.podsBackAt);
  const followed: UnwellPod[] = [];
  const failing: string[] = [];
  let broken: string | undefined;
  let doubt: WorkloadVerdict["doubt"];

  for (const workload of retirement.workloads ?? []) {
    const pods = unwell
      .filter((pod) => pod.workload === workload)
      .sort((a, b) => sinceOf(a) - sinceOf(b) || a.uid.localeCompare(b.uid));
    const [onNew = [], elsewhere = [], unscheduled = []] = (["new", "elsewhere", "unscheduled"] as const).map((place) =>
      pods.filter((pod) => placeOf(pod, current) === place).slice(0, PODS_FOLLOWED),
    );
    followed.push(...onNew, ...elsewhere, ...unscheduled);
    // What is broken on old machines too is not the new ones' doing.
    if (elsewhere.some((pod) => pod.error !== undefined || lasts(pod))) continue;
    const proof = onNew.find(lasts);
    if (proof) broken ??= `${workload} fails on new members only: ${describe(proof)}`;
    if (proof || onNew.some(({ error }) => error !== undefined)) failing.push(workload);
    for (const pod of [...onNew, ...unscheduled]) {
      if (!doubt || sinceOf(pod) < doubt.since)
        doubt = { message: `${workload}: ${describe(pod)}`, since: sinceOf(pod) };
    }
  }
  const suspects = followed.length > 0 ? Object.fromEntries(followed.map((pod) => [pod.uid, sinceOf(pod)])) : undefined;
  return { suspects: equalOr(retirement.suspects, suspects), broken, failing, doubt };
}

function describe({ name, nodeName, error }: UnwellPod): string {
  if (nodeName === undefined) return `pod ${name} is not scheduled`;
  return `pod ${name} on ${nodeName} ${error === undefined ? "is not ready" : `has ${error}`}`;
}

const nodesOf = oncePerPass(({ record, members }) => ({
  byName: new Map(members.map(({ member, node }) => [node?.name, member])),
  successors: successorsOf(record),
}));

function placeOf({ nodeName }: UnwellPod, { retirement, successor, group, seen }: Case): Place {
  if (nodeName === undefined) return "unscheduled";
  const { byName, successors } = nodesOf(group, seen);
  const member = byName.get(nodeName);
  if (!member) return "elsewhere";
  const isAlike = member.stamp === successor?.member.stamp && member.stamp !== retirement.stamp;
  return isAlike || successors.has(member.name) ? "new" : "elsewhere";
}
