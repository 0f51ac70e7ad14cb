import { Worker, type WorkerOptions } from "node:worker_threads";
import { backoffMs, type Clock } from "../../support/clock.js";
import type { Logger } from "../../support/log.js";
import { packagePath } from "../../support/package-path.js";
import { messageOf, plainText } from "../../support/text.js";
import type { WorkloadReport } from "./report.js";
import type { ClusterAccess } from "../../cluster/api/credentials.js";
import type { FromThread, Questions, ThreadData, ToThread } from "./messages.js";

const ENTRY = packagePath("dist/workloads/thread/main.js");
// A quarter of V8's own, and room enough for a page of pods to die young.
const RESOURCE_LIMITS = { maxYoungGenerationSizeMb: 12 };
const STALLED_AFTER_MS = 10_000;
const FIRST_RESTART_MS = 1000;
// Each start lists every pod, which is heavy work for the API server.
const LONGEST_RESTART_MS = 5 * 60_000;

export const NO_ANSWER = "the thread that watches pods does not answer";

export interface PodThreadOptions {
  readonly access: ClusterAccess;
  readonly clock: Clock;
  readonly log: Logger;
  /** By default `new Worker`. */
  readonly newWorker?: (entry: string, options: WorkerOptions) => Worker;
}

export interface PodThreadListener {
  reported(report: WorkloadReport): void;
  /** The thread has been silent for too long, or speaks again. */
  stalled(isStalled: boolean): void;
  /** The thread is gone with all that it knew. */
  failed(cause: string): void;
  /** A new one waits to be told of every group. */
  restarted(): void;
}

export interface PodThread {
  send(message: ToThread): void;
  /** Rejects if the thread is gone or silent, or becomes so before it answers. */
  ask<Name extends keyof Questions>(
    name: Name,
    ...args: Parameters<Questions[Name]>
  ): Promise<ReturnType<Questions[Name]>>;
  stop(): void;
}

/** Keeps the thread running. One that runs out of memory takes only the pods' status with it, and scaling goes on. */
export function runPodThread(options: PodThreadOptions, listener: PodThreadListener): PodThread {
  const { access, clock, log, newWorker = (entry, settings) => new Worker(entry, settings) } = options;
  let current: Worker | undefined;
  let failures = 0;
  let isStalled = false;
  /** Of the wait for the thread's next word, or for its restart. */
  let cancelTimer: (() => void) | undefined;
  const unanswered = new Map<number, { resolve(answer: unknown): void; reject(error: Error): void }>();
  let lastId = 0;

  function giveUpOnAnswers(): void {
    for (const question of unanswered.values()) question.reject(new Error(NO_ANSWER));
    unanswered.clear();
  }

  function start(): void {
    const workerData: ThreadData = { server: access.server, proxyUrl: access.proxyUrl, proxyTls: access.proxyTls };
    let worker: Worker;
    try {
      // A program that embeds kubellows may have flags that a worker refuses, such as --input-type.
      worker = newWorker(ENTRY, { workerData, execArgv: [], resourceLimits: RESOURCE_LIMITS });
    } catch (error) {
      return restartLater(error);
    }
    let cause: unknown = "it exited";
    current = worker;
    worker.on("message", (message: FromThread) => worker === current && receive(worker, message));
    worker.on("error", (error) => (cause = error));
    worker.on("exit", () => worker === current && restartLater(cause));
  }

  function setStalled(stalled: boolean): void {
    if (stalled) giveUpOnAnswers();
    if (stalled !== isStalled) listener.stalled((isStalled = stalled));
  }

  function receive(worker: Worker, message: FromThread): void {
    cancelTimer?.();
    cancelTimer = clock.after(STALLED_AFTER_MS, () => setStalled(true));
    setStalled(false);
    if (message.type === "alive") return;
    if (message.type === "report") return listener.reported(message.report);
    if (message.type === "log") return log[message.level](message.fields, message.message);
    const { id } = message;
    if (message.type === "answer") {
      unanswered.get(id)?.resolve(message.answer);
      return void unanswered.delete(id);
    }
    void access
      .credentials(message.refused)
      .then(
        (credentials): ToThread => ({ type: "credentials", id, credentials }),
        (error: unknown): ToThread => ({ type: "no-credentials", id, cause: messageOf(error) }),
      )
      .then((answer) => worker.postMessage(answer));
  }

  function restartLater(error: unknown): void {
    const cause = plainText(messageOf(error));
    cancelTimer?.();
    current = undefined;
    giveUpOnAnswers();
    log.error({ error: cause }, "the thread that watches pods failed");
    listener.failed(cause);
    cancelTimer = clock.after(backoffMs(++failures, FIRST_RESTART_MS, LONGEST_RESTART_MS), () => {
      start();
      listener.restarted();
    });
  }

  start();
  return {
    send: (message) => current?.postMessage(message),
    ask: (name, ...args) =>
      new Promise((resolve, reject) => {
        if (!current || isStalled) return reject(new Error(NO_ANSWER));
        unanswered.set(++lastId, { resolve, reject });
        current.postMessage({ type: "question", id: lastId, name, args } satisfies ToThread);
      }),
    stop() {
      giveUpOnAnswers();
      cancelTimer?.();
      void current?.terminate();
      current = undefined;
    },
  };
}
