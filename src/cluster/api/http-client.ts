import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { PassThrough, pipeline } from "node:stream";
import { formatDuration } from "../../support/duration.js";
import { messageOf, plainText } from "../../support/text.js";
import type { ClusterConnection, KubeRequest } from "./client.js";
import type { ClusterAccess, Credentials } from "./credentials.js";
import { KubeError } from "./kube-error.js";

const DEFAULT_TIMEOUT_MS = 15_000;
// Shorter than the API server's and most load balancers' own, so that they seldom close a connection first.
const IDLE_CONNECTION_MS = 25_000;
// Reading credentials may mean reading files or running a program: too much for every call.
const CREDENTIALS_REUSE_MS = 10_000;

export async function openHttpClient(access: ClusterAccess): Promise<ClusterConnection> {
  return new HttpKubeClient(access, await agentFor(access));
}

async function agentFor({ server, proxyUrl }: ClusterAccess): Promise<http.Agent> {
  const options = { keepAlive: true, maxFreeSockets: 16, timeout: IDLE_CONNECTION_MS };
  if (!proxyUrl) return new (transportOf(server).Agent)(options);
  if (proxyUrl.startsWith("socks")) {
    // This agent would also end a connection that is waiting for its answer.
    return new (await import("socks-proxy-agent")).SocksProxyAgent(proxyUrl, { ...options, timeout: undefined });
  }
  const { HttpProxyAgent, HttpsProxyAgent } = await import("hpagent");
  return new (transportOf(server) === http ? HttpProxyAgent : HttpsProxyAgent)({ ...options, proxy: proxyUrl });
}

function transportOf(server: string): typeof http | typeof https {
  return server.startsWith("http:") ? http : https;
}

class HttpKubeClient implements ClusterConnection {
  readonly access: ClusterAccess;
  readonly #agent: http.Agent;
  readonly #calls = new Set<AbortController>();
  #credentials: { readonly options: Promise<Credentials>; readonly readAt: number } | undefined;
  #closed = false;

  constructor(access: ClusterAccess, agent: http.Agent) {
    this.access = access;
    this.#agent = agent;
  }

  request<T>(request: KubeRequest): Promise<T> {
    const { parse = JSON.parse } = request;
    return this.#call(request, async (response) => {
      if (response.headers.date) request.onServerTime?.(Date.parse(response.headers.date));
      const text = await textOf(response);
      try {
        return (text === "" ? undefined : parse(text)) as T;
      } catch {
        // The parser's message would quote the body, which may be a Secret.
        throw new Error("the answer is not JSON");
      }
    });
  }

  stream(request: KubeRequest, onOpen: () => void, onText: (text: string) => Promise<void>): Promise<void> {
    return this.#call(request, async (response) => {
      onOpen();
      const { readAheadBytes: highWaterMark } = request;
      // An error reaches the loop, since the pipeline destroys its last stream with it.
      const body = highWaterMark ? pipeline(response, new PassThrough({ highWaterMark }), () => {}) : response;
      for await (const text of body.setEncoding("utf8")) await onText(text as string);
    });
  }

  close(): void {
    this.#closed = true;
    for (const call of this.#calls) call.abort(new Error("the client is closed"));
    this.#agent.destroy();
  }

  async #call<T>(request: KubeRequest, read: (response: IncomingMessage) => Promise<T>): Promise<T> {
    const { method, path, signal, timeoutMs = DEFAULT_TIMEOUT_MS } = request;
    signal?.throwIfAborted();
    if (this.#closed) throw new KubeError(`${method} ${path}: the client is closed`, 0);

    const call = new AbortController();
    const abort = (): void => call.abort();
    const timer = setTimeout(() => call.abort(new Error(`no answer within ${formatDuration(timeoutMs)}`)), timeoutMs);
    signal?.addEventListener("abort", abort);
    this.#calls.add(call);
    try {
      const response = await this.#send(request, await this.#currentCredentials(call.signal), call.signal);
      const status = response.statusCode ?? 0;
      if (status >= 200 && status < 300) return await read(response);
      if (status === 401) this.#credentials = undefined;
      throw refusalOf(request, response, await textOf(response));
    } catch (error) {
      // A call that hung may mean that the route is gone, and then the idle connections are dead too.
      if (call.signal.aborted) this.#dropIdleConnections();
      signal?.throwIfAborted();
      if (error instanceof KubeError) throw error;
      const cause = messageOf(call.signal.aborted ? call.signal.reason : error);
      throw new KubeError(`${method} ${path}: ${cause === "aborted" ? "the connection broke" : plainText(cause)}`, 0);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
      this.#calls.delete(call);
    }
  }

  #currentCredentials(signal: AbortSignal): Promise<Credentials> {
    if (!this.#credentials || performance.now() - this.#credentials.readAt > CREDENTIALS_REUSE_MS) {
      this.#credentials = { options: this.access.credentials(), readAt: performance.now() };
    }
    const { options } = this.#credentials;
    return new Promise((resolve, reject) => {
      signal.addEventListener("abort", () => reject(signal.reason as Error));
      options.then(resolve, (error: unknown) => {
        this.#credentials = undefined;
        reject(new Error(`cannot get credentials: ${messageOf(error)}`));
      });
    });
  }

  #send(request: KubeRequest, credentials: Credentials, signal: AbortSignal): Promise<IncomingMessage> {
    const { method, contentType = method === "PATCH" ? "application/merge-patch+json" : "application/json" } = request;
    const body = request.body === undefined ? undefined : Buffer.from(JSON.stringify(request.body));
    const headers = {
      ...credentials.headers,
      accept: "application/json",
      "user-agent": "kubellows",
      ...(body && { "content-type": contentType, "content-length": body.length }),
    };
    return new Promise((resolve, reject) => {
      let answered = false;
      const options = { agent: this.#agent, ...credentials, method, headers, signal };
      const { server } = this.access;
      const outgoing = transportOf(server).request(urlOf(new URL(server), request), options, (response) => {
        answered = true;
        resolve(response);
      });
      outgoing.on("error", (error: NodeJS.ErrnoException) => {
        // The server closed an idle connection just as it was reused. Only a read is safe to repeat.
        const repeat = !answered && method === "GET" && outgoing.reusedSocket && error.code === "ECONNRESET";
        if (repeat) resolve(this.#send(request, credentials, signal));
        else reject(error);
      });
      outgoing.end(body);
    });
  }

  #dropIdleConnections(): void {
    for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
  }
}

function urlOf(server: URL, { path, query = {} }: KubeRequest): URL {
  const url = new URL(server.origin + server.pathname.replace(/\/$/, "") + path);
  for (const [name, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(name, String(value));
  return url;
}

async function textOf(response: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of response) chunks.push(chunk as Buffer);
  return Buffer.concat(chunks).toString();
}

function refusalOf({ method, path }: KubeRequest, response: IncomingMessage, body: string): KubeError {
  const { statusCode = 0, statusMessage = "", headers } = response;
  const { message, reason } = statusIn(body);
  const retryAfterSeconds = Number(headers["retry-after"]);
  return new KubeError(
    `${method} ${path}: ${statusCode} ${plainText(typeof message === "string" ? message : statusMessage)}`,
    statusCode,
    typeof reason === "string" ? reason : "",
    retryAfterSeconds > 0 ? retryAfterSeconds * 1000 : undefined,
  );
}

/** Any body but a Status is left unread: a proxy's error page may echo the request's headers. */
function statusIn(body: string): { message?: unknown; reason?: unknown } {
  try {
    return (JSON.parse(body) as object | null) ?? {};
  } catch {
    return {};
  }
}
