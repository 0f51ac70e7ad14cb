import { randomUUID } from "node:crypto";
import { z } from "zod";
import { plainText } from "../../../support/text.js";
import type { DriverErrorCode } from "../../driver-error.js";
import { apiRequest, jsonIn, path } from "../../kit/api-request.js";
import type { TlsOptions } from "../../kit/http-request.js";
import { pollTask } from "../../kit/poll-task.js";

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
const logSchema = z.array(z.object({ t: z.coerce.string() }));
const taskSchema = z.object({ status: z.string(), exitstatus: z.string().optional() });

/** The Proxmox API, for the length of one call. */
export class Api {
  constructor(
    private readonly endpoint: Endpoint,
    readonly signal: AbortSignal,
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
    const [, node = "", , , , type] = upid.split(":");
    const outcome = await this.poll(`the task ${upid}`, async () => {
      const { status, exitstatus = "no exit status" } = await this.get(taskSchema, taskPath(upid, "status"));
      return status === "running" ? undefined : exitstatus;
    });
    if (/^(OK$|WARNINGS:)/.test(outcome)) return;
    // When a program such as QEMU fails, its reason is only in the log.
    const log = /exit(ed with)? code \d+/.test(outcome) ? await this.taskLog(upid).catch(() => []) : [];
    const reasons = log.filter((line) => !/^\s*(WARN|TASK ERROR)/.test(line)).slice(-3);
    const text = [outcome, ...reasons].map((line) => plainText(line)).join("; ");
    throw new TaskFailure(`the Proxmox task ${type} on ${node} failed: ${text}`);
  }

  async taskLog(upid: string): Promise<string[]> {
    return (await this.get(logSchema, taskPath(upid, "log"), { limit: 1000 })).map(({ t }) => t);
  }

  poll<Outcome>(subject: string, read: () => Promise<Outcome | undefined>): Promise<Outcome> {
    return pollTask(subject, this.signal, read);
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
    const response = await apiRequest(url, {
      method,
      headers: { Authorization: `PVEAPIToken=${tokenId}=${tokenSecret}`, ...(body && { "Content-Type": body.type }) },
      body: body?.content,
      signal: this.signal,
      tls,
    });
    const { status } = response;
    if (status === 401) {
      throw new ApiError(
        status,
        `Proxmox at ${url.origin} refused the token ${tokenId}: check tokenId, tokenSecret and its expiry`,
      );
    }
    const envelope = envelopeSchema.safeParse(jsonIn(response.body)).data;
    if (status === 200 && envelope) return envelope.data;
    const fields = Object.entries(envelope?.errors ?? {}).map(([field, fault]) => `${field}: ${String(fault)}`);
    // Older releases give the reason in the status line only.
    const reason = envelope
      ? [envelope.message ?? response.statusText, ...fields].join(" ")
      : "the answer is not the API's JSON";
    throw new ApiError(status, plainText(`Proxmox answered ${method} ${target} with ${status} ${reason}`));
  }
}

/** A task's id names the node that runs it, which need not be the node in the request. */
function taskPath(upid: string, part: string): string {
  return path`/nodes/${upid.split(":")[1] ?? ""}/tasks/${upid}/${part}`;
}

function encode(parameters: ApiParameters): string {
  return Object.entries(parameters)
    .flatMap(([key, value]) => (value === undefined ? [] : `${key}=${encodeURIComponent(value)}`))
    .join("&");
}

function taskIdOf(data: unknown): string | undefined {
  return typeof data === "string" && data.startsWith("UPID:") ? data : undefined;
}
