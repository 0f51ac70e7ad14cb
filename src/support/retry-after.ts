import type { IncomingHttpHeaders } from "node:http";

/** The wait that a Retry-After header asks for, given as seconds or as a date. */
export function retryAfterMsOf(headers: IncomingHttpHeaders): number | undefined {
  const value = headers["retry-after"]?.trim() ?? "";
  if (/^\d{1,9}$/.test(value)) return Number(value) * 1000;
  // Date.parse also reads "-1" and "1.5" as dates.
  if (!/^[a-z]{3}/i.test(value)) return undefined;
  // Measured against the server's own clock, which may be far from ours.
  const waitMs = Date.parse(value) - (Date.parse(headers.date ?? "") || Date.now());
  return Number.isNaN(waitMs) ? undefined : Math.max(waitMs, 0);
}
