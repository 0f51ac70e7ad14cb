import { formatDuration } from "../support/duration.js";
import { plural, someOf } from "../support/text.js";
import type { GroupFacts } from "./facts.js";
import { groupBy, orOk, problem, skipped, warning, type Finding, type Result } from "./result.js";

// Enough for a server to pass its self-test and join, and sooner than the autoscaler deletes the evidence.
const BOOT_TIME_MS = 10 * 60_000;
const JOIN_FIX =
  "read the machine's cloud-init and kubelet logs. If it has joined under another name, have the driver list its " +
  "providerId, systemUuid or nodeName";
const CONTEST_FIX = "give each machine a name, provider id and system UUID of its own; a cloned image can repeat them";

/** Finds the machines that cost money and do no work. The Nodes in the previews must be fresh. */
export function checkMachines(groups: readonly GroupFacts[], now: number): Result[] {
  const results = groups.flatMap((group) =>
    group.preview
      ? [...nodelessMembers(group, now), ...unmatchedMachines(group)]
      : [skipped(`${group.config.id}: its machines or its state could not be read`)],
  );
  const joined = groups.flatMap(({ preview }) => preview?.group.members.filter(({ node }) => node) ?? []);
  return orOk(results, `${plural(joined.length, "machine")} with a Node, and none overdue or unmatched`);
}

function nodelessMembers({ config, preview }: GroupFacts, now: number): Finding[] {
  const bootTimeMs = Math.min(config.provisionTimeoutMs, BOOT_TIME_MS);
  const nodeless = (preview?.group.members ?? []).flatMap(({ member, machine, node, contested }) => {
    if (node || member.deleting || machine?.state !== "running") return [];
    const about = { name: machine.name, fix: JOIN_FIX };
    if (contested !== undefined) return [{ ...about, why: `${contested} is claimed twice`, fix: CONTEST_FIX }];
    if (member.joinedAt !== undefined) {
      return [{ ...about, why: "the Node is gone", fix: "restart the kubelet, so that it registers again" }];
    }
    const isOverdue = now - member.requestedAt > bootTimeMs;
    return isOverdue ? [{ ...about, why: `asked for over ${formatDuration(bootTimeMs)} ago` }] : [];
  });
  return [...groupBy(nodeless, ({ why }) => why)].map(([why, alike]) =>
    problem(`${config.id}: running with no Node (${why}): ${someOf(alike.map(({ name }) => name))}`, alike[0].fix),
  );
}

function unmatchedMachines({ config, preview }: GroupFacts): Finding[] {
  // One that is on its way up or down will settle, and one that cannot be read is the driver check's.
  const settled = (preview?.view.unmatched ?? []).filter(({ state }) =>
    ["running", "stopped", "failed"].includes(state),
  );
  return [...groupBy(settled, ({ state, reason }) => `${state} but unmatched (${reason})`)].map(([what, alike]) =>
    warning(
      `${config.id}: ${what}: ${someOf(alike.map(({ name }) => name))}`,
      `kubellows never removes such a machine. If it is not wanted, remove it yourself; otherwise ${JOIN_FIX}`,
    ),
  );
}
