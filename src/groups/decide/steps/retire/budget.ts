import type { RetireReason, Retirement } from "../../../../state/group-record.js";
import { memberNamed, type MatchedGroup, type MatchedMember } from "../../../match/match-group.js";
import { countsTowardsTarget, hasJoined, isComing } from "../../../model/member.js";
import { isReady } from "../../../model/node.js";
import { currentListing, nodesAreFresh, type Observations } from "../../../model/observations.js";
import { countOf, extraMembersOf, successorsOf, takesSurge } from "../../../model/retirement.js";
import { isOutdated } from "../../../model/revision.js";
import type { Obstacle } from "../../../types.js";
import { rulesOf } from "../../kinds/index.js";
import { JUST_SWITCHED_OFF } from "../../kinds/pool-hosts.js";
import { limitsOf } from "../../limits.js";
import { canTakePods } from "./fitness.js";
import { obstacleToRepair } from "./health.js";
import { lacksWayBack } from "./spare.js";

// The autoscaler stops using a group when the nodes that are missing, and that it did not ask for, are more than 3
// and more than 45% of those that have registered.
const BOOTING_ALWAYS_ALLOWED = 3;
const BOOTING_PER_READY = 0.45;

export type Slot = Pick<Retirement, "way" | "successor">;

/** How many retirements may begin in one pass, and in which way. Each `take` uses up what it gives. */
export class Budget {
  readonly #free: { surge: number; inPlace: number; remove: number; repair: number; room: number; booting: number };
  readonly #spares: string[] = [];
  /** By the member that each stands in for, which alone may take it over. */
  readonly #standIns = new Map<string | undefined, string>();
  readonly #maxSurge: number;
  readonly #maySurge: boolean;
  readonly #mayGoInPlace: boolean;
  readonly #isGrowing: boolean;
  #hasGiven = false;
  readonly #obstacles = new Map<string, Obstacle | undefined>();

