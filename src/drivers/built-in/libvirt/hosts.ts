import { systemClock } from "../../../support/clock.js";
import { DeadlineError, withDeadline } from "../../../support/deadline.js";
import { formatDuration } from "../../../support/duration.js";
import { messageOf } from "../../../support/text.js";
import type { OpenContext } from "../../contract.js";
import { DriverError, driverCodeOf } from "../../driver-error.js";
import type { DomainDefinition } from "./domain-xml.js";
import type { LastSeen } from "./last-seen.js";
import { readDomains, type Domain } from "./read-domains.js";
import type { HostOptions, LibvirtOptions } from "./schemas.js";
import { Virsh } from "./virsh.js";

export interface Host {
  readonly options: HostOptions;
  readonly virsh: Virsh;
  readonly domains: readonly Domain[];
}

interface SilentHost {
  readonly uri: string;
  readonly reason: string;
}

/** A domain that is, or may be, on a host that does not answer. */
interface UnreachableDomain extends DomainDefinition, SilentHost {}

export interface Survey {
  /** Those that answered. */
  readonly hosts: readonly Host[];
  readonly unreachable: readonly UnreachableDomain[];
}

/** Reads the hosts, and accounts for the domains of those that are silent. */
export class Hosts {
  /** Why each host failed its latest read, by URI. */
  readonly #silent = new Map<string, string>();
  #changes = 0;

  constructor(
    private readonly options: LibvirtOptions,
    private readonly opened: OpenContext,
    private readonly lastSeen: LastSeen,
  ) {}

  /**
   * Throws `unavailable` if no host answers, or if a silent one has never answered, since any name may be there.
   * A call about one `name` does not wait for a host that was silent last time, unless the name was seen on it.
   */
  async survey(signal: AbortSignal, name?: string): Promise<Survey> {
    const changes = this.#changes;
    const answers = await Promise.all(this.options.hosts.map((options) => this.#ask(options, signal, name)));
    const hosts = answers.filter((answer) => "domains" in answer);
    const silent = answers.filter((answer) => "reason" in answer);
    const unknown = silent.find(({ uri }) => hosts.length === 0 || !this.lastSeen.on(uri));
    if (unknown) throw new DriverError("unavailable", unknown.reason);

    const unreachable = this.#unreachable(hosts, silent);
    // A read that overlapped a define or an undefine may be behind what is remembered.
    if (changes === this.#changes) {
      await this.lastSeen.update([
        ...hosts.map(({ virsh, domains }) => [virsh.uri, domains] as const),
        ...silent.map(({ uri }) => [uri, unreachable.filter((domain) => domain.uri === uri)] as const),
      ]);
    }
    return { hosts, unreachable };
  }

  async noteDefined(uri: string, domain: DomainDefinition): Promise<void> {
    this.#changes++;
    await this.lastSeen.update([[uri, [...this.#seenBesides(uri, domain), domain]]]);
  }

  async noteGone(domain: DomainDefinition): Promise<void> {
    this.#changes++;
    const uris = this.options.hosts.map(({ uri }) => uri).filter((uri) => this.lastSeen.on(uri));
    await this.lastSeen.update(uris.map((uri) => [uri, this.#seenBesides(uri, domain)]));
  }

  #seenBesides(uri: string, { id }: DomainDefinition): DomainDefinition[] {
    return this.lastSeen.on(uri)?.filter((domain) => domain.id !== id) ?? [];
  }

  #unreachable(hosts: readonly Host[], silent: readonly SilentHost[]): UnreachableDomain[] {
    const [firstSilent] = silent;
    if (!firstSilent) return [];
    const present = hosts.flatMap(({ domains }) => domains);
    const presentIds = new Set(present.map(({ id }) => id));
    const activeIds = new Set(present.filter(({ active }) => active).map(({ id }) => id));
    // What has left a host that answers may have migrated to one that does not.
    const departed = hosts
      .flatMap(({ virsh }) => this.lastSeen.on(virsh.uri) ?? [])
      .filter(({ id }) => !presentIds.has(id));
    return silent.flatMap((host) =>
      [...(this.lastSeen.on(host.uri) ?? []), ...(host === firstSilent ? departed : [])]
        .filter(({ id }) => !activeIds.has(id))
        .map((domain) => ({ ...domain, ...host })),
    );
  }

  async #ask(options: HostOptions, signal: AbortSignal, name?: string): Promise<Host | SilentHost> {
    const { uri } = options;
    const { directory, log } = this.opened;
    const earlier = this.#silent.get(uri);
    const isElsewhere = name !== undefined && this.lastSeen.on(uri)?.every((domain) => domain.name !== name);
    const isOtherAnswering = this.#silent.size < this.options.hosts.length;
    if (earlier !== undefined && isElsewhere && isOtherAnswering) return { uri, reason: earlier };

    const { readTimeout } = this.options;
    const message = `libvirt at ${uri} did not answer within ${formatDuration(readTimeout)}`;
    const read = (bounded: AbortSignal): Promise<Domain[]> => readDomains(new Virsh(uri, directory, bounded));
    try {
      const domains = await withDeadline(systemClock, readTimeout, read, { signal, message });
      if (this.#silent.delete(uri)) log.info({ host: uri }, "a host answers again");
      return { options, domains, virsh: new Virsh(uri, directory, signal) };
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof DeadlineError) && driverCodeOf(error) !== "unavailable") throw error;
      const reason = messageOf(error);
      if (!this.#silent.has(uri)) log.warn({ host: uri, error: reason }, "a host does not answer");
      this.#silent.set(uri, reason);
      return { uri, reason };
    }
  }
}
