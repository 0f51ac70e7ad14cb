import { randomBytes } from "node:crypto";
import { instantOf, sleep, timeSince, type Clock, type Instant } from "../../support/clock.js";
import { withDeadline } from "../../support/deadline.js";
import type { Logger } from "../../support/log.js";
import { messageOf } from "../../support/text.js";
import type { KubeClient, KubeRequest } from "../api/client.js";
import { hasStatus, ignoreNotFound } from "../api/kube-error.js";
import { describeOwner, ownerOf } from "../api/ownership.js";
import { retryOnConflict } from "../api/retry-on-conflict.js";
import { addressIn, heldLease, LEASE_SECONDS, newLease, releasedLease, type Lease } from "./lease.js";

// Well short of LEASE_SECONDS: the difference covers clock drift, and the moment between a check and the act.
const LEAD_FOR_MS = 10_000;
const RENEW_EVERY_MS = 2000;
const POLL_EVERY_MS = 1000;
// Short enough for a second try, on a new connection, before the deadline.
const CALL_TIMEOUT_MS = 4000;
const RELEASE_WITHIN_MS = 3000;

interface LeaderOptions {
  readonly client: KubeClient;
  readonly namespace: string;
  readonly clusterName: string;
  /** Names this replica, as a pod's name does. A random suffix keeps two processes of one name apart. */
  readonly identity: string;
  /** Where standbys can reach this replica while it leads. */
  readonly address?: string;
  readonly clock: Clock;
  readonly log: Logger;
  /** `isLeader()` or `leaderAddress()` has changed. Not called after `stop()`. */
  onChange(): void;
}

export interface Leadership {
  /** True at this very moment: ask again after every `await`. */
  isLeader(): boolean;
  /** Of the replica that leads, this one included. Undefined while none is known to. */
  leaderAddress(): string | undefined;
  /** Stops leading at once, then releases the Lease if the API server answers within a few seconds. Never rejects. */
  stop(): Promise<void>;
}

/** Campaigns until it is stopped, after a loss too. Needs the verbs get, create and update on leases. */
export function electLeader(options: LeaderOptions): Leadership {
  return new Election(options);
}

class Election implements Leadership {
  readonly #options: LeaderOptions;
  readonly #holder: string;
  readonly #blank: Lease;
  readonly #stopping = new AbortController();
  readonly #abandoned = new AbortController();
  readonly #campaign: Promise<void>;
  /** The Lease as last seen, and since when (monotonic) it has been so. */
  #seen: { readonly lease: Lease; readonly since: number } | undefined;
  /** When the last renewal that succeeded was sent. */
  #renewed: Instant | undefined;
  #announced: { readonly leading: boolean; readonly address?: string } = { leading: false };
  #cancelDeadline: (() => void) | undefined;
  #failing = false;
  #stopped: Promise<void> | undefined;

  constructor(options: LeaderOptions) {
    this.#options = options;
    this.#holder = `${options.identity}_${randomBytes(4).toString("hex")}`;
    this.#blank = newLease(options.clusterName);
    this.#campaign = this.#run();
  }

  isLeader(): boolean {
    return this.#leadLeftMs() > 0;
  }

  leaderAddress(): string | undefined {
    if (this.isLeader()) return this.#options.address;
    return this.#seen && this.#anotherLeads() ? addressIn(this.#seen.lease) : undefined;
  }

