import type { GroupRecord } from "../state/group-record.js";
import { UnusableStateError } from "../state/store.js";
import { sleep } from "../support/clock.js";
import type { Logger } from "../support/log.js";
import { messageOf } from "../support/text.js";
import { callsDriver, type Action } from "./model/actions.js";
import { unmatchedOf } from "./decide/adoption.js";
import { countAbsences } from "./decide/departures.js";
import { Executor, type Setup } from "./runtime/executor.js";
import type { GroupHost, ViewSource } from "./group-host.js";
import { logChanges } from "./runtime/log-events.js";
import { RULES } from "./decide/kinds/index.js";
import type { KindRules } from "./decide/kinds/rules.js";
import { StoredRecord } from "./runtime/stored-record.js";
import { cameUp, memberChanges } from "./model/member-changes.js";
import { holdAfter, type Hold } from "./decide/minimum.js";
import { observe } from "./decide/observe.js";
import { paceOf } from "./decide/pace.js";
import { plan } from "./decide/plan.js";
import { Poller } from "./runtime/poller.js";
import { Refusal } from "./refusal.js";
import type { Decision } from "./decide/requests.js";
import { matchGroup, type MatchedGroup } from "./match/match-group.js";
import type { ChangeContext, GroupView } from "./types.js";
import { notLoadedView, viewOf } from "./decide/view.js";
import { nodesAreStale, type Absence, type TimedListing, type Observations } from "./model/observations.js";

// A burst of events shares one pass and one save.
const PASS_DELAY_MS = 20;
// An RPC takes a few turns of the event loop. With no gap it would wait for a pass as well as for the work before.
const GAP_BEFORE_PASS_MS = 5;
// Timeouts and retries are noticed by a pass at this pace, which runs only while something is unsettled.
const TICK_MS = 1000;
const UNUSABLE_STATE_RETRY_MS = 15_000;

/** The shell around one group's decisions: it feeds them observations, saves what they decide, and then acts. */
export class Group {
  view: GroupView;
  /** Set while the stored state needs a person. */
  unusableState?: UnusableStateError;
  readonly #rules: KindRules;
  readonly #stored: StoredRecord;
  readonly #poller: Poller;
  readonly #executor: Executor;
  readonly #log: Logger;
  #setup: Setup;
  #active = false;
  #absences: ReadonlyMap<string, Absence> = new Map();
  #loadedAt = 0;
  #resizeAskedAt = 0;
  #hold: Hold = { failures: 0, notBefore: 0 };
  #storeError?: string;
  #nextPass?: { readonly at: number; readonly cancel: () => void };
  #passIsQueued = false;

