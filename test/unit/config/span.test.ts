import { expect, it } from "@jest/globals";
import { spanOf } from "../../../src/config/span.js";

const HOUR = 3_600_000;

/** The stretches within three days, found by following `nextChange`, and checked against spans that remember nothing. */
function stretches(cron: string, hours: number, timeZone: string, from: string) {
  const make = () => spanOf({ cron, duration: hours * HOUR, timeZone });
  const span = make();
  const edges: string[] = [];
  let wasInside = false;
  for (let time = Date.parse(from); time < Date.parse(from) + 72 * HOUR; time = span.nextChange(time)!) {
    const isInside = span.includes(time);
    const next = span.nextChange(time)!;
    expect([(time + next) / 2, next - 1].map((at) => make().includes(at))).toEqual([isInside, isInside]);
    if (isInside !== wasInside) edges.push(`${isInside ? "+" : "-"}${new Date(time).toISOString().slice(8, 16)}`);
    wasInside = isInside;
  }
  return edges.join(" ");
}

// prettier-ignore
it.each([
  ["follows the local morning into summer time", "45 7 * * *", 10, "Europe/Berlin", "2027-03-27", "+27T06:45 -27T16:45 +28T05:45 -28T15:45 +29T05:45 -29T15:45"],
  ["begins at the jump if its time is skipped", "30 2 * * *", 1, "Europe/Berlin", "2027-03-27", "+27T01:30 -27T02:30 +28T01:00 -28T02:00 +29T00:30 -29T01:30"],
  ["begins once if its time comes twice", "30 2 * * *", 0.5, "Europe/Berlin", "2027-10-30", "+30T00:30 -30T01:00 +31T00:30 -31T01:00 +01T01:30 -01T02:00"],
  ["lasts real hours across the change", "0 22 * * 6", 6, "America/New_York", "2027-11-06", "+07T02:00 -07T08:00"],
  ["runs on where its stretches overlap", "0 8,10 * * 1", 3, "UTC", "2027-01-03", "+04T08:00 -04T13:00"],
  ["has no gap where they touch", "0 0 * * 1,2", 24, "UTC", "2027-01-03T12:00Z", "+04T00:00 -06T00:00"],
  ["is in force after a start in its middle", "0 22 * * 5", 12, "Asia/Kolkata", "2027-01-02", "+02T00:00 -02T04:30"],
])("a span %s", (_, cron, hours, timeZone, from, expected) => {
  expect(stretches(cron, hours, timeZone, from)).toBe(expected);
});

it("may last a second, and answers for an earlier time after the clock was set back", () => {
  const span = spanOf({ cron: "*/10 * * * * *", duration: 1000, timeZone: "UTC" });
  const start = Date.UTC(2030, 0, 1);
  expect([-1, 0, 999, 1000, 500].map((ms) => span.includes(start + ms))).toEqual([false, true, true, false, true]);
});
