import { z } from "zod";
import { duration } from "../../drivers/kit/duration-schema.js";
import { closestTo } from "../../support/suggestion.js";
import { messageOf } from "../../support/text.js";
import { nextFiring } from "../span.js";

const HOW_TO_WRITE_CRON = 'write "MINUTE HOUR DAY MONTH WEEKDAY", such as "45 7 * * 1-5" for 07:45 on Monday to Friday';
const HOW_TO_WRITE_ZONE = "write UTC or a name from the tz database, such as Europe/Berlin or America/New_York";
// A calendar needs a date to look back to.
const LONGEST_SPAN_MS = 366 * 24 * 3_600_000;

function problemWithCron(cron: string): string | undefined {
  const fields = cron.split(/\s+/);
  if (/^(CRON_)?TZ=/.test(cron)) return "takes no time zone: give that as timeZone";
  // The library would take it for one date.
  if (cron.includes(":")) return `is not a cron expression: ${HOW_TO_WRITE_CRON}`;
  if (/,\s|\s,/.test(cron)) return "has a space beside a comma, which splits one field in two: write a list as 8,12";
  if (!cron.startsWith("@") && fields.length !== 5 && fields.length !== 6) {
    return `has ${fields.length} of 5 fields: ${HOW_TO_WRITE_CRON}`;
  }
  if (fields.length === 6 && cron.includes("?")) {
    return `looks like Quartz or AWS, which order or number the fields differently: ${HOW_TO_WRITE_CRON}`;
  }
  try {
    return nextFiring(cron, "UTC", 0) === undefined ? `names a date that never comes: ${HOW_TO_WRITE_CRON}` : undefined;
  } catch (error) {
    return `${messageOf(error).replace(/^CronPattern: |\.$/g, "")}; ${HOW_TO_WRITE_CRON}`;
  }
}

function problemWithZone(zone: string): string | undefined {
  // Node reads BST as Bangladesh, and EST as a zone with no summer time.
  if (/^(?!UTC|GMT)[A-Z]{3,4}$|^(UTC|GMT)?[+-]/i.test(zone)) {
    return `is an abbreviation or an offset, which does not say when the clocks change: ${HOW_TO_WRITE_ZONE}`;
  }
  try {
    new Intl.DateTimeFormat("en", { timeZone: zone });
    return undefined;
  } catch {
    const meant = closestTo(zone, Intl.supportedValuesOf("timeZone"));
    return `is not a known time zone; ${meant ? `did you mean ${meant}?` : HOW_TO_WRITE_ZONE}`;
  }
}

function checkedText(problemWith: (text: string) => string | undefined): z.ZodString {
  return z
    .string()
    .trim()
    .superRefine((text, context) => {
      const problem = problemWith(text);
      if (problem !== undefined) context.addIssue(problem);
    });
}

/** The keys of a stretch of time that recurs. */
export const spanFields = {
  cron: checkedText(problemWithCron).describe('When it begins, such as "45 7 * * 1-5".'),
  duration: duration()
    .refine((durationMs) => durationMs >= 1000 && durationMs <= LONGEST_SPAN_MS, "must be from 1s to 8784h, a year")
    .describe("How long it lasts."),
  timeZone: checkedText(problemWithZone).default("UTC").describe("The zone of the cron, such as Europe/Berlin."),
};
