import { status } from "@grpc/grpc-js";
import { Refusal, type RefusalCode } from "../groups/refusal.js";
import type { Redactor } from "../support/redactor.js";
import { messageOf, plainText } from "../support/text.js";

const CODES: Readonly<Record<RefusalCode, status>> = {
  invalid: status.INVALID_ARGUMENT,
  "not-found": status.NOT_FOUND,
  precondition: status.FAILED_PRECONDITION,
  unavailable: status.UNAVAILABLE,
};
// The text travels in a header, and clients cap those.
const LONGEST_DETAILS = 800;

export interface CallStatus {
  readonly code: status;
  readonly details: string;
}

/** How a call ends that threw this. Anything but a refusal is a fault of ours. */
export function statusOfError(error: unknown, redactor: Redactor): CallStatus {
  return {
    code: error instanceof Refusal ? CODES[error.code] : status.INTERNAL,
    details: plainText(redactor.redact(messageOf(error)), LONGEST_DETAILS),
  };
}

/** For the log. The error itself is not logged, since its other properties may hold anything. */
export function stackOf(error: unknown): string {
  return (error instanceof Error && error.stack) || messageOf(error);
}
