import { stat } from "node:fs/promises";
import { sleep, type Clock } from "../support/clock.js";

const LOOK_EVERY_MS = 500;

export interface LastRead {
  readonly files: readonly string[];
  readonly startedAt: number;
}

interface Stamp {
  readonly version: string;
  readonly changedAt: number;
}

/**
 * Calls back when one of the files has changed and then held still, so that a half-written one is not read. It polls,
 * because Kubernetes updates a mounted file by swapping a symlink above it, which a watch on the file does not see.
 */
export async function watchFiles(
  lastRead: () => LastRead,
  changed: () => Promise<void>,
  clock: Clock,
  signal: AbortSignal,
): Promise<void> {
  let previous = new Map<string, Stamp>();
  let isPending = false;
  for (;;) {
    await sleep(clock, LOOK_EVERY_MS, signal).catch(() => undefined);
    if (signal.aborted) return;
    const { files, startedAt } = lastRead();
    const current = new Map(await Promise.all(files.map(async (file) => [file, await stampOf(file)] as const)));
    const isMoving = [...current].some(([file, { version, changedAt }]) => {
      const before = previous.get(file);
      // A file that has just joined the list may have changed between its reading and this first look.
      return before ? before.version !== version : changedAt > startedAt;
    });
    previous = current;
    if (isPending && !isMoving) await changed();
    isPending = isMoving;
  }
}

// The time of the last change of any kind: a copy may keep the old modification time, and a chmod always does.
function stampOf(file: string): Promise<Stamp> {
  return stat(file).then(
    ({ ino, size, ctimeMs }) => ({ version: `${ino}/${size}/${ctimeMs}`, changedAt: ctimeMs }),
    () => ({ version: "missing", changedAt: 0 }),
  );
}
