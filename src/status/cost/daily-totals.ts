import type { StoredDay, StoredSheet } from "../../state/history/formats.js";
import { DAY_MS } from "../history/parse-time.js";
import { rounded, Sheet } from "./sheet.js";
import type { Coverage } from "./types.js";

export const HOUR_MS = 3_600_000;
const MOST_DAYS = 400;
// Of JSON. Even with random names and figures, this packs into the 1 MiB of a ConfigMap.
const MOST_CHARACTERS = 1_400_000;

interface Day {
  readonly sheet: Sheet;
  readonly coverage: Record<keyof Coverage, number>;
}

/** A sheet for each day in UTC. Days that are over are kept as their rows, which are cheap to save and to add up. */
export class DailyTotals {
  readonly #open = new Map<string, Day>();
  readonly #closed = new Map<string, { readonly day: StoredDay; readonly characters: number }>();

  /** Counts what runs at these hourly rates between two wall times. */
  add(perHour: StoredSheet, from: number, to: number): void {
    for (const [date, hours] of hoursByDate(from, to)) this.#day(date).sheet.add(perHour, hours);
  }

  cover(how: keyof Coverage, from: number, to: number): void {
    for (const [date, hours] of hoursByDate(from, to)) this.#day(date).coverage[how] += hours;
  }

  restore(days: readonly StoredDay[]): void {
    for (const day of days) {
      const open = this.#open.get(day.date) ?? (this.#closed.has(day.date) ? this.#day(day.date) : undefined);
      if (open) addDay(open, day);
      else this.#close(day);
    }
  }

  /** Oldest first. Those that are past the limits are forgotten. */
  days(now: number): StoredDay[] {
    const all = new Map(this.#closed);
    for (const [date, { sheet, coverage }] of this.#open) {
      const day = { date, ...rounded(coverage), ...sheet.rows() };
      all.set(date, { day, characters: JSON.stringify(day).length });
      if (date !== dateOf(now)) this.#close(day);
    }
    const kept: StoredDay[] = [];
    let total = 0;
    for (const [date, { day, characters }] of [...all].sort(([a], [b]) => (a < b ? 1 : -1))) {
      total += characters;
      if (kept.length < MOST_DAYS && total <= MOST_CHARACTERS) kept.push(day);
      else this.#closed.delete(date);
    }
    return kept.reverse();
  }

  #close(day: StoredDay): void {
    this.#open.delete(day.date);
    this.#closed.set(day.date, { day, characters: JSON.stringify(day).length });
  }

  #day(date: string): Day {
    let day = this.#open.get(date);
    if (day) return day;
    day = { sheet: new Sheet(), coverage: { measuredHours: 0, estimatedHours: 0, missingHours: 0 } };
    const closed = this.#closed.get(date);
    if (closed) addDay(day, closed.day);
    this.#closed.delete(date);
    this.#open.set(date, day);
    return day;
  }
}

function dateOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}

function addDay({ sheet, coverage }: Day, day: StoredDay): void {
  sheet.add(day);
  coverage.measuredHours += day.measuredHours;
  coverage.estimatedHours += day.estimatedHours;
  coverage.missingHours += day.missingHours;
}

function* hoursByDate(from: number, to: number): Iterable<[date: string, hours: number]> {
  for (let start = Math.max(from, to - MOST_DAYS * DAY_MS); start < to;) {
    const end = Math.min((Math.floor(start / DAY_MS) + 1) * DAY_MS, to);
    yield [dateOf(start), (end - start) / HOUR_MS];
    start = end;
  }
}
