import { messageOf, plainText } from "../support/text.js";
import type { GroupRecord } from "./group-record.js";

/** Stored state that is damaged, from a newer version or another owner's. It is left untouched; a person must look. */
export class UnusableStateError extends Error {
  override readonly name = "UnusableStateError";
}

/** Someone else wrote the group's state since it was loaded. No save succeeds until it is loaded again. */
export class StateChangedError extends Error {
  override readonly name = "StateChangedError";
}

/** The record is larger than the store can hold. A smaller one can still be saved. */
export class StateTooLargeError extends Error {
  override readonly name = "StateTooLargeError";
}

/** Durable intent, one record a group. Calls for one group never overlap, and `load` comes first. */
export interface StateStore {
  /** Undefined if nothing was ever saved. Any error but an `UnusableStateError` may pass on a retry. */
  load(groupId: string): Promise<GroupRecord | undefined>;
  /**
   * Replaces the record, whole or not at all, and resolves once that is durable. After a rejection either record
   * may be the stored one, and the next save must still be able to succeed.
   */
  save(groupId: string, record: GroupRecord): Promise<void>;
  /** How full the group's last saved record made its place, from 0 to 1. Absent where there is no limit. */
  fullness?(groupId: string): number;
  close(): Promise<void>;
}

/** What is stored for a group, read without taking it over. */
export interface StoredGroup {
  readonly id: string;
  /** The file or ConfigMap, as a message names it. */
  readonly place: string;
  readonly record?: GroupRecord;
  /** Why it could not be read. */
  readonly error?: string;
}

export interface ListableStore extends StateStore {
  /** The groups that have state though they are not configured. It writes nothing, and may be called at any time. */
  groupsOtherThan(configured: readonly string[]): Promise<StoredGroup[]>;
}

export function storedGroupOf(
  id: string,
  place: string,
  reading: Promise<GroupRecord | undefined>,
): Promise<StoredGroup> {
  return reading.then(
    (record) => ({ id, place, record }),
    (error: unknown) => ({ id, place, error: plainText(messageOf(error)) }),
  );
}
