import { isSameBackend } from "../drivers/runtime/driver-config.js";
import type { GroupRecord } from "../state/group-record.js";
import { UnusableStateError } from "../state/store.js";
import { wallOffsetOf } from "../support/clock.js";
import type { Logger } from "../support/log.js";
import type { SerialQueue } from "../support/serial-queue.js";
import { messageOf, plainText } from "../support/text.js";
import { eventsOf } from "./decide/events.js";
import { afterRequest, expectsChange, nextRecord, plan, wakeAt, type Stepped } from "./decide/pass.js";
import type { Decision } from "./decide/requests.js";
import { soonest } from "./decide/step.js";
import { unmatchedOf } from "./decide/steps/adopt.js";
import { wrongDriverFor } from "./decide/steps/backend.js";
import { refillBackoffAfter, type RefillBackoff } from "./decide/steps/minimum.js";
import { countAbsences } from "./decide/steps/vanish.js";
import { notLoadedView, viewOf } from "./decide/view.js";
import type { GroupHost } from "./group-host.js";
import type { MatchedGroup } from "./match/match-group.js";
import { callsDriver } from "./model/actions.js";
import { cameUp, memberChanges } from "./model/member-changes.js";
import { nodesAreStale, type Absence, type Observations } from "./model/observations.js";
import type { TimedListing } from "./model/timed-listing.js";
import { Refusal } from "./refusal.js";
import { Executor, type Batch } from "./runtime/executor.js";
import { giveWay, isLarge } from "./runtime/give-way.js";
import { logEvent } from "./runtime/log-events.js";
import { matchAhead, matchNow, type Matcher } from "./runtime/match-ahead.js";
import { PassTimer } from "./runtime/pass-timer.js";
import { Poller } from "./runtime/poller.js";
import { differs, type Setup } from "./runtime/setup.js";
import { StoredRecord } from "./runtime/stored-record.js";
import { WatchReturn } from "./runtime/watch-return.js";
import type { ChangeContext, GroupView } from "./types.js";

// A burst of events shares one pass.
const PASS_DELAY_MS = 20;
const RETRY_MS = 1000;
const UNUSABLE_STATE_RETRY_MS = 15_000;

/** The shell around one group's decisions: it feeds them observations, saves what they decide, and then acts. */
export class Group {
  view: GroupView;
  /** Set while the stored state needs a person. */
  unusableState?: UnusableStateError;
  readonly #stored: StoredRecord;
  readonly #poller: Poller;
  readonly #executor: Executor;
  readonly #timer: PassTimer;
  readonly #log: Logger;
  readonly #returns = { nodes: new WatchReturn(), pods: new WatchReturn() };
  #setup: Setup;
  #active = false;
  /** The record as of the last pass or request. Undefined while the group is not loaded. */
  #matched?: MatchedGroup;
  #absences: ReadonlyMap<string, Absence> = new Map();
  #refill: RefillBackoff = { failures: 0, notBefore: 0 };
  #loadedAt = 0;
  #wasReconfigured = false;
  #resizeAskedAt = 0;
  #saveError?: string;
  #stuckCall?: string;

