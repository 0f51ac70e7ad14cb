import type { DriverKind } from "../../drivers/contract.js";
import type { GroupRecord } from "../../state/group-record.js";
import { StateChangedError, UnusableStateError, type StateStore } from "../../state/store.js";

/** One group's record in memory, which changes only by a save that succeeded. */
export class StoredRecord {
  /** Undefined until it has been loaded. */
  record?: GroupRecord;
  /** Whether the record has ever been in the store. Until then it is empty because nothing is known. */
  isStored = false;
  #state: "unread" | "clean" | "dirty" = "unread";
  #turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly store: StateStore,
    private readonly groupId: string,
    private readonly kind: DriverKind,
  ) {}

  get needsLoad(): boolean {
    return this.#state === "unread";
  }

  /** Runs the work once all earlier work has ended, so that each change is decided on the one before it. */
  inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#turn.then(work);
    this.#turn = result.catch(() => undefined);
    return result;
  }

  /** Resolves once all work that has been queued so far has ended. */
  async idle(): Promise<void> {
    await this.#turn;
  }

  async load(): Promise<void> {
    const stored = await this.store.load(this.groupId);
    const isOtherKind = stored !== undefined && stored.kind !== this.kind;
    if (isOtherKind && stored.members.length > 0) {
      throw new UnusableStateError(
        `group ${this.groupId} has members from a ${stored.kind} driver, but now has a ${this.kind} driver; ` +
          "give the new group another id",
      );
    }
    const usable = isOtherKind ? undefined : stored;
    this.record = usable ?? this.record ?? { kind: this.kind, members: [], tombstones: [] };
    this.isStored ||= usable !== undefined;
    this.#state = usable ? "clean" : "dirty";
  }

  /** A record that was saved after the signal was aborted is taken back, like one whose save failed. */
  async save(record: GroupRecord, signal?: AbortSignal): Promise<void> {
    if (record === this.record && this.#state === "clean") return;
    try {
      await this.store.save(this.groupId, record);
      if (signal?.aborted) throw new Error("the call ended first");
    } catch (error) {
      // A save that failed may have landed. The record in memory is written again, to take back what was refused.
      this.#state = error instanceof StateChangedError ? "unread" : "dirty";
      throw error;
    }
    this.record = record;
    this.isStored = true;
    this.#state = "clean";
  }
}
