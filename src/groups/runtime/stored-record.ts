import type { DriverKind } from "../../drivers/contract.js";
import type { GroupRecord } from "../../state/group-record.js";
import { StateChangedError, StateTooLargeError, UnusableStateError, type StateStore } from "../../state/store.js";
import { systemClock, wallOffsetOf, type Clock } from "../../support/clock.js";
import { fromStored, toStored, withoutWhatCanBeLearnt } from "./stored-form.js";

// What was only learnt is saved at once in a small group. In a large one it waits in proportion to the cost of a save,
// so that growing a group writes in proportion to the growth.
const MEMBERS_SAVED_AT_ONCE = 100;
const SAVE_DELAY_MS_PER_MEMBER = 2;

/** One group's record in memory. An intention enters it only by a save that succeeded. Calls must not overlap. */
export class StoredRecord {
  /** Undefined until it has been loaded. */
  record?: GroupRecord;
  /** Whether the record has ever been in the store. Until then it is empty because nothing is known. */
  isStored = false;
  needsLoad = true;
  /** When the store should next be brought up to date. Undefined while it is. */
  #saveAt?: number;
  #savedOffset = 0;
  #isSlimmed = false;

  constructor(
    private readonly store: StateStore,
    private readonly groupId: string,
    private readonly kind: DriverKind,
    private readonly clock: Clock = systemClock,
  ) {}

  get fullness(): number {
    return this.#isSlimmed ? 1 : (this.store.fullness?.(this.groupId) ?? 0);
  }

  get saveAt(): number | undefined {
    // After a step of the wall clock, the stored times would mislead the next process.
    return this.#savedOffset === wallOffsetOf(this.clock) ? this.#saveAt : -Infinity;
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
    this.#savedOffset = wallOffsetOf(this.clock);
    const usable = stored && !isOtherKind ? fromStored(stored, this.#savedOffset, this.clock.now()) : undefined;
    this.record = usable ?? this.record ?? { kind: this.kind, members: [], tombstones: [] };
    this.isStored ||= usable !== undefined;
    this.#saveAt = usable ? undefined : -Infinity;
    this.needsLoad = false;
  }

  /** Takes up a record that differs only in what can be learnt again. */
  note(record: GroupRecord): void {
    if (record === this.record) return;
    this.record = record;
    const size = record.members.length + record.tombstones.length;
    this.#saveAt ??= this.clock.now() + (size > MEMBERS_SAVED_AT_ONCE ? size * SAVE_DELAY_MS_PER_MEMBER : 0);
  }

  /** A record that was saved after the signal was aborted is taken back, like one whose save failed. */
  async save(record: GroupRecord, signal?: AbortSignal): Promise<void> {
    const offset = wallOffsetOf(this.clock);
    try {
      await this.#write(toStored(record, offset), record.members.length > (this.record?.members.length ?? 0));
      if (signal?.aborted) throw new Error("the call ended first");
    } catch (error) {
      // A save that failed may have landed. The record in memory is written again, to take back what was refused.
      this.needsLoad = error instanceof StateChangedError;
      this.#saveAt = -Infinity;
      throw error;
    }
    this.record = record;
    this.isStored = true;
    this.#saveAt = undefined;
    this.#savedOffset = offset;
  }

  /** Removals must go on in a record that has outgrown its store, so that is saved in part. Growth is refused. */
  async #write(record: GroupRecord, grows: boolean): Promise<void> {
    try {
      await this.store.save(this.groupId, record);
      this.#isSlimmed = false;
    } catch (error) {
      if (!(error instanceof StateTooLargeError) || (grows && record.members.at(-1)?.adopted !== true)) throw error;
      await this.store.save(this.groupId, withoutWhatCanBeLearnt(record));
      this.#isSlimmed = true;
    }
  }
}
