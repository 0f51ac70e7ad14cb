import type { GroupConfig } from "../config/types.js";
import type { DriverKind } from "../drivers/contract.js";
import type { Listing } from "../drivers/listing.js";
import type { Preview } from "../groups/preview.js";
import { messageOf } from "../support/text.js";

/** What was read, or why it could not be. */
export type Read<Value> = { readonly value: Value } | { readonly error: string };

export function attempt<Value>(reading: Promise<Value>): Promise<Read<Value>> {
  return reading.then(
    (value) => ({ value }),
    (error: unknown) => ({ error: messageOf(error) }),
  );
}

export interface GroupFacts {
  readonly config: GroupConfig;
  readonly kind: DriverKind;
  readonly listing: Read<Listing>;
  readonly stateError?: string;
  /** Absent unless both the listing and the state were read. */
  readonly preview?: Preview;
}
