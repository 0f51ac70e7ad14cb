import { stat } from "node:fs/promises";
import { sleep, type Clock } from "../../support/clock.js";

const LOOK_EVERY_MS = 500;

/**
 * Calls back when one of the files has changed and then held still, so that a half-written one is not read. It polls,
 * because Kubernetes updates a mounted file by swapping a symlink above it, which a watch on the file does not see.
 */
export async function watchFiles(
  files: () => readonly string[],
  changed: () => Promise<void>,
  clock: Clock,
  signal: AbortSignal,
): Promise<void> {
  const look = async (): Promise<Map<string, string>> =>
    new Map(await Promise.all(files().map(async (file) => [file, await stampOf(file)] as const)));
  // A file that has just joined the list was read by the reload that put it there.
  const differ = (before: Map<string, string>, after: Map<string, string>): boolean =>
    [...after].some(([file, stamp]) => (before.get(file) ?? stamp) !== stamp);

  let previous = await look();
  let isPending = false;
  for (;;) {
    await sleep(clock, LOOK_EVERY_MS, signal).catch(() => undefined);
    if (signal.aborted) return;
    const current = await look();
    const isMoving = differ(previous, current);
    previous = current;
    if (isPending && !isMoving) {
      await changed();
      previous = new Map([...(await look()), ...previous]);
    }
    isPending = isMoving;
  }
}

function stampOf(file: string): Promise<string> {
  return stat(file).then(
    ({ ino, size, mtimeMs }) => `${ino}/${size}/${mtimeMs}`,
    () => "missing",
  );
}
