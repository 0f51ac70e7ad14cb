import { messageOf } from "../../../support/text.js";
import { DriverError, driverCodeOf } from "../../driver-error.js";
import { ApiError, TaskFailure } from "./api.js";

// Proxmox has no error codes, so its texts are all there is to go by.
const PASSING = [
  /already exists|File exists|checksum mismatch|VM is locked/,
  /got timeout|got lock request timeout|locked command timed out/,
  /no quorum|is not online/,
  // An upload to another node can lose its temporary file on the way.
  /import failed: .*No such file/,
];
const FULL = [
  /No space left|out of space|not enough (free )?(space|memory)|insufficient free|quota exceeded|reached threshold/i,
  /Cannot allocate memory|hugepage allocation failed/,
  /could not find a free device|has no available instances|already in use by (running )?VMID/,
];
const WRONG_NODE = [
  /(device|directory) mapping (not found|invalid)|no pci device info/,
  /bridge '.*' does not exist|vcpus allowed per VM|KVM virtualisation configured|Host doesn't support requested features/,
];
const FORBIDDEN = [/not supported|not allowed|does not exist|only root can|can't clone/i];

function says(error: unknown, texts: readonly RegExp[]): boolean {
  return texts.some((text) => text.test(messageOf(error)));
}

/** Whether someone else had a lock or an id, or the cluster was out of sorts for a moment. */
export function isPassing(error: unknown): boolean {
  return says(error, PASSING);
}

/** Whether Proxmox has said no, for a reason that a retry would meet again. */
export function isFinal(error: unknown): boolean {
  if (isPassing(error)) return false;
  if (error instanceof ApiError && error.status === 500) return says(error, [...FULL, ...FORBIDDEN]);
  return error instanceof TaskFailure || driverCodeOf(error) === "rejected";
}

/** A final no, with nothing left behind. */
export class Refusal extends DriverError {
  /** Whether another node might say yes. */
  readonly isAboutNode: boolean;

  constructor(cause: unknown) {
    const hint = says(cause, [/only root can set '(hostpci|usb)/])
      ? ": give the template a resource mapping instead"
      : "";
    super(says(cause, FULL) ? "out-of-capacity" : "rejected", messageOf(cause) + hint, { cause });
    this.isAboutNode = says(cause, [...FULL, ...WRONG_NODE]);
  }
}
