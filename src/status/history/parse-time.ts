import { z } from "zod";
import { parseDuration } from "../../support/duration.js";
import { plainText } from "../../support/text.js";
import { QueryError } from "./query-error.js";

export const DAY_MS = 24 * 3_600_000;

const moment = z.union([z.iso.date(), z.iso.datetime({ offset: true })]);

/** The time that an age ("12h", "30d"), a date in UTC or an RFC 3339 time stands for. Undefined for empty text. */
export function parseTime(name: string, text: string | undefined, now: number): number | undefined {
  const given = text?.trim();
  if (!given) return undefined;
  if (moment.safeParse(given).success) return Date.parse(given);
  const [, days, rest = ""] = /^(?:(\d+(?:\.\d+)?)d)?(.{0,40})$/.exec(given) ?? [];
  const restMs = days !== undefined && rest === "" ? 0 : parseDuration(rest);
  if (restMs !== undefined) return Math.max(now - Number(days ?? 0) * DAY_MS - restMs, 0);
  throw new QueryError(
    `${name} must be an age such as 12h or 30d, a date such as 2030-01-31 or a time such as 2030-01-31T08:00:00Z, ` +
      `not "${plainText(given, 40)}"`,
  );
}
