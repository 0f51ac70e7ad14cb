import type { PricingConfig } from "../../config/types.js";
import type { GroupReader } from "../../groups/types.js";
import type { Archive } from "../../state/history/archive.js";
import { costsFormat, type StoredCosts, type StoredSheet } from "../../state/history/formats.js";
import type { Usage, Workloads } from "../../workloads/types.js";
import type { StatusModel } from "../model.js";
import { buildReport, periodOf } from "./build-report.js";
import { DailyTotals, HOUR_MS } from "./daily-totals.js";
import { hourlyRatesOf, unattributed } from "./hourly-rates.js";
import { addTotals, NO_TOTALS, Sheet } from "./sheet.js";
import type { Report, ReportQuery, Totals } from "./types.js";

const BURST_MS = 250;
// Adding up by namespace walks every pod of a group.
const NAMESPACE_PAUSE_MS = 5000;
const QUIET_SAVE_MS = 15 * 60_000;
// Long enough for a failover, a restart or an upgrade, with the quarter of an hour that a crash can lose.
const LONGEST_ESTIMATE_MS = HOUR_MS;
const NOTHING: StoredSheet = { groups: [], namespaces: [] };

interface CostMeterOptions {
  readonly groups: Pick<GroupReader, "view">;
  readonly model: StatusModel;
  readonly workloads: Pick<Workloads, "requestsByNamespace">;
  readonly pricing: () => PricingConfig;
  readonly archive: Archive;
}

export interface GroupCosts {
  readonly id: string;
  readonly perHour: Totals;
  /** Since this replica took over. */
  readonly sinceStart: Totals;
}

interface Account {
  perHour: StoredSheet;
  countedUntil: number;
  sinceStart: Totals;
  namespaces: ReadonlyMap<string, Usage>;
}

/** Counts what each group costs. A group's hourly rates hold from one change to the next, so nothing is polled. */
export class CostMeter {
  readonly #options: CostMeterOptions;
  readonly #accounts = new Map<string, Account>();
  readonly #totals = new DailyTotals();
  readonly #changed = new Set<string>();
  readonly #unasked = new Set<string>();
  readonly #timers = new Map<"rate" | "ask" | "save", () => void>();
  readonly #startedAt: number;
  readonly #save: () => void;
  readonly #unsubscribe: () => void;
  #lastSaved = NOTHING;
  #coveredUntil: number;
  #askAfter = 0;
  #isStopped = false;

