import { z } from "zod";
import { Redactor } from "../../../support/redactor.js";
import type { DriverErrorCode } from "../../driver-error.js";
import { jsonIn } from "../../kit/api-request.js";
import type { HttpResponse } from "../../kit/http-request.js";

const FULL =
  /Quota exceeded|OverQuota|exceeds allowed .*quota|Volume\w*(LimitExceeded|Quota)|Maximum number of (ports|volumes)|is over the limit|No valid host was found|Insufficient compute resources|No (more|fixed) IP addresses available/i;

/** Whether a refusal, or the fault of a server that was not built, tells of a quota or of a full cloud. */
export function isOutOfCapacity(message: string): boolean {
  return FULL.test(message);
}

/** A service answered with an error status. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  readonly status: number;
  readonly driverCode?: DriverErrorCode;

  /** A request that fails validation is quoted in the answer, so `secrets` are those that it held. */
  constructor(subject: string, response: HttpResponse, secrets: readonly string[]) {
    const reason = new Redactor(secrets).redact(reasonIn(response.body) ?? response.statusText);
    super(`${subject} was answered with ${response.status}: ${reason}`);
    const status = (this.status = response.status);
    if ([400, 403, 409, 413].includes(status) && isOutOfCapacity(reason)) this.driverCode = "out-of-capacity";
    else if ([400, 403, 404, 406].includes(status)) this.driverCode = "rejected";
  }
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}

// Each service wraps its message in a key of its own, such as badRequest or NeutronError.
const errorSchema = z.record(z.string(), z.object({ message: z.string() }));

function reasonIn(body: string): string | undefined {
  return Object.values(errorSchema.safeParse(jsonIn(body)).data ?? {})[0]?.message;
}
