import { formatDuration } from "../../../support/duration.js";
import { messageOf } from "../../../support/text.js";
import type { CallContext, CreateRequest, Machine, MachineRef, MachinesBackend, OpenContext } from "../../contract.js";
import { DriverError, driverCodeOf } from "../../driver-error.js";
import { machineSizeOf } from "../../kit/hypervisor/machine-fields.js";
import { networkConfigOf } from "../../kit/hypervisor/network-config.js";
import { noCloudSeed } from "../../kit/hypervisor/nocloud-seed.js";
import { addressesOf, guestsToDelete, guestToResume, markFor, standingOf } from "../../kit/hypervisor/ownership.js";
import { roomiestHost } from "../../kit/hypervisor/roomiest-host.js";
import { SetupCheck } from "../../kit/hypervisor/setup-check.js";
import { Turns } from "../../kit/turns.js";
import { firstMacOf, formatDomain, parseDomain, type DiskSource, type DomainDefinition } from "./domain-xml.js";
import { readDomains, withoutMigrationTraces, type Domain } from "./read-domains.js";
import { removeMachine } from "./remove-machine.js";
import type { HostOptions, LibvirtMachine, LibvirtOptions } from "./schemas.js";
import { Virsh, VirshRefusal } from "./virsh.js";
import { createOverlay, readBaseImage, writeSeed, type BaseImage } from "./volumes.js";

type Context = CallContext<LibvirtMachine>;

interface Host {
  readonly options: HostOptions;
  readonly virsh: Virsh;
  readonly domains: readonly Domain[];
}

/** A name that is settled on a host. */
interface Claim {
  readonly virsh: Virsh;
  readonly domain: DomainDefinition;
  readonly origin: "defined" | "inactive" | "active";
}

// No machine has this name.
const PLACEMENT = "";
const HOST_IS_FULL = /No space left on device|Disk quota exceeded|Cannot allocate memory|Not enough free space/i;

/**
 * Every call reads every host first, and fails if one is silent: any name may be there, so no listing would be whole,
 * no create sure to be the only one and no delete sure to be done.
 */
export class LibvirtBackend implements MachinesBackend<LibvirtMachine> {
  readonly #turns = new Turns();
  readonly #setup = new SetupCheck();
  /** By group, so that a delete in one group spares the image of another. */
  readonly #baseImages = new Map<string, DiskSource>();
  /** The URI for each name whose define got no answer. It may yet land there, so a retry goes nowhere else. */
  readonly #unanswered = new Map<string, string>();

  constructor(
    private readonly options: LibvirtOptions,
    private readonly opened: OpenContext,
  ) {}

