import { z } from "zod";
import { retryAfterMsOf } from "../../support/retry-after.js";
import { messageOf } from "../../support/text.js";
import { DriverError, driverCodeOf } from "../driver-error.js";
import { ConnectError, httpRequest, type HttpRequestOptions, type HttpResponse } from "./http-request.js";

/**
 * A request to a backend. It throws `unavailable` if the backend has certainly not acted: it could not be reached, or
 * it limits the rate. Every other status is the caller's to judge, since even a 503 can follow a create that worked.
 */
export async function apiRequest(url: URL, options: HttpRequestOptions): Promise<HttpResponse> {
  const response = await httpRequest(url, options).catch((error: unknown) => {
    if (!(error instanceof ConnectError)) throw error;
    const isUntrusted = /self.signed|unable to (verify|get local issuer)/.test(error.message);
    const advice = isUntrusted ? "; give the server's certificate, or its authority's, as tls.ca" : "";
    throw new DriverError("unavailable", error.message + advice, { cause: error });
  });
  if (response.status !== 429) return response;
  const retryAfterMs = retryAfterMsOf(response.headers);
  throw new DriverError("unavailable", `${options.socketPath ?? url.origin} limits the rate of requests`, {
    retryAfterMs,
  });
}

/** For `.catch()` once a machine may exist, because a driver code would promise that nothing was done. */
export function withoutCode(error: unknown): never {
  throw driverCodeOf(error) ? new Error(messageOf(error), { cause: error }) : error;
}

/** Undefined if the text is not JSON. A parser's message would quote it, and half a secret slips past the redactor. */
export function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Throws unless the body is JSON of that shape. It quotes none of the body, which may hold secrets. */
export function parseJsonAnswer<T>(schema: z.ZodType<T>, body: string, subject: string): T {
  const value = jsonIn(body);
  if (value === undefined) throw new Error(`${subject} is not JSON`);
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const faults = result.error.issues
    .slice(0, 3)
    .map(({ path, message }) => `${z.core.toDotPath(path) || "the whole"}: ${message}`);
  throw new Error(`${subject} is malformed: ${faults.join("; ")}`);
}

/** A tag that makes each value of a path one segment of it. */
export function path(literals: TemplateStringsArray, ...values: (string | number)[]): string {
  // A URL resolves these even when their dots are escaped.
  const dots = values.find((value) => value === "." || value === "..");
  if (dots !== undefined) throw new DriverError("rejected", `"${dots}" cannot be a name or an id`);
  return String.raw(literals, ...values.map(encodeURIComponent));
}