  constructor(
    setup: Setup,
    private readonly host: GroupHost,
  ) {
    const { clock, store } = host;
    const { config, driver } = setup;
    this.#setup = setup;
    this.#rules = RULES[driver.kind];
    this.#log = host.log.child({ group: config.id });
    this.#stored = new StoredRecord(store, config.id, driver.kind);
    this.#poller = new Poller({
      clock,
      intervalMs: () => this.#setup.driver.config.pollIntervalMs,
      list: () => this.#setup.driver.list({ group: this.#setup.driverGroup, proceed: () => this.#mayAct() }),
      polled: (listing, errorBefore) => this.#polled(listing, errorBefore),
    });
    this.#executor = new Executor({
      ...host,
      log: this.#log,
      isStillWanted: (action, planned) => this.#isStillWanted(action, planned),
      ended: ({ operation }) => {
        if (callsDriver(operation) && this.#executor.attempts.runningDriverCalls() === 0) this.#poller.nudge();
        this.wake();
      },
    });
    this.view = notLoadedView("its state is being read", driver.kind, this.#world());
  }

  /** Starts the group, or carries on under a new configuration. */
  run(setup: Setup): void {
    this.#setup = setup;
    this.#active = true;
    if (this.#stored.record) this.#poller.start();
    this.#poller.nudge();
    this.wake(0);
  }

  /** Starts nothing more and refuses changes. Reads go on. Resolves once no save is under way. */
  async halt(): Promise<void> {
    this.#active = false;
    this.#poller.stop();
    this.#nextPass?.cancel();
    this.#nextPass = undefined;
    await this.#stored.idle();
  }

  /** Asks for a reconciling pass. */
  wake(delayMs = PASS_DELAY_MS): void {
    const { clock } = this.host;
    const at = clock.now() + delayMs;
    if (!this.#active || this.#passIsQueued || (this.#nextPass && this.#nextPass.at <= at)) return;
    this.#nextPass?.cancel();
    const cancel = clock.after(delayMs, () => {
      this.#nextPass = undefined;
      void this.#queuePass();
    });
    this.#nextPass = { at, cancel };
  }

  /** Decides a request, saves the result and only then resolves. The calls that it needs follow in the background. */
  change(decide: (survey: MatchedGroup, world: Observations) => Decision, { signal }: ChangeContext): Promise<void> {
    return this.#stored.inTurn(async () => {
      const { id, paused } = this.#setup.config;
      const before = this.#stored.record;
      // The caller has given up, and will act as if the request had failed.
      if (signal?.aborted) throw new Refusal("unavailable", "the call ended before its turn came");
      if (!this.#mayAct()) throw new Refusal("unavailable", `this process is no longer in charge of group ${id}`);
      if (!before || !this.#stored.isStored || this.#stored.needsLoad) {
        throw new Refusal(
          "unavailable",
          `group ${id} is not loaded: ${this.view.notLoaded ?? "its state has changed"}`,
        );
      }
      if (paused) throw new Refusal("precondition", `group ${id} is paused`);

      const world = this.#world();
      const { record, refusal } = decide(matchGroup(before, this.#rules, world), world);
      if (record !== before) {
        try {
          await this.#save(record, before, signal);
        } catch (error) {
          throw new Refusal("unavailable", `the change to group ${id} could not be saved: ${messageOf(error)}`);
        } finally {
          this.wake(0);
        }
        this.#publish(record);
      }
      if (!this.host.mayAct()) throw new Refusal("unavailable", "this process lost the lead while it saved the change");
      if (refusal) throw refusal;
    });
  }

  #mayAct(): boolean {
    return this.#active && this.host.mayAct();
  }

  #isStillWanted({ operation, subject }: Action, planned: Setup): boolean {
    if (!this.#mayAct() || planned !== this.#setup || this.#stored.needsLoad) return false;
    if (operation !== "start") return true;
    return this.#stored.record?.members.some((member) => member.name === subject && !member.deleting) === true;
  }

  #world(): Observations {
    const { host } = this;
    const { config, driver } = this.#setup;
    return {
      now: host.clock.now(),
      owner: host.owner,
      config,
      listLagMs: driver.config.listLagMs,
      loadedAt: this.#loadedAt,
      listing: this.#poller.listing,
      listingFailures: this.#poller.failures,
      listingError: this.#poller.error,
      absences: this.#absences,
      attempts: this.#executor.attempts,
      nodes: host.cluster?.nodes,
      holdNotBefore: this.#hold.notBefore,
      resizeAskedAt: this.#resizeAskedAt,
      otherClaimant: (claim) => host.otherClaimant(config.id, claim),
    };
  }

  #polled(listing: TimedListing | undefined, errorBefore: string | undefined): void {
    const { record } = this.#stored;
    const { error } = this.#poller;
    if (listing && record) this.#absences = countAbsences(this.#absences, record, this.#rules, listing);
    if (error !== undefined && error !== errorBefore) this.#log.error({ error }, "cannot list machines");
    if (error === undefined && errorBefore !== undefined) this.#log.info("listing machines works again");
    this.wake(0);
  }

  async #queuePass(): Promise<void> {
    this.#passIsQueued = true;
    await this.#stored.idle();
    await sleep(this.host.clock, GAP_BEFORE_PASS_MS);
    await this.#stored.inTurn(() => this.#pass());
  }

  async #pass(): Promise<void> {
    this.#passIsQueued = false;
    if (!this.#mayAct()) return this.wake(TICK_MS);
    try {
      if (this.#stored.needsLoad) await this.#load();
      if (this.#stored.record) await this.#reconcile(this.#stored.record);
      this.#storeError = undefined;
    } catch (error) {
      const message = messageOf(error);
      if (message !== this.#storeError) this.#log.error({ error: message }, "cannot use the group's state");
      this.#storeError = message;
      this.unusableState = error instanceof UnusableStateError ? error : undefined;
      if (this.#stored.record && this.#stored.isStored) this.#publish(this.#stored.record);
      else this.#publishNotLoaded(message);
      this.wake(this.unusableState ? UNUSABLE_STATE_RETRY_MS : TICK_MS);
    }
  }

  async #load(): Promise<void> {
    await this.#stored.load();
    this.unusableState = undefined;
    this.#loadedAt = this.host.clock.now();
    if (this.#stored.isStored) this.#executor.attempts.inherit(this.#loadedAt);
    if (this.#active) this.#poller.start();
  }

  async #reconcile(before: GroupRecord): Promise<void> {
    const setup = this.#setup;
    const seen = this.#world();
    const found = matchGroup(before, this.#rules, seen);
    if (!this.#stored.isStored) {
      // With nothing stored, only the backend and the cluster can say how large the group is.
      if (!seen.listing) return this.#publishNotLoaded(seen.listingError ?? "its machines are being listed");
      if (nodesAreStale(seen) && unmatchedOf(found).length > 0) {
        return this.#publishNotLoaded("it has machines but no state, and the cluster's Nodes cannot be read yet");
      }
    }
    const observed = observe(found, seen);
    await this.#save(observed.record, before);
    // Acting on what was observed keeps the plan in step with the record. Whatever came in meanwhile has its own pass.
    const { survey, world } = observed === found ? this.#show(found, seen) : this.#publish(observed.record);
    const actions = plan(observed, seen);
    this.#executor.run(actions, setup);
    const { isMoving, isUnsettled } = paceOf(survey, world);
    this.#poller.setBusy(isMoving);
    if (isUnsettled || actions.length > 0) this.wake(TICK_MS);
  }

  async #save(record: GroupRecord, before: GroupRecord, signal?: AbortSignal): Promise<void> {
    // Claimed first, or another pool that lists the same host could pick it during the save.
    if (this.#rules.reusesMachines && record.members.length > before.members.length) {
      this.host.claim(this.#setup.config.id, matchGroup(record, this.#rules, this.#world()).claims);
    }
    await this.#stored.save(record, signal);
    if (record === before) return;
    const world = this.#world();
    const changes = memberChanges(before, record);
    this.#executor.attempts.follow(record, changes, world.listing);
    this.#hold = holdAfter(this.#hold, changes, world);
    if (record.resizePending && !before.resizePending) {
      this.#resizeAskedAt = world.now;
      this.#poller.nudge();
    }
    logChanges(changes, this.#log);
    for (const { requestedAt, adopted } of cameUp(changes, world)) {
      if (!adopted) this.host.joined?.(world.config.id, (world.now - requestedAt) / 1000);
    }
  }

  #publish(record: GroupRecord): ViewSource {
    const world = this.#world();
    return this.#show(matchGroup(record, this.#rules, world), world);
  }

  #show(survey: MatchedGroup, world: Observations): ViewSource {
    this.view = viewOf(survey, world, this.view);
    this.host.publish(this.view, { survey, world });
    return { survey, world };
  }

  #publishNotLoaded(reason: string): void {
    this.view = notLoadedView(reason, this.#setup.driver.kind, this.#world(), this.view);
    this.host.publish(this.view);
  }
}
