import type { GroupRecord } from "../../state/group-record.js";
import { sleep, type Clock } from "../../support/clock.js";
import type { SerialQueue } from "../../support/serial-queue.js";

// An RPC takes a few turns of the event loop. With no gap it would wait for a pass as well as for the work before.
const GAP_BEFORE_PASS_MS = 5;
// A pass costs in proportion to the group, so a large one that stays busy has them further apart. After a lull a few
// may follow each other, which is enough to see one member in without a wait.
const PASS_GAP_MS_PER_MEMBER = 0.04;
const PASSES_AFTER_A_LULL = 6;

/** Runs a group's pass at the earliest time that it has been asked for, in turn with the group's requests. */
export class PassTimer {
  #next?: { readonly at: number; readonly cancel: () => void };
  #isQueued = false;
  #nextPassAt = -Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly queue: SerialQueue,
    private readonly pass: () => Promise<void>,
  ) {}

  wakeAt(askedAt: number): void {
    const at = Math.max(askedAt, this.#nextPassAt);
    if (this.#isQueued || (this.#next && this.#next.at <= at)) return;
    this.cancel();
    this.#next = { at, cancel: this.clock.after(at - this.clock.now(), () => void this.#run()) };
  }

  countPass({ members, tombstones }: GroupRecord, startedAt: number): void {
    const gapMs = Math.floor((members.length + tombstones.length / 4) * PASS_GAP_MS_PER_MEMBER);
    const tookMs = this.clock.now() - startedAt;
    this.#nextPassAt = Math.max(this.#nextPassAt, startedAt - gapMs * PASSES_AFTER_A_LULL) + gapMs + tookMs;
  }

  cancel(): void {
    this.#next?.cancel();
    this.#next = undefined;
  }

  async #run(): Promise<void> {
    this.#next = undefined;
    this.#isQueued = true;
    await this.queue.idle();
    await sleep(this.clock, GAP_BEFORE_PASS_MS);
    await this.queue.run(() => {
      this.#isQueued = false;
      return this.pass();
    });
  }
}
