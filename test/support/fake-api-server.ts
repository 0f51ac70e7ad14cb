import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { basename, dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { connectCluster } from "../../src/cluster/api/connect-cluster.js";
import { scratchDirectory } from "./scratch.js";

export interface ApiObject {
  metadata: { name: string; namespace?: string; uid?: string; resourceVersion?: string; [field: string]: unknown };
  [field: string]: unknown;
}

export interface ApiCall {
  method: string;
  path: string;
  query: Record<string, string>;
  headers: IncomingHttpHeaders;
  body: unknown;
}

/** Returns true if it has dealt with the call, which includes leaving it unanswered. `serve` answers it as usual. */
type Interceptor = (call: ApiCall, response: ServerResponse, serve: () => void) => unknown;

const COLLECTION = /^\/(api|apis\/[^/]+)\/[^/]+(\/namespaces\/[^/]+)?\/[^/]+$/;

export function answer(response: ServerResponse, status: number, body: unknown) {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  return true;
}

export function refuse(response: ServerResponse, code: number, reason: string, message = reason) {
  return answer(response, code, { kind: "Status", code, reason, message });
}

/** The path of a new kubeconfig with one cluster and one user. */
export function writeKubeconfig(cluster: object, user: object = {}, directory = scratchDirectory()) {
  const path = join(directory, "kubeconfig");
  const contexts = [{ name: "test", context: { cluster: "test", user: "test" } }];
  const entries = { clusters: [{ name: "test", cluster }], users: [{ name: "test", user }] };
  writeFileSync(path, JSON.stringify({ "current-context": "test", contexts, ...entries }));
  return path;
}

/**
 * A stand-in for the API server, for the faults that a real one cannot be made to show. It stores any object under any
 * collection path, with versions, paging and watches. It has no timers: a watch stays open until the test ends it.
 */
export class FakeApiServer {
  readonly calls: ApiCall[] = [];
  /** The open watches, with the path of each. */
  readonly watches = new Map<ServerResponse, string>();
  intercept: Interceptor | undefined;
  readonly #objects = new Map<string, ApiObject>();
  readonly #events: { collection: string; version: number; line: string }[] = [];
  readonly #server = createServer((request, response) => void this.#receive(request, response).catch(() => {}));
  #version = 1;
  #oldestVersion = 0;

  /** A running server, and a client of it that `stop` closes too. */
  static async start() {
    const api = new FakeApiServer();
    api.#server.keepAliveTimeout = 0;
    await new Promise<void>((resolve) => api.#server.listen(0, "127.0.0.1", resolve));
    const url = `http://127.0.0.1:${(api.#server.address() as AddressInfo).port}`;
    const kubeconfig = writeKubeconfig({ server: url });
    const client = await connectCluster({ connection: { kind: "kubeconfig", path: kubeconfig } });
    const stop = async () => {
      client.close();
      api.#server.closeAllConnections();
      await new Promise((resolve) => api.#server.close(resolve));
    };
    return Object.assign(api, { url, kubeconfig, client, stop });
  }

  get writes() {
    return this.calls.filter((call) => call.method !== "GET");
  }

  get(collection: string, name: string) {
    return this.#objects.get(`${collection}/${name}`);
  }

  list(collection: string) {
    const paths = [...this.#objects.keys()].filter((path) => dirname(path) === collection).sort();
    return paths.flatMap((path) => this.#objects.get(path) ?? []);
  }

  /** Creates or replaces. */
  put(collection: string, object: ApiObject) {
    const before = this.get(collection, object.metadata.name);
    const uid = object.metadata.uid ?? before?.metadata.uid ?? randomUUID();
    const stored = this.#publish(collection, before ? "MODIFIED" : "ADDED", object, uid);
    this.#objects.set(`${collection}/${object.metadata.name}`, stored);
    return stored;
  }

  remove(collection: string, name: string) {
    const object = this.get(collection, name);
    this.#objects.delete(`${collection}/${name}`);
    if (object) this.#publish(collection, "DELETED", object, object.metadata.uid);
  }

  /** Forgets the history: a watch from an earlier version gets a 410. */
  compact() {
    this.#oldestVersion = this.#version;
  }

  endWatches() {
    for (const response of this.watches.keys()) response.end();
    this.watches.clear();
  }

  breakConnections() {
    this.#server.closeAllConnections();
    this.watches.clear();
  }

  #publish(collection: string, type: string, object: ApiObject, uid: string | undefined): ApiObject {
    const stored = { ...object, metadata: { ...object.metadata, uid, resourceVersion: String(++this.#version) } };
    const line = `${JSON.stringify({ type, object: stored })}\n`;
    this.#events.push({ collection, version: this.#version, line });
    for (const [response, path] of this.watches) if (path === collection) response.write(line);
    return stored;
  }

  async #receive(request: IncomingMessage, response: ServerResponse) {
    const { method = "", headers } = request;
    const { pathname: path, searchParams } = new URL(request.url ?? "", "http://localhost");
    const sent = await text(request);
    const body: unknown = sent === "" ? undefined : JSON.parse(sent);
    const call = { method, path, query: Object.fromEntries(searchParams), headers, body };
    this.calls.push(call);
    const serve = () => void this.#serve(call, response);
    if (this.intercept?.(call, response, serve) !== true) serve();
  }

  #serve({ method, path, query, body }: ApiCall, response: ServerResponse) {
    if (method === "POST") {
      const object = body as ApiObject;
      if (this.get(path, object.metadata.name)) return refuse(response, 409, "AlreadyExists");
      return answer(response, 201, this.put(path, object));
    }
    if (COLLECTION.test(path)) {
      return query.watch
        ? this.#watch(path, Number(query.resourceVersion), response)
        : this.#page(path, query, response);
    }
    const current = this.#objects.get(path);
    if (!current) return refuse(response, 404, "NotFound");
    if (method === "GET") return answer(response, 200, current);

    const { metadata, preconditions } = (body ?? {}) as Record<string, ApiObject["metadata"] | undefined>;
    const { uid = current.metadata.uid, resourceVersion = current.metadata.resourceVersion } =
      metadata ?? preconditions ?? {};
    if (uid !== current.metadata.uid || resourceVersion !== current.metadata.resourceVersion) {
      return refuse(response, 409, "Conflict");
    }
    if (method === "DELETE") {
      this.remove(dirname(path), basename(path));
      return answer(response, 200, current);
    }
    return answer(
      response,
      200,
      this.put(dirname(path), (method === "PUT" ? body : merged(current, body)) as ApiObject),
    );
  }

  #page(collection: string, query: ApiCall["query"], response: ServerResponse) {
    const [resourceVersion = String(this.#version), after = ""] = query.continue?.split("/") ?? [];
    if (Number(resourceVersion) < this.#oldestVersion) return refuse(response, 410, "Expired");
    const rest = this.list(collection).filter((object) => object.metadata.name > after);
    const items = rest.slice(0, Number(query.limit ?? Infinity));
    const next = items.length < rest.length ? `${resourceVersion}/${items.at(-1)?.metadata.name}` : undefined;
    return answer(response, 200, { metadata: { resourceVersion, continue: next }, items });
  }

  #watch(collection: string, from: number, response: ServerResponse) {
    response.writeHead(200).flushHeaders();
    if (from < this.#oldestVersion) {
      const object = { code: 410, reason: "Expired", message: "too old resource version" };
      return response.end(`${JSON.stringify({ type: "ERROR", object })}\n`);
    }
    for (const event of this.#events)
      if (event.collection === collection && event.version > from) response.write(event.line);
    this.watches.set(response, collection);
    return response.on("close", () => this.watches.delete(response));
  }
}

export type RunningFakeApiServer = Awaited<ReturnType<typeof FakeApiServer.start>>;

/** A JSON merge patch. */
function merged(target: unknown, patch: unknown): unknown {
  if (typeof patch !== "object" || patch === null || Array.isArray(patch)) return patch;
  const result = { ...(target as Record<string, unknown>) };
  for (const [key, value] of Object.entries(patch)) result[key] = merged(result[key], value);
  return Object.fromEntries(Object.entries(result).filter(([, value]) => value !== null));
}
