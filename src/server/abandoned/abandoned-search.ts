import type { NodeIndex } from "../../cluster/types.js";
import type { Config } from "../../config/types.js";
import type { DriverConfig } from "../../drivers/runtime/driver-config.js";
import type { GroupView } from "../../groups/types.js";
import type { ListableStore } from "../../state/store.js";
import type { Abandoned, AbandonedGroup } from "../../status/types.js";
import type { Clock } from "../../support/clock.js";
import { untilAborted } from "../../support/deadline.js";
import { messageOf, plainText } from "../../support/text.js";
import { claimedMachines, leftInStore, leftInView, type LeftGroup, type Origin } from "./left-group.js";
import { listLeftGroup, type Listers } from "./list-left-group.js";

// A listing may lag, and a create that was under way may still land.
const WATCHED_WHILE_EMPTY_MS = 60 * 60_000;
const MOST_NAMES = 100;

export interface Surroundings extends Listers {
  /** Of the configured groups. */
  readonly views: readonly GroupView[];
  readonly nodes?: NodeIndex;
}

/** A group that has left, and what its listings have shown since. */
interface Trail {
  left: LeftGroup;
  origin?: Origin;
  /** As of the last listing that was believed. */
  names?: readonly string[];
  emptySince?: number;
  hasEnded?: boolean;
}

/** Finds the machines of groups that were removed or renamed. It only reads state and lists. */
export class AbandonedSearch {
  readonly #trails = new Map<string, Trail>();

  constructor(
    private readonly store: Pick<ListableStore, "groupsOtherThan">,
    private readonly clock: Clock,
  ) {}

  /** Whether there is a group whose machines may still be there. */
  get isOnTrail(): boolean {
    return [...this.#trails.values()].some(({ hasEnded }) => !hasEnded);
  }

  /** The drivers of groups that have left, which must stay open even if they have left too. */
  neededDrivers(): DriverConfig[] {
    return [...this.#trails.values()].flatMap(({ origin }) => origin?.driver ?? []);
  }

  /** Call it before the engine is told of the reload, while it still has the views. */
  noteReload(before: Config, after: Config, views: readonly GroupView[]): void {
    const staying = new Set(after.groups.map(({ id }) => id));
    for (const id of staying) this.#trails.delete(id);
    for (const group of before.groups.filter(({ id }) => !staying.has(id))) {
      const view = views.find(({ config }) => config.id === group.id);
      const driver = before.drivers.find(({ name }) => name === group.driver);
      const left = view && driver && leftInView(view, driver);
      if (left) this.#trails.set(group.id, { left, origin: { group, driver } });
    }
  }

  async search(surroundings: Surroundings): Promise<Abandoned> {
    const errors = await this.#readStore(surroundings);
    const claimed = claimedMachines(surroundings.config, surroundings.views);
    const open = [...this.#trails.values()].filter(({ hasEnded }) => !hasEnded);
    const found = await Promise.all(open.map((trail) => this.#follow(trail, claimed, surroundings)));
    const groups = found.flatMap((group) => group ?? []).sort((a, b) => (a.id < b.id ? -1 : 1));
    return errors.length > 0 ? { groups, error: plainText(errors.join(" "), 1000) } : { groups };
  }

  /** Gives what could not be read. What was known before then stays. */
  async #readStore({ config, signal }: Surroundings): Promise<string[]> {
    // A reload may add a trail meanwhile, of which this reading knows nothing.
    const unstored = new Set(this.#trails.keys());
    let stored;
    try {
      stored = await untilAborted(this.store.groupsOtherThan(config.groups.map(({ id }) => id)), signal);
    } catch (error) {
      return [messageOf(error)];
    }
    for (const group of stored) {
      const left = leftInStore(group);
      if (left || group.error) unstored.delete(group.id);
      if (left) this.#trails.set(group.id, { ...this.#trails.get(group.id), left });
    }
    for (const id of unstored) this.#trails.delete(id);
    return stored.flatMap(({ error }) => error ?? []);
  }

  async #follow(
    trail: Trail,
    claimed: ReadonlySet<string>,
    surroundings: Surroundings,
  ): Promise<AbandonedGroup | undefined> {
    const { left, origin } = trail;
    const unclaimed = (names: Iterable<string>): string[] => [...names].filter((name) => !claimed.has(name));
    const sought = new Set(unclaimed(left.machines.keys()));
    const listing =
      left.kind === "pool" && sought.size === 0
        ? { names: [], isOwn: true }
        : await listLeftGroup(left, origin, sought, surroundings);

    let doubt = "error" in listing ? listing.error : undefined;
    if ("names" in listing) {
      // Borrowed settings may lead to another region, where nothing is ever listed.
      const isProven = listing.isOwn || listing.names.length > 0 || trail.names !== undefined;
      if (isProven) trail.names = unclaimed(listing.names);
      else if (nodesAreGone(left, sought, surroundings.nodes)) return this.#noteEmpty(trail);
      else
        doubt = "a listing with another group's settings does not show them, but their Nodes are not known to be gone";
    }
    const names = unclaimed(trail.names ?? sought).sort();
    if (names.length === 0) return this.#noteEmpty(trail);
    trail.emptySince = undefined;
    return {
      id: left.id,
      machineCount: names.length,
      machines: names.slice(0, MOST_NAMES),
      listed: doubt === undefined,
      message: doubt === undefined ? "their driver lists them" : plainText(`they may still exist: ${doubt}`),
      storedIn: left.place,
    };
  }

  #noteEmpty(trail: Trail): undefined {
    trail.emptySince ??= this.clock.now();
    trail.hasEnded = this.clock.now() - trail.emptySince >= WATCHED_WHILE_EMPTY_MS;
    if (trail.hasEnded) trail.origin = undefined;
    return undefined;
  }
}

function nodesAreGone({ machines }: LeftGroup, names: ReadonlySet<string>, nodes: NodeIndex | undefined): boolean {
  if (!nodes) return true;
  return nodes.health.state === "fresh" && [...names].every((name) => !nodes.byName(machines.get(name) ?? name));
}
