import type { MachineError, MachineState } from "../../contract.js";
import { parseDomain, type DomainDefinition } from "./domain-xml.js";
import { linesOf, type Command, type Virsh } from "./virsh.js";

export interface Domain extends DomainDefinition {
  readonly state: MachineState;
  readonly error?: MachineError;
  /** Whether it has a QEMU process, in whatever state. */
  readonly active: boolean;
}

const STATES: Readonly<Record<string, MachineState>> = {
  running: "running",
  idle: "running",
  "in shutdown": "stopping",
  paused: "stopped",
  pmsuspended: "stopped",
  "shut off": "stopped",
};

/** Every domain of a host, whoever owns it. Throws rather than omits one. */
export async function readDomains(virsh: Virsh): Promise<Domain[]> {
  const listUuids = async (): Promise<string[]> =>
    linesOf(await virsh.run(["list", "--all", "--uuid"])).map((line) => line.trim());
  const uuids = await listUuids();
  const outputs = await virsh.batch(
    uuids.flatMap((uuid): Command[] => [
      ["domstate", "--reason", `--domain=${uuid}`],
      ["dumpxml", `--domain=${uuid}`],
    ]),
  );
  const domains: Domain[] = [];
  const unread = new Set<string>();
  for (const [index, uuid] of uuids.entries()) {
    const [state, xml] = outputs.slice(2 * index, 2 * index + 2);
    if (state && xml) domains.push({ ...parseDomain(xml), ...parseState(state) });
    else unread.add(uuid);
  }
  const missed = unread.size > 0 ? (await listUuids()).find((uuid) => unread.has(uuid)) : undefined;
  if (missed) throw new Error(`the domain ${missed} on ${virsh.uri} exists but could not be read`);
  return domains;
}

/** A migration shows one domain on two hosts, and may leave it defined on the first. Two that run are both kept. */
export function withoutMigrationTraces(domains: readonly Domain[]): Domain[] {
  const liveliness = ({ state, active }: Domain): number => Number(active) + Number(state === "running");
  const liveliest = new Map<string, Domain>();
  for (const domain of [...domains].sort((a, b) => liveliness(a) - liveliness(b))) liveliest.set(domain.id, domain);
  return domains.filter((domain) => domain.state === "running" || liveliest.get(domain.id) === domain);
}

function parseState(text: string): Pick<Domain, "state" | "active" | "error"> {
  const [state = "", reason] = text.split(" (");
  const active = state !== "shut off";
  if (reason === "starting up)") return { state: "starting", active };
  // A live migration pauses the guest for a moment.
  if (state === "paused" && reason?.includes("migrat")) return { state: "unknown", active };
  if (state === "crashed") {
    return { state: "failed", active, error: { code: "crashed", message: "libvirt reports that the guest crashed" } };
  }
  return { state: STATES[state] ?? "unknown", active };
}