  async list(context: Context): Promise<Machine[]> {
    const hosts = await this.#readHosts(context);
    await this.#setup.once(context.group, async () => {
      machineSizeOf(context.group);
      await this.#hostsWithImage(hosts, context);
    });
    const domains = hosts.flatMap((host) => host.domains).filter((domain) => standingOf(domain, context) !== "foreign");
    return withoutMigrationTraces(domains).map((domain) => ({
      name: domain.name,
      id: domain.id,
      state: domain.state,
      systemUuid: domain.id,
      ...addressesOf(domain),
      ...(domain.state === "failed" && {
        error: { code: "crashed", message: "libvirt reports that the guest crashed" },
      }),
      ...(standingOf(domain, context) === "released" && { disabled: true }),
    }));
  }

  create(request: CreateRequest, context: Context): Promise<{ id: string }> {
    return this.#turns.take(request.name, context.signal, async () => {
      // One at a time, so that each placement counts the memory of the one before.
      const claim = await this.#turns.take(PLACEMENT, context.signal, () => this.#claim(request, context));
      if (claim.origin !== "active") await this.#finish(claim, request, context);
      return { id: claim.domain.id };
    });
  }

  delete(machine: MachineRef, context: Context): Promise<void> {
    return this.#turns.take(machine.name, context.signal, () => this.#remove(machine, context));
  }

  /** The domain is defined before its volumes exist, so that whatever a create leaves behind carries the mark. */
  async #claim({ name, address }: CreateRequest, context: Context): Promise<Claim> {
    const hosts = await this.#readHosts(context);
    const activeFirst = hosts
      .flatMap(({ virsh, domains }) => domains.map((domain) => ({ ...domain, virsh })))
      .sort((a, b) => Number(b.active) - Number(a.active));
    const existing = guestToResume(activeFirst, name, context);
    if (existing) {
      this.#unanswered.delete(name);
      return { virsh: existing.virsh, domain: existing, origin: existing.active ? "active" : "inactive" };
    }

    const { machine } = context.group;
    const size = machineSizeOf(context.group);
    const earlier = this.#unanswered.get(name);
    const candidates = hosts.filter(({ virsh }) => earlier === undefined || virsh.uri === earlier);
    const measured = await Promise.all(
      (await this.#hostsWithImage(candidates, context)).map(async ({ options, virsh, domains, image }) => ({
        name: virsh.uri,
        totalMib: await readMemoryMib(virsh),
        // A marked domain that is off may be about to start.
        takenMib: domains.reduce((sum, { active, mark, memoryMib }) => sum + (active || mark ? memoryMib : 0), 0),
        limits: options,
        virsh,
        image,
      })),
    );
    const { virsh, image } = roomiestHost(measured, size.memoryMib);
    const xml = formatDomain({ ...markFor(name, context, address), pool: machine.pool }, machine, size, image.poolPath);
    this.#unanswered.set(name, virsh.uri);
    try {
      await virsh.runWithFile(["define"], xml);
    } catch (error) {
      if (!(error instanceof VirshRefusal)) throw error;
      this.#unanswered.delete(name);
      throw new DriverError(/already exists with uuid/.test(error.message) ? "conflict" : "rejected", error.message);
    }
    this.#unanswered.delete(name);
    return { virsh, domain: parseDomain(xml), origin: "defined" };
  }

  async #finish({ virsh, domain, origin }: Claim, request: CreateRequest, context: Context): Promise<void> {
    const { machine } = context.group;
    const mark = { ...markFor(request.name, context), pool: domain.mark?.pool ?? machine.pool };
    let starting = false;
    try {
      await createOverlay(virsh, mark, await readBaseImage(virsh, machine), machineSizeOf(context.group).diskMib);
      const mac = request.address && firstMacOf(await virsh.run(["dumpxml", `--domain=${domain.id}`]));
      await writeSeed(virsh, mark, noCloudSeed(request, networkConfigOf(request, machine.networkConfig, mac)));
      await virsh.run(["autostart", `--domain=${domain.id}`], /File exists/);
      starting = true;
      await virsh.run(["start", `--domain=${domain.id}`], /already (active|running)/i);
    } catch (error) {
      // A domain from an earlier call may have run, so only a delete takes it away.
      if (!(error instanceof VirshRefusal) || origin !== "defined") throw error;
      const full = HOST_IS_FULL.test(error.message);
      if (!full && !starting) throw error;
      await this.#remove({ name: request.name }, context);
      throw new DriverError(full ? "out-of-capacity" : "rejected", error.message);
    }
  }

  async #remove(machine: MachineRef, context: Context): Promise<void> {
    const hosts = await this.#readHosts(context);
    const all = hosts.flatMap((host) => host.domains);
    const doomed = guestsToDelete(all, machine, context);
    const users = {
      otherDomains: all.filter((domain) => !doomed.includes(domain)),
      baseImages: [...this.#baseImages.values()],
    };
    const mark = { ...markFor(machine.name, context), pool: context.group.machine.pool };
    // A running copy stops before another host deletes its disks from storage that they share.
    const rank = (domain?: Domain): number => (domain ? Number(domain.active) : -1);
    const removals = hosts
      .map(({ virsh, domains }) => ({ virsh, domain: domains.find((domain) => doomed.includes(domain)) }))
      .sort((a, b) => rank(b.domain) - rank(a.domain));
    for (const { virsh, domain } of removals) {
      await removeMachine(virsh, { ...users, mark: domain?.mark ?? mark, domain }, this.opened.log);
    }
    this.#unanswered.delete(machine.name);
  }

  async #readHosts({ group, signal }: Context): Promise<Host[]> {
    const { pool, baseImage } = group.machine;
    this.#baseImages.set(group.id, { pool, volume: baseImage, path: baseImage });
    const { directory } = this.opened;
    const timeout = AbortSignal.timeout(this.options.readTimeout);
    const bounded = AbortSignal.any([signal, timeout]);
    return Promise.all(
      this.options.hosts.map(async (options) => {
        try {
          const domains = await readDomains(new Virsh(options.uri, directory, bounded));
          return { options, domains, virsh: new Virsh(options.uri, directory, signal) };
        } catch (error) {
          if (!timeout.aborted || signal.aborted) throw error;
          const limit = formatDuration(this.options.readTimeout);
          throw new DriverError("unavailable", `libvirt at ${options.uri} did not answer within ${limit}`);
        }
      }),
    );
  }

  /** The hosts that could take a new machine. Throws `rejected` if the image is on none of them. */
  async #hostsWithImage(hosts: readonly Host[], { group }: Context): Promise<(Host & { image: BaseImage })[]> {
    const faults: string[] = [];
    const fit = [];
    for (const host of hosts.filter(({ options }) => !options.cordoned)) {
      try {
        fit.push({ ...host, image: await readBaseImage(host.virsh, group.machine) });
      } catch (error) {
        if (driverCodeOf(error) !== "rejected") throw error;
        faults.push(messageOf(error));
      }
    }
    if (fit.length === 0 && faults.length > 0) throw new DriverError("rejected", faults.join("; "));
    for (const fault of faults) this.opened.log.warn({ group: group.id }, `a host takes no new machines: ${fault}`);
    return fit;
  }
}

async function readMemoryMib(virsh: Virsh): Promise<number> {
  const [, kib] = /^Memory size: +(\d+) KiB/m.exec(await virsh.run(["nodeinfo"])) ?? [];
  if (kib === undefined) throw new Error(`virsh nodeinfo on ${virsh.uri} gave no memory size`);
  return Number(kib) / 1024;
}
