import type { KubeClient } from "../../cluster/api/client.js";
import { watchNodes } from "../../cluster/nodes/watch-nodes.js";
import type { NodeRecord } from "../../cluster/types.js";
import { waitUntil } from "../../server/wait-until.js";
import { systemClock as clock } from "../../support/clock.js";
import { formatDuration } from "../../support/duration.js";
import { createLogger } from "../../support/log.js";
import { GROUP_LABEL } from "../../support/node-marks.js";
import { Redactor } from "../../support/redactor.js";
import { plainText, plural } from "../../support/text.js";
import type { RequestKind } from "./request-kinds.js";

const SILENCE_MS = 15_000;

/** Prints each step of the requests until all have ended. The exit code is 0 only if all were carried out. */
export async function followRequests(
  client: KubeClient,
  asked: readonly NodeRecord[],
  kind: RequestKind,
  limitMs: number,
): Promise<number> {
  const nodes = watchNodes({ client, clock, log: createLogger("silent", new Redactor()) });
  const open = new Map(asked.map((node) => [node.name, node]));
  const printed = new Map<string, string>();
  let hasFailed = false;

  function look(name: string): void {
    const original = open.get(name);
    if (!original || nodes.health.state !== "fresh") return;
    const current = nodes.byName(name);
    const { state, text } = kind.progressOf(current?.uid === original.uid ? current : undefined);
    if (text !== "" && text !== printed.get(name)) {
      printed.set(name, text);
      process.stdout.write(`${name}: ${plainText(text)}\n`);
    }
    if (state === "waiting") return;
    open.delete(name);
    hasFailed ||= state !== "done";
    if (state !== "halted") return;
    // The rest of the group would wait for ever.
    for (const other of open.values()) {
      if (other.labels[GROUP_LABEL] === original.labels[GROUP_LABEL]) open.delete(other.name);
    }
  }

  const subscribe = (check: () => void): (() => void) =>
    nodes.subscribe({
      changed(before, after) {
        look((after ?? before)?.name ?? "");
        check();
      },
      healthChanged() {
        if (nodes.health.state === "stale")
          warn(`lost sight of the Nodes, and will keep trying: ${nodes.health.message}`);
        for (const name of open.keys()) look(name);
        check();
      },
    });
  const cancelHint = clock.after(SILENCE_MS, () => {
    if (printed.size === 0) warn("no word from kubellows yet. Is it running, with kubernetes.watchPods on?");
  });
  await waitUntil(() => open.size === 0 || nodes.health.state === "forbidden", subscribe, clock, limitMs);
  const { health } = nodes;
  cancelHint();
  nodes.stop();

  if (open.size === 0) return hasFailed ? 1 : 0;
  const cause = health.state === "forbidden" ? health.message : `${formatDuration(limitMs)} has passed`;
  throw new Error(`stopped waiting, with ${plural(open.size, "request")} still standing: ${cause}`);
}

function warn(message: string): void {
  process.stderr.write(`warning: ${plainText(message)}\n`);
}
