import { X509Certificate } from "node:crypto";
import { z } from "zod";
import { apiRequest, parseJsonAnswer, path } from "../../kit/api-request.js";
import type { TlsOptions } from "../../kit/http-request.js";
import { pollTask } from "../../kit/poll-task.js";
import { IncusError, ignoreNotFound } from "./api-error.js";
import { socketPathOf, type IncusOptions } from "./schemas.js";

// A listing has no pages, and holds each instance's user data twice.
const MAX_BODY_BYTES = 128 * 2 ** 20;
const SUCCESS = 200;

const errorSchema = z.object({ type: z.literal("error"), error: z.string() });
const operationSchema = z.object({
  id: z.string(),
  class: z.string(),
  status_code: z.number(),
  err: z.string().nullish(),
  resources: z.object({ instances: z.array(z.string()).nullish() }).nullish(),
});
/** By their status. */
const operationsSchema = z.record(z.string(), z.array(operationSchema)).nullable();

type Operation = z.output<typeof operationSchema>;

interface Call {
  readonly method: "GET" | "POST" | "PUT" | "DELETE";
  /** Under /1.0. */
  readonly path: string;
  readonly query?: Readonly<Record<string, string | undefined>>;
  readonly body?: object;
}

/** The REST API that Incus and LXD share, within one project. */
export class IncusApi {
  readonly project: string;
  readonly #base: string;
  readonly #socketPath: string | undefined;
  readonly #tls: TlsOptions | undefined;

  constructor({ url, tls, project }: IncusOptions) {
    this.project = project;
    this.#socketPath = socketPathOf(url);
    this.#base = this.#socketPath === undefined ? url.replace(/(\/1\.0)?\/*$/, "") : "http://localhost";
    this.#tls = tls && withPinnedServer(tls);
  }

  get<Value>(at: string, schema: z.ZodType<Value>, signal: AbortSignal): Promise<Value> {
    return this.#send({ method: "GET", path: at }, schema, signal);
  }

  /** A collection's objects themselves, where `get` would give their URLs. */
  getAll<Value>(at: string, schema: z.ZodType<Value>, signal: AbortSignal): Promise<Value> {
    return this.#send({ method: "GET", path: at, query: { recursion: "1" } }, schema, signal);
  }

  /** Makes a change, and waits for its operation to end. */
  async run(subject: string, call: Call, signal: AbortSignal): Promise<void> {
    const { id } = await this.#send(call, operationSchema, signal, subject);
    // Not /wait, whose answer to a failure or a timeout differs between releases.
    const { status_code, err } = await pollTask(`the operation to ${subject}`, signal, async () => {
      const operation = await this.get(path`/operations/${id}`, operationSchema, signal);
      return hasEnded(operation) ? operation : undefined;
    });
    if (status_code !== SUCCESS) throw new IncusError(`cannot ${subject}`, err || "the operation was cancelled");
  }

  /** While its image is fetched, an instance that is being created shows only as an operation. */
  async awaitOperationsOn(name: string, signal: AbortSignal): Promise<void> {
    const link = path`/1.0/instances/${name}`;
    const operations = Object.values((await this.getAll("/operations", operationsSchema, signal)) ?? {}).flat();
    for (const operation of operations) {
      const isOnIt = operation.resources?.instances?.some((other) => other.split("?")[0] === link);
      // The other classes are shells and consoles, which last as long as someone likes.
      if (!isOnIt || operation.class !== "task" || hasEnded(operation)) continue;
      await pollTask(`an operation on ${name}`, signal, async () => {
        const now = await this.get(path`/operations/${operation.id}`, operationSchema, signal).catch(ignoreNotFound);
        return !now || hasEnded(now) || undefined;
      });
    }
  }

  async #send<Value>(call: Call, schema: z.ZodType<Value>, signal: AbortSignal, purpose?: string): Promise<Value> {
    const { method, query, body } = call;
    const url = new URL(`${this.#base}/1.0${call.path}`);
    for (const [key, value] of Object.entries({ project: this.project, ...query })) {
      if (value !== undefined) url.searchParams.set(key, value);
    }
    const response = await apiRequest(url, {
      method,
      headers: { "User-Agent": "kubellows", ...(body && { "Content-Type": "application/json" }) },
      body: body && JSON.stringify(body),
      tls: this.#tls,
      socketPath: this.#socketPath,
      maxBodyBytes: MAX_BODY_BYTES,
      signal,
    });

    const request = `${method} /1.0${call.path}`;
    const answer = `the answer to ${request} (HTTP ${response.status})`;
    if (response.status < 300) return parseJsonAnswer(z.object({ metadata: schema }), response.body, answer).metadata;
    // Anything else is a proxy's page, whose 404 must not pass for an instance that is gone.
    const { error } = parseJsonAnswer(errorSchema, response.body, answer);
    const advice =
      response.status === 403 && /not authori[sz]ed|forbidden$|permission/i.test(error) ? this.#accessAdvice() : "";
    throw new IncusError(purpose ? `cannot ${purpose}` : `${request} failed`, error + advice, response.status);
  }

  #accessAdvice(): string {
    if (!this.#tls?.cert) return `; check the access to the project ${this.project}`;
    const { validTo } = new X509Certificate(this.#tls.cert);
    if (Date.parse(validTo) < Date.now()) return `; tls.cert expired on ${validTo}`;
    return `; check that the server trusts tls.cert, and allows it the project ${this.project}`;
  }
}

function hasEnded({ status_code }: Operation): boolean {
  return status_code >= SUCCESS;
}

/** The server's own certificate names only its host name and loopback. Given as `ca`, it is a pin, as in its own client. */
function withPinnedServer(tls: TlsOptions): TlsOptions {
  if (tls.ca?.match(/-----BEGIN /g)?.length !== 1 || tls.fingerprint) return tls;
  const certificate = new X509Certificate(tls.ca);
  return certificate.ca ? tls : { ...tls, ca: undefined, fingerprint: certificate.fingerprint256 };
}
