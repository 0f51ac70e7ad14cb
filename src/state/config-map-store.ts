import type { KubeClient } from "../cluster/api/client.js";
import { hasStatus, ignoreNotFound } from "../cluster/api/kube-error.js";
import { systemClock, type Clock } from "../support/clock.js";
import { formatDuration } from "../support/duration.js";
import { messageOf } from "../support/text.js";
import type { GroupRecord } from "./group-record.js";
import {
  blankConfigMap,
  configMapNameOf,
  fingerprintOf,
  nextVersionOf,
  packedIn,
  packRecord,
  unpackRecord,
  type ConfigMap,
} from "./state-config-map.js";
import type { DocumentIdentity } from "./state-document.js";
import { StateChangedError, UnusableStateError, type StateStore } from "./store.js";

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

/** Keeps each group in a ConfigMap, written by compare-and-swap. Needs the verbs get, create and update. */
export function configMapStore(options: ConfigMapStoreOptions): StateStore {
  return new ConfigMapStore(options);
}

class ConfigMapStore implements StateStore {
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
    return this.#operation("load", identity, LOAD_TIMEOUT_MS, async (signal) => {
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
    return this.#operation("save", identity, SAVE_TIMEOUT_MS, async (signal) => {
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

  /** Gives all the requests of one load or save a common deadline, and makes its errors name the ConfigMap. */
  async #operation<T>(
    verb: string,
    identity: DocumentIdentity,
    timeoutMs: number,
    run: (signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const deadline = new AbortController();
    const cancel = (this.#options.clock ?? systemClock).after(timeoutMs, () =>
      deadline.abort(new Error(`the API server did not answer within ${formatDuration(timeoutMs)}`)),
    );
    try {
      if (this.#closed) throw new Error("the store is closed");
      return await run(deadline.signal);
    } catch (error) {
      if (error instanceof UnusableStateError || error instanceof StateChangedError) throw error;
      throw new Error(`cannot ${verb} ${this.#placeOf(identity)}: ${messageOf(error)}`, { cause: error });
    } finally {
      cancel();
    }
  }

  #placeOf(identity: DocumentIdentity): string {
    return `the ConfigMap ${this.#options.namespace}/${configMapNameOf(identity)}`;
  }
}
