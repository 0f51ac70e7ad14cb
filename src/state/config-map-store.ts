import type { KubeClient } from "../cluster/api/client.js";
import { hasStatus, ignoreNotFound } from "../cluster/api/kube-error.js";
import { groupOf, groupsSelector } from "../cluster/api/ownership.js";
import { systemClock, type Clock } from "../support/clock.js";
import { startDeadline } from "../support/deadline.js";
import { formatDuration } from "../support/duration.js";
import { messageOf } from "../support/text.js";
import type { GroupRecord } from "./group-record.js";
import {
  blankConfigMap,
  configMapNameOf,
  fingerprintOf,
  fullnessOf,
  nextVersionOf,
  packedIn,
  packRecord,
  unpackRecord,
  type ConfigMap,
} from "./state-config-map.js";
import type { DocumentIdentity } from "./state-document.js";
import {
  StateChangedError,
  StateTooLargeError,
  storedGroupOf,
  UnusableStateError,
  type ListableStore,
  type StoredGroup,
} from "./store.js";

// The autoscaler gives up on a call after 5 s, and should hear of the failure first.
const SAVE_TIMEOUT_MS = 4000;
const LOAD_TIMEOUT_MS = 15_000;
const ATTEMPTS = 5;

export interface ConfigMapStoreOptions {
  readonly client: Pick<KubeClient, "request">;
  readonly namespace: string;
  readonly clusterName: string;
  /** Writes nothing and rejects saves. Without it `load` takes the group over, so only the leader may load. */
  readonly readOnly?: boolean;
  readonly clock?: Clock;
}

/** What this process knows of a ConfigMap that it has loaded. */
interface Claim {
  /** The version that the next write replaces. */
  base: ConfigMap;
  /** Fingerprints of the last write that was confirmed, and of those since, any of which may have landed. */
  ownWrites: Set<string>;
  /** Someone else has written it. */
  lost: boolean;
}

/** Keeps each group in a ConfigMap, written by compare-and-swap. Needs the verbs get, list, create and update. */
export function configMapStore(options: ConfigMapStoreOptions): ListableStore {
  return new ConfigMapStore(options);
}

class ConfigMapStore implements ListableStore {
  readonly #options: ConfigMapStoreOptions;
  readonly #path: string;
  readonly #claims = new Map<string, Claim>();
  #closed = false;

  constructor(options: ConfigMapStoreOptions) {
    this.#options = options;
    this.#path = `/api/v1/namespaces/${options.namespace}/configmaps`;
  }

