/** One promise of the contract. Each builds on the state that those before it left. */
export interface Check {
  readonly id: string;
  readonly promise: string;
  readonly remedy: string;
  /** Throws if the promise is broken. */
  run(): Promise<void>;
}

/** The checks for one kind of driver. */
export interface Suite {
  readonly checks: readonly Check[];
  /** Undoes what the checks did, however far they got. Throws if it cannot. */
  cleanUp(): Promise<void>;
  /** What is not known to be undone. */
  leftovers(): string[];
  /** What a pass says nothing about. */
  notChecked(): string[];
}

/** Thrown by a check for a finding that is only a warning. */
export class MissingSafeguard extends Error {}

/** The run cannot start, or would not be safe. Nothing in the backend has been changed. */
export class TestRefused extends Error {
  override readonly name = "TestRefused";
}

export const LISTING_PROMISE = {
  id: "listing",
  promise: "list answers with a well-formed listing",
  remedy:
    "If the call failed, check the driver's options and the group's machine first. " +
    "Give every machine a name and one of the states starting, running, stopping, stopped, failed and unknown. " +
    "An owner that the backend has never seen is not an error.",
} as const;

export const PAGING_PROMISE = {
  id: "paging",
  promise: "list shows every machine of a large group",
  remedy:
    "Follow the backend's link or token until there is none: a short page need not be the last. " +
    "Under a rate limit, wait inside the call, since a retry starts at the first page again.",
} as const;

export function uncheckedPaging(count: number): string {
  return `a listing of more than ${count} machines: set --machines, or \`machines\`, above the backend's page size`;
}
