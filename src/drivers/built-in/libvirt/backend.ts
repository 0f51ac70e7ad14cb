import type { CallContext, CreateRequest, DriverLog, Machine, MachineRef, MachinesBackend } from "../../contract.js";
import { DriverError, driverCodeOf } from "../../driver-error.js";
import { machineSizeOf } from "../../kit/hypervisor/machine-fields.js";
import { networkConfigOf } from "../../kit/hypervisor/network-config.js";
import { noCloudSeed } from "../../kit/hypervisor/nocloud-seed.js";
import {
  guestsToDelete,
  guestToRestart,
  guestToResume,
  markFor,
  ownershipFieldsOf,
  standingOf,
} from "../../kit/hypervisor/ownership.js";
import { SetupCheck } from "../../kit/hypervisor/setup-check.js";
import { Turns } from "../../kit/turns.js";
import { baseDomainOf } from "./base-domain.js";
import { firstMacOf, formatDomain, parseDomain, type DiskSource, type DomainDefinition } from "./domain-xml.js";
import type { Host, Hosts, Survey } from "./hosts.js";
import { findSites, roomiestSite } from "./placement.js";
import { withoutMigrationTraces, type Domain } from "./read-domains.js";
import { removeMachine } from "./remove-machine.js";
import type { LibvirtMachine } from "./schemas.js";
import { VirshRefusal, type Virsh } from "./virsh.js";
import { createOverlay, readBaseImage, writeSeed } from "./volumes.js";

type Context = CallContext<LibvirtMachine>;

/** A name that is settled on a host. */
interface Claim {
  readonly virsh: Virsh;
  readonly domain: DomainDefinition;
  readonly origin: "defined" | "inactive" | "active";
}

// No machine has this name.
const PLACEMENT = "";
// The last is a PCI or USB device that another guest has.
const HOST_IS_FULL =
  /No space left on device|Disk quota exceeded|Cannot allocate memory|Not enough free space|is in use by driver/i;
const RUNS_ALREADY = /already (active|running)/i;

export class LibvirtBackend implements MachinesBackend<LibvirtMachine> {
  readonly #turns = new Turns();
  readonly #setup = new SetupCheck();
  /** By group, so that a delete in one group spares the image of another. */
  readonly #baseImages = new Map<string, DiskSource>();
  /** The URI for each name whose define got no answer. It may yet land there, so a retry goes nowhere else. */
  readonly #unanswered = new Map<string, string>();

  constructor(
    private readonly hosts: Hosts,
    private readonly log: DriverLog,
  ) {}

