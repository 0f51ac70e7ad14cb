const KEPT_EVENTS = 20_000;

/** One kind of resource, with Kubernetes' paged lists and watches. Objects become JSON only as they are sent. */
export class Collection {
  objects = new Map();
  /** When the last list began, as `Date.now()`, and how many lists have been read to their end. */
  lists = { startedAt: 0, finished: 0 };
  #toJson;
  #version = 1;
  /** The lines of the events up to `#version`. */
  #events = [];
  #watchers = new Set();
  #snapshot;

  constructor(toJson) {
    this.#toJson = toJson;
  }

  put(key, object) {
    this.#emit(this.objects.has(key) ? "MODIFIED" : "ADDED", object);
    this.objects.set(key, object);
  }

  remove(key) {
    const object = this.objects.get(key);
    if (this.objects.delete(key)) this.#emit("DELETED", object);
  }

  /** Undefined if there is no such object. */
  jsonOf(key) {
    return this.objects.has(key) ? this.#toJson(this.objects.get(key), String(this.#version)) : undefined;
  }

  /** A list of these objects alone, in one page. */
  listOf(keys) {
    return `{"metadata":{"resourceVersion":"${this.#version}"},"items":[${[...keys].map((key) => this.jsonOf(key))}]}`;
  }

  /** Makes every watcher's version too old, as a compaction does. */
  expire() {
    this.#version++;
    this.#events = [];
    for (const response of this.#watchers) response.end();
    this.#watchers.clear();
  }

  serve(query, response) {
    response.writeHead(200, { "content-type": "application/json" });
    if (query.has("watch")) this.#watch(query, response);
    else this.#list(query, response);
  }

  #list(query, response) {
    const limit = Number(query.get("limit"));
    const from = Number(query.get("continue"));
    // A list of one item is the client's check that the server still works.
    if (limit === 1) return response.end(this.listOf([]));
    if (from === 0) {
      this.#snapshot = { version: String(this.#version), objects: [...this.objects.values()] };
      this.lists.startedAt = Date.now();
    }
    const { version, objects } = this.#snapshot;
    const items = objects.slice(from, from + limit).map((object) => this.#toJson(object, version));
    const more = from + limit < objects.length;
    const metadata = { resourceVersion: version, continue: more ? String(from + limit) : undefined };
    response.end(
      `{"kind":"List","apiVersion":"v1","metadata":${JSON.stringify(metadata)},"items":[${items}]}`,
      "latin1",
    );
    if (!more) this.lists.finished++;
  }

  #watch(query, response) {
    const behind = this.#version - Number(query.get("resourceVersion"));
    if (behind > this.#events.length) {
      const object = { kind: "Status", code: 410, reason: "Expired", message: "too old resource version" };
      return response.end(`${JSON.stringify({ type: "ERROR", object })}\n`);
    }
    response.flushHeaders();
    if (behind > 0) response.write(this.#events.slice(-behind).join(""), "latin1");
    this.#watchers.add(response);
    const end = () => this.#watchers.delete(response) && response.end();
    setTimeout(end, Number(query.get("timeoutSeconds")) * 1000);
    response.once("close", end);
  }

  #emit(type, object) {
    const line = `{"type":"${type}","object":${this.#toJson(object, String(++this.#version))}}\n`;
    if (this.#events.push(line) > 2 * KEPT_EVENTS) this.#events = this.#events.slice(-KEPT_EVENTS);
    for (const response of this.#watchers) response.write(line, "latin1");
  }
}
