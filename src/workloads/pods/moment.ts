/** Answers questions about the time, and notes the first moment at which one of its answers would be different. */
export class Moment {
  readonly #now: number;
  #changesAt = Infinity;

  constructor(now: number) {
    this.#now = now;
  }

  get changesAt(): number {
    return this.#changesAt;
  }

  isBefore(time: number): boolean {
    if (this.#now >= time) return false;
    this.#changesAt = Math.min(this.#changesAt, time);
    return true;
  }
}