  /** `queue` is shared with any earlier group of that id, whose last save may still be under way. */
  constructor(
    setup: Setup,
    private readonly host: GroupHost,
    private readonly queue: SerialQueue,
  ) {
    const { clock, store } = host;
    const { config, driver } = setup;
    this.#setup = setup;
    this.#log = host.log.child({ group: config.id });
    this.#stored = new StoredRecord(store, config.id, driver.kind, clock);
    this.#timer = new PassTimer(clock, queue, () => this.#pass());
    this.#poller = new Poller({
      clock,
      intervalMs: () => this.#setup.driver.config.pollIntervalMs,
      list: async (began) => {
        const { driver, driverGroup } = this.#setup;
        const result = await driver.list({ group: driverGroup, proceed: () => (began(), this.#mayAct()) });
        return isSameBackend(driver.config.identity, this.#setup.driver.config.identity)
          ? result
          : { status: "skipped" };
      },
      polled: (listing, errorBefore) => this.#polled(listing, errorBefore),
    });
    this.#executor = new Executor({
      ...host,
      log: this.#log,
      current: (planned) =>
        this.#mayAct() && planned === this.#setup && !this.#stored.needsLoad ? this.#matched : undefined,
      observe: () => this.#observe(),
      ended: ({ operation }) => {
        if (callsDriver(operation) && this.#executor.attempts.runningDriverCalls === 0) this.#poller.nudge();
        this.wake();
      },
    });
    this.view = notLoadedView("its state is being read", driver.kind, this.#observe());
  }

  /** Starts the group, or carries on under a new configuration. */
  run(setup: Setup): void {
    if (!isSameBackend(setup.driver.config.identity, this.#setup.driver.config.identity)) this.#poller.forget();
    this.#wasReconfigured ||= differs(setup, this.#setup);
    this.#setup = setup;
    this.#active = true;
    if (this.#stored.record) this.#poller.start();
    this.#poller.nudge();
    this.#wakeAt(this.host.clock.now());
  }

  /** Starts nothing more and refuses changes. Reads go on. Resolves once the store has the record that is in memory. */
  halt(): Promise<void> {
    this.#active = false;
    this.#poller.stop();
    this.#timer.cancel();
    return this.queue.run(async () => {
      const { record, isStored, needsLoad, saveAt } = this.#stored;
      // This also takes back a change that was saved after its caller had gone.
      if (record && isStored && !needsLoad && saveAt !== undefined && this.host.mayAct()) await this.#trySave(record);
    });
  }

  /** Asks for a pass soon. */
  wake(delayMs = PASS_DELAY_MS): void {
    this.#wakeAt(this.host.clock.now() + delayMs);
  }

  /** Decides a request, saves the result and only then resolves. The calls that it needs follow in the background. */
  change(
    cause: string,
    decide: (group: MatchedGroup, seen: Observations) => Decision,
    { signal }: ChangeContext,
  ): Promise<void> {
    return this.queue.run(async () => {
      const match = await this.#matchAhead();
      const { id, paused } = this.#setup.config;
      const { record: stored, needsLoad } = this.#stored;
      // The caller has given up, and will act as if the request had failed.
      if (signal?.aborted) throw new Refusal("unavailable", "the call ended before its turn came");
      if (!this.#mayAct()) throw new Refusal("unavailable", `this process is no longer in charge of group ${id}`);
      const seen = this.#observe();
      const obstacle =
        stored && !needsLoad
          ? (this.view.notLoaded ?? wrongDriverFor(stored, seen))
          : (this.view.notLoaded ?? "its state has changed");
      if (!stored || obstacle !== undefined) throw new Refusal("unavailable", `group ${id} is not loaded: ${obstacle}`);
      if (paused) throw new Refusal("precondition", `group ${id} is paused`);

      const found = match(stored, seen);
      const { record, refusal } = decide(found, seen);
      if (record !== stored) {
        const requested = afterRequest(found, record, cause, seen);
        const batch = this.#prepare(found, requested, seen);
        const error = await this.#trySave(requested.group.record, signal);
        if (error === undefined) await this.#takeUp(found, requested, batch, seen);
        this.wake(0);
        if (error !== undefined)
          throw new Refusal("unavailable", `the change to group ${id} could not be saved: ${error}`);
      }
      if (!this.host.mayAct()) throw new Refusal("unavailable", "this process lost the lead while it saved the change");
      if (refusal) throw refusal;
    });
  }

  #mayAct(): boolean {
    return this.#active && this.host.mayAct();
  }

  #wakeAt(at: number | undefined): void {
    if (this.#active && at !== undefined) this.#timer.wakeAt(at);
  }

  #observe(): Observations {
    const { host } = this;
    const { clock, cluster, arrivals } = host;
    const { config, driver, driverNames } = this.#setup;
    const { identity, listLagMs, timeoutMs } = driver.config;
    const wallOffset = wallOffsetOf(clock);
    const now = clock.now();
    return {
      now,
      wallTime: clock.wallTime(),
      wallOffset,
      owner: host.owner,
      config,
      driver: { identity, listLagMs, timeoutMs, canRestart: driver.canRestart },
      driverNames,
      wasReconfigured: this.#wasReconfigured,
      loadedAt: this.#loadedAt,
      listing: this.#poller.listing,
      listingFault: this.#poller.fault,
      absences: this.#absences,
      attempts: this.#executor.attempts,
      nodes: cluster?.nodes,
      nodesWereListed: arrivals.wereListed,
      pods: cluster?.pods && cluster.podIndex,
      nodesBackAt: this.#returns.nodes.lastAt(cluster?.nodes.health, now),
      podsBackAt: this.#returns.pods.lastAt(cluster?.podIndex?.health, now),
      refillNotBefore: this.#refill.notBefore,
      resizeAskedAt: this.#resizeAskedAt,
      stuckCall: this.#stuckCall,
      saveError: this.#saveError,
      fullness: this.#stored.fullness,
      otherClaimant: (claim) => host.otherClaimant(config.id, claim),
      firstSeenAt: (node) => arrivals.firstSeenAt(node),
      registeredAt: (node) => arrivals.registeredAt(node, wallOffset),
    };
  }

  #matchAhead(): Promise<Matcher> {
    return matchAhead(this.#stored.record, () => this.#observe(), this.host);
  }

  #polled(listing: TimedListing | undefined, errorBefore: string | undefined): void {
    const { record } = this.#stored;
    const error = this.#poller.fault?.message;
    if (listing && record) {
      this.#absences = wrongDriverFor(record, this.#observe())
        ? new Map()
        : countAbsences(this.#absences, record, listing);
      this.#executor.attempts.prune(record, listing);
    }
    if (error !== undefined && error !== errorBefore) this.#log.error({ error }, "cannot list machines");
    if (error === undefined && errorBefore !== undefined) this.#log.info("listing machines works again");
    this.wake(0);
  }

  async #pass(): Promise<void> {
    if (!this.#mayAct()) return this.wake(RETRY_MS);
    try {
      if (this.#stored.needsLoad) await this.#load();
      const match = await this.#matchAhead();
      if (!this.#mayAct()) return this.wake(RETRY_MS);
      if (this.#stored.record) await this.#reconcile(this.#stored.record, match);
      this.unusableState = undefined;
    } catch (error) {
      const message = plainText(messageOf(error), 1000);
      if (message !== this.view.notLoaded) this.#log.error({ error: message }, "cannot use the group's state");
      this.unusableState = error instanceof UnusableStateError ? error : undefined;
      this.#showNotLoaded(message);
      this.wake(this.unusableState ? UNUSABLE_STATE_RETRY_MS : RETRY_MS);
    }
  }

  async #load(): Promise<void> {
    await this.#stored.load();
    this.#loadedAt = this.host.clock.now();
    if (this.#stored.isStored) this.#executor.attempts.inherit(this.#loadedAt);
    if (this.#active) this.#poller.start();
  }

  async #reconcile(record: GroupRecord, match: Matcher): Promise<void> {
    const seen = this.#observe();
    const wrongDriver = wrongDriverFor(record, seen);
    if (wrongDriver !== undefined) {
      // Its listing may yet show that it is the same backend.
      if (seen.listing || seen.listingFault) throw new UnusableStateError(wrongDriver);
      return this.#showNotLoaded("its machines are being listed");
    }
    const found = match(record, seen);
    if (!this.#stored.isStored) {
      // With nothing stored, only the backend and the cluster can say how large the group is.
      if (!seen.listing) return this.#showNotLoaded(seen.listingFault?.message ?? "its machines are being listed");
      if (nodesAreStale(seen) && unmatchedOf(found, seen).length > 0) {
        return this.#showNotLoaded("it has machines but no state, and the cluster's Nodes cannot be read yet");
      }
    }
    const { learnt, intended } = nextRecord(found, seen);
    this.#wasReconfigured = false;
    const intends = intended.group.record !== learnt.group.record;
    // Planned before the save, so that it fits the observations. Whatever comes in meanwhile has its own pass.
    const batch = this.#prepare(found, intended, seen);
    const nextAt = wakeAt(intended.group, seen);
    this.#poller.setBusy(expectsChange(intended.group, seen));
    this.#stored.note(learnt.group.record);
    const mustSave = intends || (this.#stored.saveAt ?? Infinity) <= seen.now;
    const error = mustSave ? await this.#trySave(intended.group.record) : undefined;
    this.#timer.countPass(intended.group.record, seen.now);
    if (error === undefined) await this.#takeUp(found, intended, batch, seen);
    else if (!this.#stored.isStored) throw new Error(error);
    // What was saved earlier still goes ahead. The plan is made afresh, because calls may have ended meanwhile.
    else await this.#takeUp(found, learnt, undefined, seen);
    this.#wakeAt(
      soonest(seen, [nextAt, batch.nextAt, error === undefined ? this.#stored.saveAt : seen.now + RETRY_MS]),
    );
  }

  /** Plans the calls for a record that is about to be saved. */
  #prepare(before: MatchedGroup, { group }: Stepped, seen: Observations): Batch {
    const { record } = group;
    this.#executor.attempts.noteNewMembers(memberChanges(before.record, record));
    // Claimed before the save, or another group that lists the same host could pick it meanwhile.
    if (record.members.length > before.record.members.length) this.host.claim(seen.config.id, group.claims);
    const asksForResize = record.resizePending && !before.record.resizePending;
    if (asksForResize) this.#resizeAskedAt = seen.now;
    if (asksForResize) this.#poller.nudge();
    return this.#executor.batchOf(
      plan(group, asksForResize ? { ...seen, resizeAskedAt: seen.now + 1 } : seen),
      this.#setup,
    );
  }

  /** Gives the reason if the save failed. */
  async #trySave(record: GroupRecord, signal?: AbortSignal): Promise<string | undefined> {
    try {
      await this.#stored.save(record, signal);
      return (this.#saveError = undefined);
    } catch (error) {
      const message = plainText(messageOf(error));
      if (signal?.aborted) return message;
      if (message !== this.#saveError) this.#log.error({ error: message }, "cannot save the group's state");
      return (this.#saveError = message);
    }
  }

  /** Acts on a record that has been taken up, shows it, and tells what has happened. */
  async #takeUp(before: MatchedGroup, after: Stepped, planned: Batch | undefined, seen: Observations): Promise<void> {
    const { group } = after;
    const { clock } = this.host;
    // To all else, the gaps in a large group's work look like a save that takes a little longer.
    if (isLarge(group.record)) await giveWay(clock);
    const changes = memberChanges(before.record, group.record);
    this.#refill = refillBackoffAfter(this.#refill, changes, seen);
    const batch = planned ?? this.#replan(group.record);
    this.#stuckCall = batch.stuckCall;
    const isSame =
      seen.saveError === this.#saveError &&
      seen.stuckCall === this.#stuckCall &&
      seen.fullness === this.#stored.fullness;
    const shown = isSame
      ? seen
      : { ...seen, saveError: this.#saveError, stuckCall: this.#stuckCall, fullness: this.#stored.fullness };
    const view = viewOf(group, shown, this.view);
    if (isLarge(group.record)) await giveWay(clock);

    this.#matched = group;
    this.#executor.run(batch);
    this.view = view;
    this.host.publish(view, { group, seen });
    for (const event of eventsOf(before, after, changes, seen)) {
      logEvent(event, this.#log);
      this.host.announce(event);
    }
    for (const { requestedAt, adopted } of cameUp(changes, seen)) {
      if (!adopted) this.host.joined?.(seen.config.id, (seen.now - requestedAt) / 1000);
    }
  }

  #replan(record: GroupRecord): Batch {
    const seen = this.#observe();
    return this.#executor.batchOf(plan(matchNow(record, seen), seen), this.#setup);
  }

  #showNotLoaded(reason: string): void {
    this.#matched = undefined;
    this.view = notLoadedView(reason, this.#setup.driver.kind, this.#observe(), this.view);
    this.host.publish(this.view);
  }
}
