import { isDeepStrictEqual } from "node:util";
import type { Clock } from "../support/clock.js";
import type { Logger } from "../support/log.js";
import type { KubeClient, KubeRequest } from "./api/client.js";
import { ignoreNotFound } from "./api/kube-error.js";
import { groupOf, ownerOf } from "./api/ownership.js";
import { watchResource, type ResourceWatch } from "./watch/watch.js";

export const STATUS_API_VERSION = "kubellows.dev/v1alpha1";
const PLURALS = { NodeGroup: "nodegroups", GroupMember: "groupmembers" };

export interface OwnerReference {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
  readonly controller?: boolean;
}

interface RawResource {
  readonly metadata: {
    readonly name: string;
    readonly uid: string;
    readonly resourceVersion: string;
    readonly deletionTimestamp?: string;
    readonly labels?: Readonly<Record<string, string>>;
    readonly ownerReferences?: readonly OwnerReference[];
  };
  readonly status?: object;
}

export interface StoredResource {
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly terminating: boolean;
  /** The clusterName that it is marked with. */
  readonly owner?: string;
  readonly groupId?: string;
  readonly ownerReferences: readonly OwnerReference[];
  readonly status?: object;
}

export interface WantedResource {
  readonly labels: Readonly<Record<string, string>>;
  readonly controller?: OwnerReference;
  /** As JSON would give it back: with no undefined field. */
  readonly status: object;
}

export interface StatusCollectionOptions {
  readonly client: KubeClient;
  readonly namespace: string;
  readonly kind: keyof typeof PLURALS;
  readonly clock: Clock;
  readonly log: Logger;
  readonly signal: AbortSignal;
  onChange(name: string, before: StoredResource | undefined, after: StoredResource | undefined): void;
  onHealth(): void;
}

/** Whether the API server knows both kinds. Anyone who is authenticated may ask. */
export async function statusKindsInstalled(client: KubeClient, signal: AbortSignal): Promise<boolean> {
  const served = await client
    .request<{ resources: { name: string }[] }>({ method: "GET", path: `/apis/${STATUS_API_VERSION}`, signal })
    .catch(ignoreNotFound);
  return Object.values(PLURALS).every((plural) => served?.resources.some(({ name }) => name === plural));
}

/** The status resources of one kind, as last seen, and the writes that bring each in line with what is wanted. */
export class StatusCollection {
  readonly #options: StatusCollectionOptions;
  readonly #path: string;
  readonly #watch: ResourceWatch<StoredResource>;
  /** Names that were written to, where the watch has yet to show the result. */
  readonly #unconfirmed = new Set<string>();
  /** Writes that changed nothing, as when an older definition drops a field. Repeating one would go on for ever. */
  readonly #fruitless = new Map<string, KubeRequest>();

  constructor(options: StatusCollectionOptions) {
    const { client, clock, log, namespace, kind, signal } = options;
    this.#options = options;
    this.#path = `/apis/${STATUS_API_VERSION}/namespaces/${namespace}/${PLURALS[kind]}`;
    this.#watch = watchResource({
      client,
      clock,
      log,
      path: this.#path,
      slim,
      onChange: (key, before, after) => {
        const name = key.slice(namespace.length + 1);
        this.#unconfirmed.delete(name);
        this.#fruitless.delete(name);
        options.onChange(name, before, after);
      },
      onHealth: () => {
        // What came and went while the watch was down will never be confirmed.
        this.#unconfirmed.clear();
        options.onHealth();
      },
    });
    signal.addEventListener("abort", () => this.#watch.stop());
  }

  get fresh(): boolean {
    return this.#watch.health.state === "fresh";
  }

  get(name: string): StoredResource | undefined {
    return this.#watch.records.get(`${this.#options.namespace}/${name}`);
  }

  all(): Iterable<StoredResource> {
    return this.#watch.records.values();
  }

  /**
   * Starts the next write that the resource needs, if there is one; `onChange` then says when to ask again. Each write
   * holds only for the version that was seen, so it cannot hit a resource that has changed hands since.
   */
  converge(name: string, wanted: WantedResource | undefined): Promise<void> | undefined {
    if (this.#unconfirmed.has(name)) return undefined;
    const stored = this.get(name);
    const request = this.#nextRequest(name, stored, wanted);
    if (!request || isDeepStrictEqual(request, this.#fruitless.get(name))) return undefined;
    this.#unconfirmed.add(name);
    return this.#options.client.request<Partial<RawResource>>({ ...request, signal: this.#options.signal }).then(
      ({ metadata }) => {
        if (request.method !== "PUT" || metadata?.resourceVersion !== stored?.resourceVersion) return;
        this.#unconfirmed.delete(name);
        this.#fruitless.set(name, request);
      },
      (error: unknown) => {
        this.#unconfirmed.delete(name);
        throw error;
      },
    );
  }

  #nextRequest(name: string, stored?: StoredResource, wanted?: WantedResource): KubeRequest | undefined {
    const type = { apiVersion: STATUS_API_VERSION, kind: this.#options.kind };
    const path = `${this.#path}/${name}`;
    const controller = wanted?.controller;
    if (!stored) {
      const metadata = { name, labels: wanted?.labels, ownerReferences: controller && [controller] };
      return wanted && { method: "POST", path: this.#path, body: { ...type, metadata } };
    }
    if (stored.terminating) return undefined;
    const { uid, resourceVersion } = stored;
    if (!wanted) return { method: "DELETE", path, body: { preconditions: { uid, resourceVersion } } };
    if (controller && !stored.ownerReferences.some((reference) => reference.uid === controller.uid)) {
      const others = stored.ownerReferences.filter((reference) => reference.kind !== controller.kind);
      const metadata = { resourceVersion, ownerReferences: [...others, controller] };
      return { method: "PATCH", path, body: { metadata } };
    }
    if (isDeepStrictEqual(stored.status, wanted.status)) return undefined;
    const body = { ...type, metadata: { name, resourceVersion }, status: wanted.status };
    return { method: "PUT", path: `${path}/status`, body };
  }
}

function slim({ metadata, status }: RawResource): StoredResource {
  return {
    name: metadata.name,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    terminating: metadata.deletionTimestamp !== undefined,
    owner: ownerOf(metadata),
    groupId: groupOf(metadata),
    ownerReferences: metadata.ownerReferences ?? [],
    status,
  };
}
