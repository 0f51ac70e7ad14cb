// Keys of a group's `machine` that mean the same for every driver that has them, third parties' too.

/** Leaves out `adopt` and `release`. They name machines that exist, and say nothing of how one is made. */
export function withoutNamedMachines<Spec>(machine: Spec): Spec {
  if (typeof machine !== "object" || machine === null || !("adopt" in machine || "release" in machine)) return machine;
  const { adopt, release, ...rest } = machine as Record<string, unknown>;
  return rest as Spec;
}

/** The hosts that a pool's `machine` names, each with the keys that lead to its name. */
export function hostNamesIn(machine: unknown): { name: string; path: (string | number)[] }[] {
  const hosts = (machine as { hosts?: unknown } | null | undefined)?.hosts;
  if (!Array.isArray(hosts)) return [];
  return hosts.flatMap((host: { name?: unknown } | null | undefined, index) =>
    typeof host?.name === "string" ? [{ name: host.name, path: ["hosts", index, "name"] }] : [],
  );
}

/** For a listing that asks only about these machines: it adopts no others, and reads no other hosts. */
export function narrowedTo(machine: unknown, names: ReadonlySet<string>): unknown {
  const { adopt, hosts } = (machine ?? {}) as { adopt?: unknown; hosts?: unknown };
  if (Array.isArray(adopt)) return { ...(machine as object), adopt: [...names] };
  if (hostNamesIn(machine).length === 0) return machine;
  return { ...(machine as object), hosts: (hosts as { name: string }[]).filter(({ name }) => names.has(name)) };
}