  constructor(options: CostMeterOptions) {
    const { model, archive } = options;
    this.#options = options;
    this.#startedAt = model.clock.wallTime();
    this.#coveredUntil = model.clock.now();
    this.#save = archive.keep("costs", {
      format: costsFormat,
      restore: (stored) => this.#restore(stored),
      content: () => this.#content(),
    });
    this.#unsubscribe = model.subscribe({ changed: (groupId) => groupId && this.#groupChanged(groupId) });
    this.repriced();
    this.#rateChanged();
    this.#saveWhenQuiet();
  }

  /** Call this when `pricing` may have changed. */
  repriced(): void {
    for (const id of this.#options.model.groupIds()) this.#groupChanged(id);
  }

  groups(): GroupCosts[] {
    this.#countAll();
    return [...this.#accounts].map(([id, { perHour, sinceStart }]) => ({ id, perHour: totalsOf(perHour), sinceStart }));
  }

  /** Rejects with a `QueryError` if the question is at fault. */
  async report(query: ReportQuery): Promise<Report> {
    const { archive, model } = this.#options;
    const period = periodOf(query, model.clock.wallTime());
    await archive.loaded();
    this.#countAll();
    const report = buildReport(this.#totals.days(model.clock.wallTime()), period);
    return { ...report, warnings: archive.warnings((name) => name === "costs") };
  }

  /** The archive then saves what has been counted. */
  stop(): void {
    this.#rateChanged();
    this.#isStopped = true;
    this.#unsubscribe();
    for (const cancel of this.#timers.values()) cancel();
    this.#save();
  }

  #groupChanged(groupId: string): void {
    this.#unasked.add(groupId);
    this.#rateSoon(groupId);
    this.#once("ask", Math.max(BURST_MS, this.#askAfter - this.#options.model.clock.now()), () => this.#ask());
  }

  #rateSoon(groupId: string): void {
    this.#changed.add(groupId);
    this.#once("rate", BURST_MS, () => this.#rateChanged());
  }

  #ask(): void {
    const { model, workloads } = this.#options;
    this.#askAfter = model.clock.now() + NAMESPACE_PAUSE_MS;
    const ask = async (groupId: string): Promise<void> => {
      const namespaces = await workloads.requestsByNamespace?.(groupId);
      const account = this.#accounts.get(groupId);
      if (!namespaces || !account) return;
      account.namespaces = namespaces;
      this.#rateSoon(groupId);
    };
    // A thread that does not answer shows in the pod watch's health, and its return is a change.
    for (const groupId of this.#unasked) ask(groupId).catch(() => undefined);
    this.#unasked.clear();
  }

  #rateChanged(): void {
    if (this.#isStopped || this.#changed.size === 0) return;
    const { groups, model, pricing } = this.#options;
    const tracked = new Map(model.summaries().map((each) => [each.summary.id, each]));
    for (const id of this.#changed) {
      const account = this.#accountOf(id);
      this.#count(account);
      const [view, group, before] = [groups.view(id), tracked.get(id), totalsOf(account.perHour)];
      if (!view || !group) {
        account.perHour = NOTHING;
        this.#accounts.delete(id);
      } else if (view.notLoaded === undefined) {
        const { summary, census } = group;
        account.perHour = hourlyRatesOf({ view, summary, census, namespaces: account.namespaces }, pricing());
      } else {
        // Its machines run on while it cannot be loaded.
        const last = account.perHour.groups[0] ?? this.#lastSaved.groups.find((row) => row.id === id);
        account.perHour = last ? unattributed(id, last) : NOTHING;
      }
      // With these saved, what a crash loses can be worked out again.
      const after = totalsOf(account.perHour);
      const hasResized = (["nodeHours", "cost", "hostHoursOff"] as const).some((key) => before[key] !== after[key]);
      // The first save of a takeover comes before the pods are known.
      const isNowAttributed = before.unattributedNodeHours > 0 && after.unattributedNodeHours === 0;
      if (hasResized || isNowAttributed) this.#save();
    }
    this.#changed.clear();
  }

  #accountOf(groupId: string): Account {
    const countedUntil = this.#options.model.clock.now();
    const fresh = { perHour: NOTHING, countedUntil, sinceStart: NO_TOTALS, namespaces: new Map() };
    const account = this.#accounts.get(groupId) ?? fresh;
    this.#accounts.set(groupId, account);
    return account;
  }

  /** The length of time is taken from the steady clock, and only its date from the wall clock. */
  #count(account: Account): void {
    // A group that has no rates yet is counted from the start once it has them.
    if (account.perHour === NOTHING) return;
    const { clock } = this.#options.model;
    const [now, wallTime] = [clock.now(), clock.wallTime()];
    const elapsedMs = now - account.countedUntil;
    account.countedUntil = now;
    account.sinceStart = addTotals(account.sinceStart, totalsOf(account.perHour), elapsedMs / HOUR_MS);
    this.#totals.add(account.perHour, wallTime - elapsedMs, wallTime);
  }

  #countAll(): void {
    const { clock } = this.#options.model;
    this.#rateChanged();
    for (const account of this.#accounts.values()) this.#count(account);
    const [now, wallTime] = [clock.now(), clock.wallTime()];
    this.#totals.cover("measuredHours", wallTime - (now - this.#coveredUntil), wallTime);
    this.#coveredUntil = now;
  }

  #restore({ until, perHour, days }: StoredCosts): void {
    const estimatedUntil = Math.min(until + LONGEST_ESTIMATE_MS, this.#startedAt);
    this.#totals.restore(days);
    this.#totals.add(perHour, until, estimatedUntil);
    this.#totals.cover("estimatedHours", until, estimatedUntil);
    this.#totals.cover("missingHours", estimatedUntil, this.#startedAt);
    this.#lastSaved = perHour;
    for (const { id } of perHour.groups) if (this.#accounts.has(id)) this.#rateSoon(id);
  }

  #content(): StoredCosts {
    this.#countAll();
    const until = this.#options.model.clock.wallTime();
    const perHour = new Sheet();
    for (const account of this.#accounts.values()) perHour.add(account.perHour);
    this.#saveWhenQuiet();
    return { until, perHour: perHour.rows(), days: this.#totals.days(until) };
  }

  #saveWhenQuiet(): void {
    this.#timers.get("save")?.();
    this.#timers.delete("save");
    this.#once("save", QUIET_SAVE_MS, this.#save);
  }

  #once(job: "rate" | "ask" | "save", delayMs: number, run: () => void): void {
    if (this.#isStopped || this.#timers.has(job)) return;
    const cancel = this.#options.model.clock.after(delayMs, () => {
      this.#timers.delete(job);
      run();
    });
    this.#timers.set(job, cancel);
  }
}

function totalsOf({ groups }: StoredSheet): Totals {
  return groups[0] ?? NO_TOTALS;
}
