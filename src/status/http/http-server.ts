import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { isIP, type AddressInfo } from "node:net";
import type { HttpConfig } from "../../config/types.js";
import type { Logger } from "../../support/log.js";
import { packagePath } from "../../support/package-path.js";
import { messageOf, plainText } from "../../support/text.js";
import type { History } from "../history/history.js";
import { QueryError, UnknownGroupError } from "../history/query-error.js";
import type { Metrics } from "../metrics/metrics.js";
import type { StatusModel } from "../model.js";
import { PageFeed } from "./page-feed.js";
import { streamEvents } from "./stream-events.js";

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};
const PAGE_SCRIPT = /^\/(?:page\/[a-z-]+|wording|verdicts|history\/describe-entry)\.js$/;
const API_PATH = /^\/api\/(?:status|history|events|page|page\/member)$/;

export interface HttpServerOptions {
  readonly config: () => HttpConfig;
  /** Undefined on a standby replica, and before the groups have been opened. */
  readonly model: () => StatusModel | undefined;
  readonly history: () => History | undefined;
  /** False for a group that has left the configuration, and is served until the autoscaler has noticed. */
  readonly isConfigured: (groupId: string) => boolean;
  /** True, or the reason why not. */
  readonly ready: () => true | string;
  readonly metrics: Pick<Metrics, "render">;
  readonly log: Logger;
}

interface Reply {
  readonly code: number;
  readonly type: string;
  readonly body: string | ((response: ServerResponse) => void);
}

const text = (code: number, line: string): Reply => ({ code, type: "text/plain", body: `${line}\n` });
const json = (value: object): Reply => ({ code: 200, type: "application/json", body: JSON.stringify(value) });
const feeds = new WeakMap<StatusModel, PageFeed>();
const NOT_FOUND = text(404, "not found");

/** Serves probes and metrics and, with `http.status`, the page and its API. Nothing here changes anything. */
export async function startHttpServer(options: HttpServerOptions): Promise<{ port: number; stop(): Promise<void> }> {
  const { host, port } = options.config().address;
  const server = createServer((request, response) => {
    void answer(request, options, onLoopback)
      .catch((error: unknown) => {
        if (error instanceof QueryError) return text(error instanceof UnknownGroupError ? 404 : 400, error.message);
        options.log.error({ error: messageOf(error) }, "an HTTP request failed");
        return text(500, "internal error");
      })
      .then((reply) => send(request, response, reply));
  });
  try {
    await once(server.listen(port, host), "listening");
  } catch (error) {
    throw new Error(`cannot listen on http.address: ${messageOf(error)}`, { cause: error });
  }
  const bound = server.address() as AddressInfo;
  const onLoopback = /^(?:::ffff:)?127\.|^::1$/.test(bound.address);
  return {
    port: bound.port,
    async stop() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

async function answer(request: IncomingMessage, options: HttpServerOptions, onLoopback: boolean): Promise<Reply> {
  if (request.method !== "GET" && request.method !== "HEAD") return text(405, "only GET and HEAD are allowed");
  if (onLoopback && !namesThisMachine(request.headers.host)) {
    return text(403, "this server listens on loopback, so it answers only to localhost or an IP address");
  }
  const [path = "", query] = (request.url ?? "").split("?", 2);
  if (path === "/healthz") return text(200, "ok");
  if (path === "/readyz") {
    const ready = options.ready();
    return ready === true ? text(200, "ok") : text(503, ready);
  }
  if (path === "/metrics")
    return { code: 200, type: "text/plain; version=0.0.4", body: await options.metrics.render() };

  if (!options.config().status) return text(404, "not found; the page and /api/status need http.status: true");
  if (path === "/") return file("src/status/page/index.html", "text/html");
  if (path === "/page/style.css") return file("src/status/page/style.css", "text/css");
  if (PAGE_SCRIPT.test(path)) return file(`dist/status${path}`, "text/javascript");
  if (!API_PATH.test(path)) return NOT_FOUND;
  return answerApi(path, new URLSearchParams(query), options);
}

async function answerApi(path: string, parameters: URLSearchParams, options: HttpServerOptions): Promise<Reply> {
  const [model, history] = [options.model(), options.history()];
  if (!model || !history) return text(503, "no status here: this replica is on standby, or still starting");
  if (path === "/api/events") {
    return { code: 200, type: "text/event-stream", body: (response) => streamEvents(model, history, response) };
  }
  const groupId = parameters.get("group") ?? undefined;
  if (path.startsWith("/api/page")) {
    const feed = feeds.get(model) ?? new PageFeed(model, history);
    feeds.set(model, feed);
    if (path === "/api/page") return json(feed.changesSince(parameters.get("cursor") ?? "", options.isConfigured));
    return json(await feed.member(groupId ?? "", parameters.get("name") ?? ""));
  }
  if (path === "/api/history") {
    const [since, limit] = [parameters.get("since") ?? undefined, parameters.get("limit")];
    return json(await history.query({ group: groupId, since, limit: limit ? Number(limit) : undefined }));
  }
  if (groupId && !model.group(groupId)) return text(404, `there is no group ${plainText(groupId, 64)}`);
  return json(model.status(groupId ? [groupId] : undefined));
}

/** Any web page can point a DNS name of its own at 127.0.0.1 and then read from it. It cannot do that with these. */
function namesThisMachine(hostHeader = "localhost"): boolean {
  const name = hostHeader.replace(/:\d+$/, "").replace(/^\[(.*)\]$/, "$1");
  return name.toLowerCase() === "localhost" || isIP(name) !== 0;
}

async function file(path: string, type: string): Promise<Reply> {
  try {
    return { code: 200, type, body: await readFile(packagePath(path), "utf8") };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return NOT_FOUND;
    throw error;
  }
}

function send(request: IncomingMessage, response: ServerResponse, { code, type, body }: Reply): void {
  if (response.destroyed) return;
  response.writeHead(code, { ...HEADERS, allow: "GET, HEAD", "content-type": `${type}; charset=utf-8` });
  if (request.method === "HEAD") response.end();
  else if (typeof body === "string") response.end(body);
  else body(response);
}
