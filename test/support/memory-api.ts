import { basename, dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { KubeClient, KubeRequest } from "../../src/cluster/api/client.js";
import { KubeError } from "../../src/cluster/api/kube-error.js";
import type { ApiObject } from "./fake-api-server.js";

/**
 * Custom resources with a status subresource, in memory. It uses no socket, so once a fake clock has been advanced,
 * all that would happen has happened, and "nothing was written" means something.
 */
export class MemoryApi implements KubeClient {
  readonly writes: KubeRequest[] = [];
  /** The plurals that discovery lists. */
  installed = ["nodegroups", "groupmembers"];
  /** Runs before each write, and may hold it up, alter it or throw. */
  beforeWrite: (request: KubeRequest) => unknown = () => {};
  readonly #objects = new Map<string, ApiObject>();
  readonly #events: { collection: string; line: string }[] = [];
  readonly #watches = new Map<(text: string) => unknown, string>();

  get(path: string) {
    return this.#objects.get(path);
  }

  list(collection: string) {
    return [...this.#objects].filter(([path]) => dirname(path) === collection).map(([, object]) => object);
  }

  put(collection: string, object: ApiObject) {
    const stored = this.#publish(collection, "MODIFIED", object);
    this.#objects.set(`${collection}/${object.metadata.name}`, stored);
    return stored;
  }

  remove(path: string) {
    const object = this.get(path);
    this.#objects.delete(path);
    return object && this.#publish(dirname(path), "DELETED", object);
  }

  async request<T>(request: KubeRequest) {
    if (request.method === "GET") {
      const resources = this.installed.map((name) => ({ name }));
      const metadata = { resourceVersion: String(this.#events.length) };
      return { resources, metadata, items: this.list(request.path) } as T;
    }
    const sent = { ...request, body: JSON.parse(JSON.stringify(request.body)) };
    this.writes.push(sent);
    await this.beforeWrite(sent);
    return this.#write(sent) as T;
  }

  async stream({ path, query, signal }: KubeRequest, onOpen: () => void, onText: (text: string) => Promise<void>) {
    const send = (line: string) => onText(line).catch(() => {});
    onOpen();
    for (const event of this.#events.slice(Number(query?.resourceVersion)))
      if (event.collection === path) send(event.line);
    this.#watches.set(send, path);
    await new Promise((resolve) => signal?.addEventListener("abort", resolve));
    this.#watches.delete(send);
  }

  close() {}

  #write({ method, path, body }: KubeRequest) {
    const sent = body as ApiObject & { preconditions?: ApiObject["metadata"] };
    if (method === "POST") {
      if (this.get(`${path}/${sent.metadata.name}`)) throw new KubeError("exists", 409);
      return this.put(path, sent);
    }
    const objectPath = basename(path) === "status" ? dirname(path) : path;
    const stored = this.get(objectPath);
    if (!stored) throw new KubeError("not found", 404);
    if ((sent.preconditions ?? sent.metadata).resourceVersion !== stored.metadata.resourceVersion) {
      throw new KubeError("conflict", 409);
    }
    if (method === "DELETE") return this.remove(path);
    const change = method === "PUT" ? { status: sent.status } : { metadata: { ...stored.metadata, ...sent.metadata } };
    return isDeepStrictEqual({ ...stored, ...change }, stored)
      ? stored
      : this.put(dirname(objectPath), { ...stored, ...change });
  }

  #publish(collection: string, type: string, object: ApiObject): ApiObject {
    const resourceVersion = String(this.#events.length + 1);
    const added = { uid: `uid-${resourceVersion}`, namespace: basename(dirname(collection)) };
    const stored = { ...object, metadata: { ...added, ...object.metadata, resourceVersion } };
    const line = `${JSON.stringify({ type, object: stored })}\n`;
    this.#events.push({ collection, line });
    for (const [send, path] of this.#watches) if (path === collection) send(line);
    return stored;
  }
}
