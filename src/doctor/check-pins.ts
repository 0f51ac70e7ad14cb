import { someOf } from "../support/text.js";
import type { Read, GroupFacts } from "./facts.js";
import type { Pin } from "./pins.js";
import { groupBy, orOk, skipped, warning, type Result } from "./result.js";

const WAKE = "set wakeForPinnedPods: true on the pool, so that kubellows switches the host on when a pod needs it";
const FIXES = {
  pods: `${WAKE}, or select the group with the label kubellows.dev/group instead`,
  volumes: `${WAKE}, or move the data to storage that other Nodes can reach`,
};

/** The autoscaler asks for one more of a group, never for a certain host, and so wakes none for what names it. */
export function checkPins(
  what: keyof typeof FIXES,
  pins: Read<readonly Pin[]>,
  groups: readonly GroupFacts[],
): Result[] {
  if ("error" in pins) return [skipped(`cannot list ${what}: ${pins.error}`)];
  const pools = groups.filter(({ kind, config }) => kind === "pool" && !config.wakeForPinnedPods);
  const sleepers = new Set(pools.flatMap(namesOfHostsThatSleep));
  const pinned = pins.value.filter(({ hosts }) => hosts.every((host) => sleepers.has(host)));
  const findings = [...groupBy(pinned, ({ hosts }) => someOf(hosts))].map(([hosts, alike]) =>
    warning(
      `${what} pinned to the pool host ${hosts}, which the autoscaler will not wake for them: ` +
        someOf(alike.map(({ name }) => name)),
      FIXES[what],
    ),
  );
  const unseen = pools.flatMap(({ config, preview }) =>
    preview ? [] : [skipped(`${config.id}: its hosts or its state could not be read`)],
  );
  return orOk([...findings, ...unseen], `no ${what} are pinned to a host that nothing would wake`);
}

function namesOfHostsThatSleep({ preview }: GroupFacts): string[] {
  const { members = [], strays = [] } = preview?.group ?? {};
  const hosts = [...members.map(({ machine, candidate }) => ({ machine, node: candidate })), ...strays];
  return hosts.flatMap(({ machine, node }) => {
    const staysOn = node?.scaleDownDisabled && machine?.state === "running";
    if (!machine || machine.disabled || staysOn) return [];
    return node ? [node.name, node.labels["kubernetes.io/hostname"] ?? node.name] : [machine.nodeName ?? machine.name];
  });
}
