import type { WatchHealth } from "../cluster/types.js";
import type { GroupView, Obstacle } from "../groups/types.js";
import { plural } from "../support/text.js";
import type { Census } from "./census.js";
import type { Condition, Load, MemberStatus } from "./types.js";
import { growthObstacleOf } from "./growth.js";
import { andOthers, describeFinding, needsAttention, reasonFrom } from "./wording.js";

/** A condition before it has been compared with the previous one. */
export type Verdict = Omit<Condition, "lastTransitionTime">;
type Answer = Omit<Verdict, "type">;

export interface Watches {
  /** Absent with no cluster. */
  readonly nodes?: WatchHealth;
  readonly pods: WatchHealth;
  readonly budgets: WatchHealth;
}

const WATCH_REASONS = { off: "WatchOff", unsynced: "WatchUnsynced", forbidden: "WatchForbidden", stale: "WatchStale" };

const yes = (reason: string, message = ""): Answer => ({ status: "True", reason, message });
const no = (reason: string, message: string): Answer => ({ status: "False", reason, message });
const unknown = (reason: string, message: string): Answer => ({ status: "Unknown", reason, message });

export function groupVerdicts(view: GroupView, census: Census, load: Load, watches: Watches): Verdict[] {
  const notLoaded = view.notLoaded === undefined ? undefined : unknown("NotLoaded", view.notLoaded);
  return [
    { type: "DriverReachable", ...driverReachable(view) },
    { type: "MachinesReady", ...(notLoaded ?? machinesReady(census, watches)) },
    { type: "WorkloadsHealthy", ...(notLoaded ?? workloadsHealthy(load, watches)) },
    { type: "Drainable", ...(notLoaded ?? drainable(load, watches)) },
    { type: "UpToDate", ...(notLoaded ?? unless(view.rollout, "AllCurrent")) },
    { type: "CanGrow", ...(notLoaded ?? unless(growthObstacleOf(view), "HasRoom")) },
    // A group that cannot load may well know why it is stalled.
    { type: "Operational", ...(!view.stalled && notLoaded ? notLoaded : unless(view.stalled, "Working")) },
  ];
}

export function memberVerdicts(member: MemberStatus, watches: Watches): Verdict[] {
  const nodeless = member.nodeName === undefined ? unknown("NoNode", "the member has no Node") : undefined;
  const unobserved = member.phase === "deleting" ? unknown("Deleting", "the member is being deleted") : nodeless;
  return [
    { type: "Ready", ...memberReady(member, watches) },
    { type: "WorkloadsHealthy", ...(unobserved ?? workloadsHealthy(member, watches)) },
    { type: "Drainable", ...(unobserved ?? drainable(member, watches)) },
  ];
}

/** Gives each verdict a transition time: the previous one, unless its status flipped. */
export function stampConditions(
  verdicts: readonly Verdict[],
  previous: readonly Condition[],
  now: number,
): Condition[] {
  return verdicts.map((verdict) => {
    const same = previous.find(({ type, status }) => type === verdict.type && status === verdict.status);
    return { ...verdict, lastTransitionTime: same?.lastTransitionTime ?? timestamp(now) };
  });
}

/** A time as Kubernetes stores it. */
export function timestamp(time: number): string {
  return `${new Date(time).toISOString().slice(0, 19)}Z`;
}

function unless(obstacle: Obstacle | undefined, reasonIfNone: string): Answer {
  return obstacle ? no(obstacle.reason, obstacle.message) : yes(reasonIfNone);
}

function driverReachable({ driver }: GroupView): Answer {
  if (driver.state === "failing") return no("DriverFailing", driver.message);
  return driver.state === "reachable" ? yes("Listed") : unknown("NotListedYet", "the driver has not answered yet");
}

function machinesReady({ nodes, failed, notReady, troubled }: Census, watches: Watches): Answer {
  if (failed[0]) return no("MachinesFailed", andOthers(`${failed[0].name}: ${failed[0].failure?.message}`, failed));
  if (troubled[0]) return no("MachineTrouble", andOthers(`${troubled[0].name}: ${troubled[0].trouble}`, troubled));
  if (nodes.total === 0) return yes("NoMembers");
  const blind = blindness(watches.nodes);
  if (blind) return blind;
  if (notReady[0]) return no("NodesNotReady", andOthers(`${notReady[0].name} is not ready`, notReady));
  const coming = nodes.total - nodes.ready;
  return coming > 0 ? no("Provisioning", `waiting for ${plural(coming, "member")}`) : yes("AllReady");
}

function memberReady(member: MemberStatus, watches: Watches): Answer {
  if (member.phase === "deleting") return no("Deleting", member.trouble ?? "");
  if (member.failure) return no(reasonFrom(member.failure.code), member.failure.message);
  if (member.trouble !== undefined) return no("MachineTrouble", member.trouble);
  const blind = blindness(watches.nodes);
  if (blind) return blind;
  if (member.ready) return yes("NodeReady");
  return no(member.phase === "joined" ? "NodeNotReady" : "Provisioning", "");
}

function workloadsHealthy(load: Load, watches: Watches): Answer {
  const blind = blindness(watches.pods);
  if (blind) return blind;
  const problems = load.problems.filter(needsAttention);
  const [worst] = problems;
  return worst ? no(reasonFrom(worst.class), andOthers(describeFinding(worst), problems)) : yes("NoProblems");
}

function drainable({ blockers }: Load, watches: Watches): Answer {
  const blind = blindness(watches.pods);
  if (blind) return blind;
  const [first] = blockers;
  if (!first) return blindness(watches.budgets) ?? yes("NoBlockers");
  const culprits = andOthers(describeFinding(first), blockers);
  return no(reasonFrom(first.reason), `would block a scale-down under default settings: ${culprits}`);
}

function blindness(health: WatchHealth | undefined): Answer | undefined {
  return health && health.state !== "fresh" ? unknown(WATCH_REASONS[health.state], health.message) : undefined;
}
