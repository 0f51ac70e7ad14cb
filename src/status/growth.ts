import type { GroupView, Obstacle } from "../groups/types.js";
import type { GroupSummary } from "./types.js";
import { reasonFrom } from "./wording.js";

const FULL = new Set(["AtMaxSize", "AboveMaxSize", "NoHosts", "NoAddresses"]);

export interface GrowthObstacle extends Obstacle {
  /** The reason as a waiting pod is told it. */
  readonly verdict: "Paused" | "Failing" | "AtMaxSize";
}

/** Why a request for one more member would bring no Node. Failed members fill a group, so a failure comes before that. */
export function growthObstacleOf({ growthObstacle, lastFailure }: GroupView): GrowthObstacle | undefined {
  const failure = lastFailure && {
    reason: reasonFrom(lastFailure.code),
    message: `the last new member failed: ${lastFailure.message}`,
  };
  const paused = growthObstacle?.reason === "Paused";
  const [first, second] = failure && !paused ? [failure, growthObstacle] : [growthObstacle, failure];
  if (!first) return undefined;
  return {
    reason: first.reason,
    message: second ? `${first.message}; ${second.message}` : first.message,
    verdict: paused ? "Paused" : !failure && FULL.has(first.reason) ? "AtMaxSize" : "Failing",
  };
}

type Bounds = Pick<GroupSummary, "minSize" | "maxSize" | "scheduledMinSize" | "maxSizeLimitedBy" | "aboveMaxSize">;

/** The bounds as an operator thinks of them. To hold the autoscaler still, a pause or a replacement tells it narrower ones. */
export function boundsOf(view: GroupView): Bounds {
  const { config, heldMinimum } = view;
  const maxSize = config.paused ? config.maxSize : view.maxSize;
  return {
    minSize: Math.min(heldMinimum, maxSize),
    maxSize,
    scheduledMinSize: heldMinimum > config.minSize ? heldMinimum : undefined,
    maxSizeLimitedBy: maxSize < config.maxSize ? limitOn(view) : undefined,
    aboveMaxSize: view.growthObstacle?.reason === "AboveMaxSize" || view.targetSize > maxSize,
  };
}

/** What accounts for a maximum below the configured one. A replacement may lower it for a moment, and is not named. */
function limitOn({
  config,
  maxSize,
  targetSize,
  kind,
  idleHosts,
  unmatched,
  growthObstacle,
}: GroupView): string | undefined {
  const usableHosts = idleHosts.filter(({ obstacle }) => obstacle === undefined).length;
  if (kind === "pool" && targetSize + usableHosts <= maxSize) return "Hosts";
  if (growthObstacle?.reason === "NoAddresses") return "Addresses";
  if (maxSize + unmatched.length >= config.maxSize) return "UnmatchedMachines";
  return config.addresses && config.addresses.size < config.maxSize ? "Addresses" : undefined;
}