  constructor(
    private readonly group: MatchedGroup,
    private readonly seen: Observations,
  ) {
    const { record, members } = group;
    const { retirements = [], rollout } = record;
    const { replace } = seen.config;
    const { target, room } = limitsOf(group, seen);
    const size = target - extraMembersOf(group);
    const maxSurge = countOf(replace.maxSurge, size, Math.ceil);
    const maxUnavailable = Math.max(countOf(replace.maxUnavailable, size, Math.floor), maxSurge === 0 ? 1 : 0);
    const count = (holds: (retirement: Retirement) => boolean): number => retirements.filter(holds).length;
    const unlaunched = count(({ step, successor }) => step === "launching" && successor === undefined);
    const ready = members.filter(({ node }) => isReady(node)).length;
    this.#free = {
      surge: maxSurge - count(takesSurge),
      inPlace: maxUnavailable - count(({ way }) => way === "in-place"),
      remove: Math.max(maxSurge, maxUnavailable) - count(({ way }) => way === "remove"),
      repair: 1 - count(({ reason, way }) => reason === "Unhealthy" && way !== "roll-back"),
      room: room - unlaunched,
      booting:
        Math.max(BOOTING_ALWAYS_ALLOWED, Math.floor(ready * BOOTING_PER_READY)) -
        count(({ step }) => step === "launching"),
    };
    this.#mayGoInPlace = maxUnavailable > 0;
    this.#maxSurge = maxSurge;
    this.#maySurge = maxSurge > 0 && seen.now >= (rollout?.fullUntil ?? 0);
    for (const spare of retirements.filter(({ step }) => step === "spare")) {
      if (lacksWayBack(spare, group)) this.#standIns.set(spare.returnsTo, spare.member);
      else if (this.#isFit(memberNamed(group, spare.member))) this.#spares.push(spare.member);
    }
    const successors = successorsOf(record);
    // One that cannot be timed out, because its Node is in doubt, must not hold a rollout up for ever.
    this.#isGrowing = members.some(
      ({ member }) =>
        isComing(member, seen) &&
        !successors.has(member.name) &&
        seen.now < member.requestedAt + seen.config.provisionTimeoutMs,
    );
  }

  /** What keeps every retirement of that reason from beginning. */
  obstacleTo(reason: RetireReason, isRemoval: boolean): Obstacle | undefined {
    const key = isRemoval ? "" : reason;
    if (!this.#obstacles.has(key)) this.#obstacles.set(key, this.#findObstacle(reason, isRemoval));
    return this.#obstacles.get(key);
  }

  takeRepair(): boolean {
    return this.#free.repair-- > 0;
  }

  /** Undefined if it has only to wait its turn. */
  take(reason: RetireReason, isRemoval: boolean, { member, node }: MatchedMember): Slot | Obstacle | undefined {
    const free = this.#free;
    if (isRemoval) return free.remove-- > 0 ? { way: "remove" } : undefined;
    const isRepair = reason === "Unhealthy";
    const isBackingOff = this.seen.now < (this.group.record.rollout?.notBefore ?? 0);
    // When the autoscaler gives up on its own increase, it takes back whatever is booting.
    if ((isRepair && free.repair <= 0) || this.#isGrowing || isBackingOff) return undefined;
    const hasRoom = this.#maySurge && free.room > 0;
    // A Node that is dead is unavailable already.
    const slot =
      this.#takeSurge(hasRoom, this.#standIns.get(member.name)) ??
      (free.inPlace-- > 0 || (isRepair && !isReady(node)) ? { way: "in-place" as const } : undefined);
    if (slot && isRepair) free.repair -= 1;
    this.#hasGiven ||= slot !== undefined;
    if (!slot && !this.#mayGoInPlace && this.#standIns.size >= this.#maxSurge) {
      const [name] = this.#standIns.values();
      return {
        reason: "Blocked",
        message: `replace.maxSurge is used up by ${name}, which stands in for another member`,
      };
    }
    if (this.#hasGiven || hasRoom || this.#mayGoInPlace || this.group.record.retirements) return slot;
    const idle = rulesOf(this.group).idleHosts(this.group, this.seen);
    if (idle.some(({ obstacle }) => obstacle === JUST_SWITCHED_OFF)) return undefined;
    const shortage = free.room > 0 ? "has a backend that is full" : limitsOf(this.group, this.seen).shortage.message;
    return {
      reason: "Blocked",
      message: `the group ${shortage}; set replace.maxUnavailable to replace members in place`,
    };
  }

  #takeSurge(hasRoom: boolean, standIn: string | undefined): Slot | undefined {
    const free = this.#free;
    const matched = memberNamed(this.group, standIn);
    const successor = matched && canTakePods(matched) ? standIn : this.#spares.shift();
    if (successor !== undefined) return { way: "surge", successor };
    if (!hasRoom || free.surge <= 0 || free.booting <= 0) return undefined;
    free.surge -= 1;
    free.room -= 1;
    free.booting -= 1;
    return { way: "surge" };
  }

  #isFit(matched: MatchedMember | undefined): boolean {
    if (!matched || this.group.record.rollout?.halted) return false;
    const { member, node } = matched;
    return (
      countsTowardsTarget(member) && hasJoined(member) && isReady(node) && !isOutdated(member.stamp, this.seen.config)
    );
  }

  #findObstacle(reason: RetireReason, isRemoval: boolean): Obstacle | undefined {
    const { group, seen } = this;
    const { rollout, outage } = group.record;
    const blocked = (message: string | undefined): Obstacle | undefined =>
      message === undefined ? undefined : { reason: "Blocked", message };
    if (seen.config.paused) return blocked("the group is paused");
    if (!seen.pods) return blocked("a drain needs kubernetes.watchPods");
    if (!nodesAreFresh(seen)) return blocked("the Node watch is not fresh");
    if (seen.pods.health.state !== "fresh") return blocked(`the pod watch is not fresh: ${seen.pods.health.message}`);
    if (!currentListing(seen)) return blocked("the group's machines cannot be listed");
    if (reason === "Unhealthy") return blocked(obstacleToRepair(group, seen));
    if (isRemoval) return undefined;
    if (rollout?.halted) return { reason: "Halted", message: rollout.halted.message };
    if (reason === "Requested") return undefined;
    if (outage) return blocked("most of the group is missing or unready, or was a moment ago");
    const { windows } = seen.config.replace;
    const isOpen = windows.length === 0 || windows.some((window) => window.includes(seen.wallTime));
    return isOpen ? undefined : { reason: "OutsideWindow", message: "no window of replace.windows is open" };
  }
}
