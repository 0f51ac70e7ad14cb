import type { Agent, IncomingMessage } from "node:http";
import { isIP } from "node:net";
import { PassThrough, pipeline } from "node:stream";
import { checkServerIdentity, type ConnectionOptions } from "node:tls";
import { sleep, systemClock } from "../../support/clock.js";
import { startDeadline, untilAborted, type Deadline } from "../../support/deadline.js";
import { retryAfterMsOf } from "../../support/retry-after.js";
import { messageOf, plainText } from "../../support/text.js";
import { agentFor, transportOf } from "./agent.js";
import type { ClusterConnection, KubeRequest } from "./client.js";
import type { ClusterAccess, Credentials } from "./credentials.js";
import { KubeError } from "./kube-error.js";
import type { Identity } from "./login.js";

const DEFAULT_TIMEOUT_MS = 15_000;
// Reading credentials may mean reading files or running a program: too much for every call.
const CREDENTIALS_REUSE_MS = 10_000;
const MOST_TRIES = 10;
const SHORTEST_WAIT_MS = 100;
const SHORTEST_TRY_MS = 500;

export async function openHttpClient(access: ClusterAccess): Promise<ClusterConnection> {
  return new HttpKubeClient(access, await agentFor(access));
}

class HttpKubeClient implements ClusterConnection {
  readonly access: ClusterAccess;
  readonly #agent: Agent;
  readonly #calls = new Set<Deadline>();
  #credentials: { readonly options: Promise<Credentials>; readonly readAt: number } | undefined;
  #refused: Identity | undefined;
  #closed = false;

  constructor(access: ClusterAccess, agent: Agent) {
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
    const read = async (response: IncomingMessage): Promise<void> => {
      onOpen();
      const { readAheadBytes: highWaterMark } = request;
      // An error reaches the loop, since the pipeline destroys its last stream with it.
      const body = highWaterMark ? pipeline(response, new PassThrough({ highWaterMark }), () => {}) : response;
      for await (const text of body.setEncoding("utf8")) await onText(text as string);
    };
    // A watch does its own waiting, and reports meanwhile that it is stale.
    return this.#call(request, read, 1);
  }

  close(): void {
    this.#closed = true;
    for (const call of this.#calls) call.abort(new Error("the client is closed"));
    this.#agent.destroy();
  }

  async #call<T>(
    request: KubeRequest,
    read: (response: IncomingMessage) => Promise<T>,
    tries = MOST_TRIES,
  ): Promise<T> {
    const { method, path, signal, timeoutMs = DEFAULT_TIMEOUT_MS } = request;
    signal?.throwIfAborted();
    if (this.#closed) throw new KubeError(`${method} ${path}: the client is closed`, 0);

    const call = startDeadline(systemClock, timeoutMs, { signal });
    const endsAt = systemClock.now() + timeoutMs;
    this.#calls.add(call);
    try {
      for (let attempt = 1; ; attempt++) {
        const credentials = await this.#currentCredentials(call.signal);
        const response = await this.#send(request, credentials, call.signal);
        const status = response.statusCode ?? 0;
        if (status >= 200 && status < 300) return await read(response);
        if (status === 401) this.#forget(credentials);
        const refusal = refusalOf(request, response, await textOf(response));
        const waitMs = waitBeforeRepeating(request, refusal);
        // A refusal says that nothing was done, which a timeout in the next try would not.
        if (attempt >= tries || systemClock.now() + waitMs + SHORTEST_TRY_MS > endsAt) throw refusal;
        await sleep(systemClock, waitMs, call.signal);
      }
    } catch (error) {
      // A call that hung may mean that the route is gone, and then the idle connections are dead too.
      if (call.signal.aborted) this.#dropIdleConnections();
      signal?.throwIfAborted();
      if (error instanceof KubeError) throw error;
      const cause = messageOf(call.signal.aborted ? call.signal.reason : error);
      throw new KubeError(`${method} ${path}: ${cause === "aborted" ? "the connection broke" : plainText(cause)}`, 0);
    } finally {
      call.end();
      this.#calls.delete(call);
    }
  }

  #forget({ authorization, cert }: Credentials): void {
    this.#credentials = undefined;
    this.#refused = { authorization, cert };
  }

  #currentCredentials(signal: AbortSignal): Promise<Credentials> {
    if (!this.#credentials || performance.now() - this.#credentials.readAt > CREDENTIALS_REUSE_MS) {
      const options = this.access.credentials(this.#refused).catch((error: unknown) => {
        this.#credentials = undefined;
        throw new Error(`cannot get credentials: ${messageOf(error)}`);
      });
      this.#credentials = { options, readAt: performance.now() };
      this.#refused = undefined;
    }
    return untilAborted(this.#credentials.options, signal);
  }

  #send(request: KubeRequest, credentials: Credentials, signal: AbortSignal): Promise<IncomingMessage> {
    const { method, contentType = method === "PATCH" ? "application/merge-patch+json" : "application/json" } = request;
    const body = request.body === undefined ? undefined : Buffer.from(JSON.stringify(request.body));
    const headers = {
      ...credentials.headers,
      ...(credentials.authorization && { authorization: credentials.authorization }),
      accept: "application/json",
      "user-agent": "kubellows",
      ...(body && { "content-type": contentType, "content-length": body.length }),
    };
    return new Promise((resolve, reject) => {
      let answered = false;
      const options = { agent: this.#agent, ...tlsOptionsOf(credentials), method, headers, signal };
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

function tlsOptionsOf({ ca, cert, key, serverName, rejectUnauthorized }: Credentials): ConnectionOptions {
  // As in Go, an intermediate authority, or the server's own certificate, is enough to trust.
  const options = {
    ca,
    cert,
    key,
    allowPartialTrustChain: true,
    ...(rejectUnauthorized === false && { rejectUnauthorized }),
  };
  if (!serverName) return options;
  if (!isIP(serverName)) return { ...options, servername: serverName };
  // An address is checked against the certificate, but may not be sent as a name.
  return { ...options, servername: "", checkServerIdentity: (_, peer) => checkServerIdentity(serverName, peer) };
}

/** Infinity if the call is not to be repeated. After a 500 or a 504 a write may have happened, whatever the header says. */
function waitBeforeRepeating({ method, expectsRefusal }: KubeRequest, { status, retryAfterMs }: KubeError): number {
  const isRepeatable = status === 429 ? !expectsRefusal : status === 503 || (status >= 500 && method === "GET");
  return isRepeatable && retryAfterMs !== undefined ? Math.max(retryAfterMs, SHORTEST_WAIT_MS) : Infinity;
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
  return new KubeError(
    `${method} ${path}: ${statusCode} ${plainText(typeof message === "string" ? message : statusMessage)}`,
    statusCode,
    typeof reason === "string" ? reason : "",
    retryAfterMsOf(headers),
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
