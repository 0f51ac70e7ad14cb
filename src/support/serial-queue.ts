/** Runs jobs one after another, in the order of arrival. A job that fails does not hold up the next. */
export class SerialQueue {
  #last: Promise<unknown> = Promise.resolve();

  run<Result>(job: () => Promise<Result>): Promise<Result> {
    const result = this.#last.then(job);
    this.#last = result.catch(() => undefined);
    return result;
  }

  /** Resolves once the jobs that have been queued so far have ended. */
  async idle(): Promise<void> {
    await this.#last;
  }
}
