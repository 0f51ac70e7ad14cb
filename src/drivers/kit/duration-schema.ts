import { z } from "zod";
import { parseDuration } from "../../support/duration.js";

const HOW_TO_WRITE = "write a duration with the units h, m, s or ms, such as 30s or 1h30m";

/**
 * A schema that turns "30s" into milliseconds. Give it a default with `.prefault("30s")` or `.default(30_000)`.
 * Zero is the only number that needs no unit.
 */
export function duration(): z.ZodType<number, string | number> {
  return z.union([z.string(), z.number()], HOW_TO_WRITE).transform((value, context) => {
    // A space between digits stays, and is refused: "1 30m" is not 130 minutes.
    const text = String(value)
      .trim()
      .replace(/ *([a-z]+) */g, "$1");
    const durationMs = text === "0" ? 0 : parseDuration(text);
    if (durationMs !== undefined && Number.isSafeInteger(durationMs)) return durationMs;
    context.addIssue(problemWith(text));
    return z.NEVER;
  });
}

function problemWith(text: string): string {
  if (/^\d+(\.\d+)?$/.test(text)) return `has no unit: write ${text}s for seconds or ${text}m for minutes`;
  const [, days] = /^(\d+)d(ays?)?$/.exec(text) ?? [];
  return days === undefined
    ? HOW_TO_WRITE
    : `is in days: write a duration in hours, which makes it ${Number(days) * 24}h`;
}