  load(group: string): Promise<GroupRecord | undefined> {
    this.#claims.delete(group);
    const identity = { owner: this.#options.clusterName, group };
    return this.#operation(`load ${this.#placeOf(identity)}`, LOAD_TIMEOUT_MS, async (signal) => {
      for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
        const stored = await this.#read(identity, signal);
        const record = stored && (await unpackRecord(stored, identity, this.#placeOf(identity)));
        if (this.#options.readOnly) return record;
        // The fence: a former leader's write that is still under way names the version before this one, and so fails.
        const claim = { base: stored ?? blankConfigMap(identity), ownWrites: new Set<string>(), lost: false };
        const packed = stored ? packedIn(stored) : await packRecord(identity, undefined);
        if (await this.#swap(claim, packed, signal)) {
          this.#claims.set(group, claim);
          return record;
        }
      }
      throw new Error("it keeps changing");
    });
  }

  save(group: string, record: GroupRecord): Promise<void> {
    const identity = { owner: this.#options.clusterName, group };
    return this.#operation(`save ${this.#placeOf(identity)}`, SAVE_TIMEOUT_MS, async (signal) => {
      if (this.#options.readOnly) throw new Error("the store is read-only");
      const claim = this.#claims.get(group);
      if (!claim) throw new Error("it has not been loaded");
      const packed = await packRecord(identity, record);
      for (let attempt = 0; !claim.lost; attempt++) {
        if (attempt === ATTEMPTS) throw new Error("it keeps changing");
        if (await this.#swap(claim, packed, signal)) return;
        const stored = await this.#read(identity, signal);
        if (stored && !claim.ownWrites.has(fingerprintOf(stored))) claim.lost = true;
        else claim.base = stored ?? blankConfigMap(identity);
      }
      throw new StateChangedError(
        `${this.#placeOf(identity)} was written by someone else since it was loaded, so nothing was saved. ` +
          "Is another kubellows running with the same clusterName?",
      );
    });
  }

  fullness(group: string): number {
    const claim = this.#claims.get(group);
    return claim ? fullnessOf(claim.base) : 0;
  }

  groupsOtherThan(configured: readonly string[]): Promise<StoredGroup[]> {
    const { client, namespace, clusterName: owner } = this.#options;
    return this.#operation(`list the ConfigMaps in ${namespace}`, LOAD_TIMEOUT_MS, async (signal) => {
      const query = { labelSelector: groupsSelector(owner, configured) };
      const { items } = await client.request<{ items: ConfigMap[] }>({
        method: "GET",
        path: this.#path,
        query,
        signal,
      });
      const groups = items.flatMap((configMap) => {
        const identity = { owner, group: groupOf(configMap.metadata) ?? "" };
        // Other ConfigMaps may carry the same labels, such as a copy that someone made.
        if (configMap.metadata.name !== configMapNameOf(identity)) return [];
        const place = this.#placeOf(identity);
        return storedGroupOf(identity.group, place, unpackRecord(configMap, identity, place));
      });
      return Promise.all(groups);
    });
  }

  close(): Promise<void> {
    this.#closed = true;
    return Promise.resolve();
  }

  /** Resolves to false if the stored version is not the claim's base. */
  async #swap(claim: Claim, packed: string, signal: AbortSignal): Promise<boolean> {
    const body = nextVersionOf(claim.base, packed);
    const { name, resourceVersion } = body.metadata;
    const fingerprint = fingerprintOf(body);
    claim.ownWrites.add(fingerprint);
    try {
      claim.base = await this.#options.client.request<ConfigMap>(
        resourceVersion === undefined
          ? { method: "POST", path: this.#path, body, signal }
          : { method: "PUT", path: `${this.#path}/${name}`, body, signal },
      );
    } catch (error) {
      // To a create, 404 means that the namespace is missing.
      if (hasStatus(error, 409) || (hasStatus(error, 404) && resourceVersion !== undefined)) return false;
      throw error;
    }
    claim.ownWrites = new Set([fingerprint]);
    return true;
  }

  #read(identity: DocumentIdentity, signal: AbortSignal): Promise<ConfigMap | undefined> {
    const path = `${this.#path}/${configMapNameOf(identity)}`;
    return this.#options.client.request<ConfigMap>({ method: "GET", path, signal }).catch(ignoreNotFound);
  }

  /** Gives all the requests of one job a common deadline, and makes its errors say what it was. */
  async #operation<T>(job: string, timeoutMs: number, run: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const message = `the API server did not answer within ${formatDuration(timeoutMs)}`;
    // Not withDeadline: the next save must not begin before this one has let go of the claim.
    const deadline = startDeadline(this.#options.clock ?? systemClock, timeoutMs, { message });
    try {
      if (this.#closed) throw new Error("the store is closed");
      return await run(deadline.signal);
    } catch (error) {
      if (error instanceof UnusableStateError || error instanceof StateChangedError) throw error;
      const Failure = error instanceof StateTooLargeError ? StateTooLargeError : Error;
      throw new Failure(`cannot ${job}: ${messageOf(error)}`, { cause: error });
    } finally {
      deadline.end();
    }
  }

  #placeOf(identity: DocumentIdentity): string {
    return `the ConfigMap ${this.#options.namespace}/${configMapNameOf(identity)}`;
  }
}
