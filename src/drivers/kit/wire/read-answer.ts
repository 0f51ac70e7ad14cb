import { z } from "zod";
import { DRIVER_ERROR_CODES, DriverError } from "../../driver-error.js";
import { jsonIn } from "../api-request.js";
import { failureSchema } from "./messages.js";

/** What a program printed or a webhook sent. */
export interface Answer {
  readonly text: string;
  /** Present if the exit code or the HTTP status was not a success. */
  readonly failure?: {
    /** Such as `./driver.sh exited with 1`. */
    readonly summary: string;
    /** The transport itself said to try later. */
    readonly unavailable?: boolean;
    readonly retryAfterMs?: number;
  };
}

export type JsonObject = Readonly<Record<string, unknown>>;

export function jsonObjectIn(text: string): JsonObject | undefined {
  // trim also drops the byte order mark that PowerShell writes.
  const value = jsonIn(text.trim());
  return typeof value === "object" && value !== null && !Array.isArray(value) ? (value as JsonObject) : undefined;
}

/** Only a code that the other side stated makes a failure certain. An exit code or a status alone never does. */
export function errorIn({ text, failure = { summary: "the answer holds an error" } }: Answer): Error {
  // A script's tools may have printed something before the script reported the error.
  const body = jsonObjectIn(text) ?? jsonObjectIn(text.trimEnd().split("\n").at(-1) ?? "");
  const parsed = failureSchema.safeParse(body);
  const stated = parsed.data?.error ?? {};
  const retryAfterMs = stated.retryAfterMs ?? failure.retryAfterMs;
  const code = DRIVER_ERROR_CODES.find((known) => known === stated.code);
  if (code) return new DriverError(code, stated.message || failure.summary, { retryAfterMs });

  const details = [stated.code, stated.message];
  if (typeof body?.error === "string") details.push(body.error);
  else if (body?.error && parsed.error) details.push(describeIssues(parsed.error));
  const message = [failure.summary, ...details].filter(Boolean).join(": ");
  return failure.unavailable ? new DriverError("unavailable", message, { retryAfterMs }) : new Error(message);
}

export function describeIssues({ issues }: z.ZodError): string {
  return issues.map(({ path, message }) => `${z.core.toDotPath(path)}: ${message}`).join("; ");
}
