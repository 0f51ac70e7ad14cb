import { Cron } from "croner";
import type { Span } from "./types.js";

/** The first time after `after` at which a cron expression fires. Throws if it cannot read the expression. */
export function nextFiring(cron: string, timeZone: string, after: number): number | undefined {
  // Not kept, since each takes 80 KB. Sloppy ranges are those such as 0/15, which a CronJob takes too.
  const pattern = new Cron(cron, { timezone: timeZone, mode: "5-or-6-parts", sloppyRanges: true });
  return pattern.nextRun(new Date(after))?.getTime();
}

/**
 * Begins whenever `cron` fires, and lasts `durationMs` of real time. A time is inside if the first start since one
 * duration before it has come already, which holds however the stretches overlap.
 */
export function spanOf({ cron, timeZone, duration }: { cron: string; timeZone: string; duration: number }): Span {
  let known = { from: Infinity, until: -Infinity, isInside: false };
  const at = (time: number): typeof known => {
    if (time >= known.from && time < known.until) return known;
    const start = nextFiring(cron, timeZone, time - duration) ?? Infinity;
    const isInside = start <= time;
    return (known = { from: time, until: isInside ? start + duration : start, isInside });
  };
  return {
    includes: (time) => at(time).isInside,
    nextChange(time) {
      const { until } = at(time);
      return until === Infinity ? undefined : until;
    },
  };
}