  stop(): Promise<void> {
    this.#stopping.abort();
    this.#cancelDeadline?.();
    return (this.#stopped ??= this.#release());
  }

  #leadLeftMs(): number {
    if (!this.#renewed || this.#stopping.signal.aborted) return 0;
    return LEAD_FOR_MS - timeSince(this.#options.clock, this.#renewed);
  }

  #anotherLeads(): boolean {
    if (!this.#seen) return false;
    const { holderIdentity, leaseDurationSeconds = 0 } = this.#seen.lease.spec ?? {};
    if (!holderIdentity || holderIdentity === this.#holder) return false;
    return this.#options.clock.now() - this.#seen.since < Math.max(leaseDurationSeconds, LEASE_SECONDS) * 1000;
  }

  async #run(): Promise<void> {
    const { clock, log } = this.#options;
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      try {
        await this.#takeOrRenew();
        if (this.#failing) log.info("the Lease can be used again");
        this.#failing = false;
      } catch (error) {
        if (!this.#failing && !signal.aborted) log.warn({ error: messageOf(error) }, "cannot use the Lease");
        this.#failing = true;
      }
      this.#announce();
      const delayMs = this.isLeader() && !this.#failing ? RENEW_EVERY_MS : POLL_EVERY_MS;
      await sleep(clock, delayMs, signal).catch(() => undefined);
    }
  }

  async #takeOrRenew(): Promise<void> {
    // The holder knows the current version, unless something has happened to the Lease.
    if (this.#seen && this.isLeader() && (await this.#claim(this.#seen.lease))) return;
    const lease = await this.#read();
    if (!this.#anotherLeads() && !this.#stopping.signal.aborted) await this.#claim(lease ?? this.#blank);
  }

  async #read(): Promise<Lease | undefined> {
    const { clusterName, namespace } = this.#options;
    const lease = await this.#call("GET").catch(ignoreNotFound);
    if (!lease) {
      this.#seeDeletion();
      return undefined;
    }
    const isOurs = ownerOf(lease.metadata) === clusterName;
    if (!isOurs || lease.spec?.holderIdentity !== this.#holder) this.#renewed = undefined;
    if (!isOurs)
      throw new Error(`Lease ${namespace}/${lease.metadata.name} belongs to ${describeOwner(lease.metadata)}`);
    if (lease.metadata.resourceVersion !== this.#seen?.lease.metadata.resourceVersion) this.#see(lease);
    return lease;
  }

  /** Resolves to false if the Lease is no longer as it was read. */
  async #claim(lease: Lease): Promise<boolean> {
    const { clock, address } = this.#options;
    // Nobody can have seen the renewal before it was sent, so nobody's wait starts earlier than this.
    const sent = instantOf(clock);
    const method = lease === this.#blank ? "POST" : "PUT";
    try {
      this.#see(await this.#call(method, heldLease(lease, this.#holder, address, sent.wall)));
    } catch (error) {
      if (hasStatus(error, 409) || (method === "PUT" && hasStatus(error, 404))) return false;
      throw error;
    }
    // A lead that lapsed is announced as lost before it is regained, even if no timer has had its turn.
    if (!this.isLeader()) this.#announce();
    this.#renewed = sent;
    return true;
  }

  #see(lease: Lease): void {
    this.#seen = { lease, since: this.#options.clock.now() };
  }

  /** The holder of a deleted Lease may not know yet, so it is waited out as if it had just been renewed. */
  #seeDeletion(): void {
    this.#renewed = undefined;
    const last = this.#seen?.lease;
    if (last?.metadata.resourceVersion) this.#see({ ...last, metadata: { ...last.metadata, resourceVersion: "" } });
  }

  #announce(): void {
    if (this.#stopping.signal.aborted) return;
    const { clock, log } = this.#options;
    const before = this.#announced;
    const now = { leading: this.isLeader(), address: this.leaderAddress() };
    this.#announced = now;
    this.#cancelDeadline?.();
    if (now.leading) this.#cancelDeadline = clock.after(this.#leadLeftMs(), () => this.#announce());

    if (now.leading === before.leading && now.address === before.address) return;
    if (now.leading) log.info({ holder: this.#holder }, "this replica is the leader");
    else if (before.leading) log.warn({ holder: this.#holder }, "this replica is no longer the leader");
    try {
      this.#options.onChange();
    } catch (error) {
      log.error({ error: messageOf(error) }, "the handler of a change of leader failed");
    }
  }

  async #release(): Promise<void> {
    const { clock, log } = this.#options;
    try {
      await withDeadline(clock, RELEASE_WITHIN_MS, () => this.#giveBack(), { message: "no answer in time" });
    } catch (error) {
      this.#abandoned.abort(error);
      if (this.#renewed) log.warn({ error: messageOf(error) }, "cannot release the Lease; it will expire");
    }
  }

  async #giveBack(): Promise<void> {
    // A claim that is on its way could otherwise land after the release.
    await this.#campaign;
    await retryOnConflict(async () => {
      const lease = await this.#read();
      if (lease?.spec?.holderIdentity === this.#holder) await this.#call("PUT", releasedLease(lease));
    });
  }

  #call(method: KubeRequest["method"], body?: Lease): Promise<Lease> {
    const leases = `/apis/coordination.k8s.io/v1/namespaces/${this.#options.namespace}/leases`;
    const path = method === "POST" ? leases : `${leases}/${this.#blank.metadata.name}`;
    const { signal } = this.#abandoned;
    return this.#options.client.request({ method, path, body, signal, timeoutMs: CALL_TIMEOUT_MS });
  }
}