  async list(context: Context): Promise<Machine[]> {
    const { group } = context;
    const { hosts, unreachable } = await this.#survey(context);
    await this.#setup.once(group, async () => {
      baseDomainOf(group.machine.domainXml, machineSizeOf(group).cpus);
      await findSites(hosts, group, this.log);
    });
    const lost = unreachable.map(({ reason, ...domain }): Domain => {
      return { ...domain, state: "unknown", active: true, error: { code: "unreachable", message: reason } };
    });
    const domains = [...hosts.flatMap((host) => host.domains), ...lost];
    return withoutMigrationTraces(domains.filter((domain) => standingOf(domain, context) !== "foreign")).map(
      (domain) => ({
        name: domain.name,
        id: domain.id,
        state: domain.state,
        systemUuid: domain.id,
        ...(domain.error && { error: domain.error }),
        ...ownershipFieldsOf(domain, context),
      }),
    );
  }

  create(request: CreateRequest, context: Context): Promise<{ id: string }> {
    return this.#turns.take(request.name, context.signal, async () => {
      // Only an attempt shows whether a host has the disk space and a free device.
      const full = new Map<string, unknown>();
      for (;;) {
        // One at a time, so that each placement counts the memory of the one before.
        const claim = await this.#turns.take(PLACEMENT, context.signal, () => this.#claim(request, full, context));
        try {
          if (claim.origin !== "active") await this.#finish(claim, request, context);
          return { id: claim.domain.id };
        } catch (error) {
          if (driverCodeOf(error) !== "out-of-capacity") throw error;
          full.set(claim.virsh.uri, error);
        }
      }
    });
  }

  delete(machine: MachineRef, context: Context): Promise<void> {
    return this.#turns.take(machine.name, context.signal, () => this.#remove(machine, context));
  }

  /** Never destroy and start: a transient domain would be gone. */
  restart(machine: MachineRef, context: Context): Promise<void> {
    return this.#turns.take(machine.name, context.signal, async () => {
      const { hosts } = await this.#survey(context, machine.name);
      const { virsh, id, state, active } = guestToRestart(activeFirst(hosts), machine, context);
      if (state === "unknown") throw new DriverError("unavailable", `${machine.name} is being migrated`);
      const domain = `--domain=${id}`;
      // A saved state would bring the hang back.
      if (!active) return void (await virsh.run(["start", domain, "--force-boot"], RUNS_ALREADY));
      await virsh.run(["reset", domain]);
      if (state !== "running") await virsh.run(["resume", domain], RUNS_ALREADY);
    });
  }

  /** The domain is defined before its volumes exist, so that whatever a create leaves behind carries the mark. */
  async #claim(request: CreateRequest, full: ReadonlyMap<string, unknown>, context: Context): Promise<Claim> {
    const { name, address } = request;
    const { hosts } = await this.#survey(context, name);
    const existing = guestToResume(activeFirst(hosts), name, context);
    if (existing) {
      this.#unanswered.delete(name);
      return { virsh: existing.virsh, domain: existing, origin: existing.active ? "active" : "inactive" };
    }

    const { group } = context;
    // A template that cannot be filled in is refused while there is nothing to take back.
    networkConfigOf(request, group.machine.networkConfig);
    const earlier = this.#unanswered.get(name);
    const candidates = hosts.filter(({ virsh }) => earlier === undefined || virsh.uri === earlier);
    if (candidates.length === 0)
      throw new DriverError("unavailable", `${name} may be on ${earlier}, which does not answer`);
    const sites = (await findSites(candidates, group, this.log)).filter(({ virsh }) => !full.has(virsh.uri));
    if (sites.length === 0 && full.size > 0) throw [...full.values()][0];
    const { virsh, image } = await roomiestSite(sites, group);
    const mark = { ...markFor(name, context, address), pool: group.machine.pool };
    const xml = formatDomain(mark, group.machine, machineSizeOf(group), image.poolPath);
    const domain = parseDomain(xml);
    this.#unanswered.set(name, virsh.uri);
    // Before, in case the host falls silent, and after, in case a listing has found it absent meanwhile.
    await this.hosts.noteDefined(virsh.uri, domain);
    try {
      await virsh.runWithFile(["define"], xml);
    } catch (error) {
      if (!(error instanceof VirshRefusal)) throw error;
      this.#unanswered.delete(name);
      await this.hosts.noteGone(domain);
      throw new DriverError(/already exists with uuid/.test(error.message) ? "conflict" : "rejected", error.message);
    }
    this.#unanswered.delete(name);
    await this.hosts.noteDefined(virsh.uri, domain);
    return { virsh, domain, origin: "defined" };
  }

  async #finish({ virsh, domain, origin }: Claim, request: CreateRequest, context: Context): Promise<void> {
    const { machine } = context.group;
    const size = machineSizeOf(context.group);
    const mark = { ...markFor(request.name, context), pool: domain.mark?.pool ?? machine.pool };
    const takeBack = async (code: "out-of-capacity" | "rejected", message: string): Promise<never> => {
      await this.#remove({ name: request.name }, context);
      throw new DriverError(code, message);
    };
    const xml = await virsh.run(["dumpxml", `--domain=${domain.id}`]);
    const { memoryMib } = parseDomain(xml);
    if (origin === "defined" && memoryMib !== size.memoryMib) {
      await takeBack("rejected", `the NUMA cells of domainXml make ${memoryMib}Mi of memory, not ${size.memoryMib}Mi`);
    }
    const networkConfig = networkConfigOf(request, machine.networkConfig, firstMacOf(xml));
    let starting = false;
    try {
      await createOverlay(virsh, mark, await readBaseImage(virsh, machine), size.diskMib);
      await writeSeed(virsh, mark, noCloudSeed(request, networkConfig));
      await virsh.run(["autostart", `--domain=${domain.id}`], /File exists/);
      starting = true;
      await virsh.run(["start", `--domain=${domain.id}`], RUNS_ALREADY);
    } catch (error) {
      // A domain from an earlier call may have run, so only a delete takes it away.
      if (!(error instanceof VirshRefusal) || origin !== "defined") throw error;
      const full = HOST_IS_FULL.test(error.message);
      if (!full && !starting) throw error;
      await takeBack(full ? "out-of-capacity" : "rejected", error.message);
    }
  }

  async #remove(machine: MachineRef, context: Context): Promise<void> {
    const { hosts, unreachable } = await this.#survey(context, machine.name);
    const all = hosts.flatMap((host) => host.domains);
    const doomed = guestsToDelete(all, machine, context);
    const users = {
      otherDomains: [...all.filter((domain) => !doomed.includes(domain)), ...unreachable],
      baseImages: [...this.#baseImages.values()],
    };
    const mark = { ...markFor(machine.name, context), pool: context.group.machine.pool };
    // A running copy stops before another host deletes its disks from storage that they share.
    const rank = (domain?: Domain): number => (domain ? Number(domain.active) : -1);
    const removals = hosts
      .map(({ virsh, domains }) => ({ virsh, domain: domains.find((domain) => doomed.includes(domain)) }))
      .sort((a, b) => rank(b.domain) - rank(a.domain));
    for (const { virsh, domain } of removals) {
      await removeMachine(virsh, { ...users, mark: domain?.mark ?? mark, domain }, this.log);
    }
    for (const domain of doomed) await this.hosts.noteGone(domain);
    this.#unanswered.delete(machine.name);
  }

  /** Throws `unavailable` if the `name` may be on a silent host, where it can be neither copied nor called gone. */
  async #survey({ group, signal }: Context, name?: string): Promise<Survey> {
    const { pool, baseImage } = group.machine;
    this.#baseImages.set(group.id, { pool, volume: baseImage, path: baseImage });
    const survey = await this.hosts.survey(signal, name);
    const lost = survey.unreachable.find((domain) => domain.name === name);
    if (lost) throw new DriverError("unavailable", lost.reason);
    return survey;
  }
}

function activeFirst(hosts: readonly Host[]): (Domain & { virsh: Virsh })[] {
  return hosts
    .flatMap(({ virsh, domains }) => domains.map((domain) => ({ ...domain, virsh })))
    .sort((a, b) => Number(b.active) - Number(a.active));
}
