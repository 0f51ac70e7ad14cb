import type { Driver } from "../../contract.js";
import { httpRequest } from "../../kit/http-request.js";
import { retryAfterMsOf } from "../../../support/retry-after.js";
import { wireDriver } from "../../kit/wire/wire-driver.js";
import { optionsSchema } from "./options-schema.js";

const TRY_LATER = [429, 503];

/** Posts each call to one URL. */
export function driverFor(options: unknown): Driver {
  return wireDriver(options, optionsSchema, ({ url, token, tls }) => async (request, signal) => {
    const { status, headers, body } = await httpRequest(new URL(url), {
      method: "POST",
      headers: {
        "Content-Type": "application/json",
        Accept: "application/json",
        "User-Agent": "kubellows",
        ...(token === undefined ? {} : { Authorization: `Bearer ${token}` }),
      },
      body: JSON.stringify(request),
      signal,
      tls,
    });
    if (status >= 200 && status < 300) return { text: body };
    const hint = status >= 300 && status < 400 ? " (redirects are not followed: put the final address in url)" : "";
    const summary = `the webhook answered ${status}${hint}`;
    const failure = { summary, unavailable: TRY_LATER.includes(status), retryAfterMs: retryAfterMsOf(headers) };
    return { text: body, failure };
  });
}
