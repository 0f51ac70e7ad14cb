import { randomUUID } from "node:crypto";
import { z } from "zod";
import { backoffMs, sleep, systemClock } from "../../../support/clock.js";
import { plainText } from "../../../support/text.js";
import { DriverError, type DriverErrorCode } from "../../driver-error.js";
import { ConnectError, httpRequest, type TlsOptions } from "../../kit/http-request.js";

interface Endpoint {
  readonly url: string;
  readonly tokenId: string;
  readonly tokenSecret: string;
  readonly tls: TlsOptions;
}

export type ApiParameters = Readonly<Record<string, string | number | undefined>>;

/** Proxmox answered with an error status. It uses 500 for almost every refusal. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  readonly driverCode?: DriverErrorCode;

  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
    if ([400, 401, 403].includes(status)) this.driverCode = "rejected";
  }
}

/** A task ran to its end, and failed. */
export class TaskFailure extends Error {
  override readonly name = "TaskFailure";
}

const envelopeSchema = z.object({
  data: z.unknown().optional(),
  message: z.string().optional(),
  errors: z.record(z.string(), z.unknown()).nullish(),
});
const taskSchema = z.object({ status: z.string(), exitstatus: z.string().optional() });
const TASK_READ_ATTEMPTS = 5;

/** A tag that makes each value of a path one segment of it. */
export function path(literals: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(literals, ...values.map(encodeURIComponent));
}

/** The Proxmox API, for the length of one call. */
export class Api {
  constructor(
    private readonly endpoint: Endpoint,
    private readonly signal: AbortSignal,
  ) {}

  async get<T>(schema: z.ZodType<T>, target: string, parameters: ApiParameters = {}): Promise<T> {
    const result = schema.safeParse(await this.#request("GET", target, encode(parameters)));
    if (result.success) return result.data;
    throw new Error(`Proxmox's answer to GET ${target} is malformed: ${plainText(z.prettifyError(result.error))}`);
  }

  /** Gives the id of the task that the request started, if it started one. */
  async send(
    method: "POST" | "PUT" | "DELETE",
    target: string,
    parameters: ApiParameters = {},
  ): Promise<string | undefined> {
    const form = encode(parameters);
    // Proxmox refuses a DELETE that has a body.
    const data = await (method === "DELETE"
      ? this.#request(method, target, form)
      : this.#request(method, target, "", { type: "application/x-www-form-urlencoded", content: form }));
    return taskIdOf(data);
  }

  /** Sends a request, and waits for its task. */
  async run(method: "POST" | "PUT" | "DELETE", target: string, parameters?: ApiParameters): Promise<void> {
    await this.awaitTask(await this.send(method, target, parameters));
  }

  async uploadIso(node: string, storage: string, filename: string, image: Buffer): Promise<void> {
    const boundary = randomUUID();
    const part = (disposition: string): string => `--${boundary}\r\nContent-Disposition: form-data; ${disposition}\r\n`;
    // Proxmox's parser wants the file last.
    const content = Buffer.concat([
      Buffer.from(`${part('name="content"')}\r\niso\r\n`),
      Buffer.from(`${part(`name="filename"; filename="${filename}"`)}Content-Type: application/octet-stream\r\n\r\n`),
      image,
      Buffer.from(`\r\n--${boundary}--\r\n`),
    ]);
    const body = { type: `multipart/form-data; boundary=${boundary}`, content };
    await this.awaitTask(
      taskIdOf(await this.#request("POST", path`/nodes/${node}/storage/${storage}/upload`, "", body)),
    );
  }

  async awaitTask(upid: string | undefined): Promise<void> {
    if (upid === undefined) return;
    // A task's id names the node that runs it, which need not be the node in the request.
    const [, node = "", , , , type] = upid.split(":");
    for (let polls = 1, misses = 0; ; polls++) {
      try {
        const { status, exitstatus = "no exit status" } = await this.get(
          taskSchema,
          path`/nodes/${node}/tasks/${upid}/status`,
        );
        if (status !== "running") {
          if (/^(OK$|WARNINGS:)/.test(exitstatus)) return;
          throw new TaskFailure(`the Proxmox task ${type} on ${node} failed: ${plainText(exitstatus)}`);
        }
        misses = 0;
      } catch (error) {
        if (error instanceof TaskFailure) throw error;
        this.signal.throwIfAborted();
        // With no code and no status, because the task may well succeed.
        if (++misses === TASK_READ_ATTEMPTS)
          throw new Error(`lost sight of the task ${upid}: ${(error as Error).message}`, { cause: error });
      }
      await sleep(systemClock, backoffMs(polls, 25, 1000), this.signal);
    }
  }

  async #request(
    method: string,
    target: string,
    query: string,
    body?: { type: string; content: string | Buffer },
  ): Promise<unknown> {
    const { tokenId, tokenSecret, tls } = this.endpoint;
    const url = new URL(`${this.endpoint.url.replace(/(\/api2\/json)?\/*$/, "")}/api2/json${target}`);
    url.search = query;
    const response = await httpRequest(url, {
      method,
      headers: { Authorization: `PVEAPIToken=${tokenId}=${tokenSecret}`, ...(body && { "Content-Type": body.type }) },
      body: body?.content,
      signal: this.signal,
      tls,
    }).catch((error: unknown) => {
      throw error instanceof ConnectError ? new DriverError("unavailable", error.message, { cause: error }) : error;
    });
    const { status } = response;
    if (status === 401) {
      throw new ApiError(
        status,
        `Proxmox at ${url.origin} refused the token ${tokenId}: check tokenId, tokenSecret and its expiry`,
      );
    }
    const envelope = parseEnvelope(response.body);
    if (status === 200 && envelope) return envelope.data;
    const fields = Object.entries(envelope?.errors ?? {}).map(([field, fault]) => `${field}: ${String(fault)}`);
    // Older releases give the reason in the status line only.
    const reason = envelope
      ? [envelope.message ?? response.statusText, ...fields].join(" ")
      : "the answer is not the API's JSON";
    throw new ApiError(status, plainText(`Proxmox answered ${method} ${target} with ${status} ${reason}`));
  }
}

function encode(parameters: ApiParameters): string {
  return Object.entries(parameters)
    .flatMap(([key, value]) => (value === undefined ? [] : `${key}=${encodeURIComponent(value)}`))
    .join("&");
}

function parseEnvelope(body: string): z.output<typeof envelopeSchema> | undefined {
  try {
    return envelopeSchema.parse(JSON.parse(body));
  } catch {
    return undefined;
  }
}

function taskIdOf(data: unknown): string | undefined {
  return typeof data === "string" && data.startsWith("UPID:") ? data : undefined;
}
