import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { History } from "../history/history.js";
import type { StatusModel } from "../model.js";
import { findingKey } from "../page/finding-key.js";
import type { GroupStatus, MemberStatus, UnscheduledStatus } from "../types.js";
import { memberNotes, memberState, podsKnown } from "../wording.js";
import type { MemberDetails, MemberFacts, PageChanges, PageGroup, Unscheduled } from "./page-types.js";

const SHORTEST_PAUSE_MS = 1000;
// Encoding holds up RPCs, so a large answer earns a longer pause before the next.
const PAUSE_PER_MEMBER_MS = 0.5;
const MOST_UNSCHEDULED = 200;

interface KnownMember {
  readonly status: MemberStatus;
  readonly facts: MemberFacts;
  readonly changedIn: number;
}

interface KnownGroup {
  readonly status: GroupStatus;
  readonly group: PageGroup;
  readonly members: ReadonlyMap<string, KnownMember>;
  readonly changedIn: number;
}

/**
 * Answers the page's polls. A browser has six connections to a server, so a stream for each tab would starve the
 * seventh. Nothing is kept for a tab and nothing is done between polls: each part only notes the poll that saw it change.
 */
export class PageFeed {
  readonly #id = randomUUID();
  #poll = 0;
  #groups = new Map<string, KnownGroup>();
  #unscheduled: { readonly all: readonly UnscheduledStatus[]; readonly changedIn: number } | undefined;

  constructor(
    private readonly model: StatusModel,
    private readonly history: History,
  ) {}

  changesSince(cursor: string, isConfigured: (groupId: string) => boolean): PageChanges {
    const { model, history } = this;
    const [id, poll] = cursor.split(".");
    const seen = (id === this.#id && Number(poll)) || 0;
    const { groups: statuses, unscheduled: all, abandoned } = model.status();
    this.#poll++;
    this.#groups = new Map(statuses.map((status) => [status.id, this.#refreshed(status)]));
    if (this.#unscheduled?.all !== all) this.#unscheduled = { all, changedIn: this.#poll };

    const isNews = ({ changedIn }: { readonly changedIn: number }): boolean => changedIn > seen;
    const groups = [...this.#groups.values()].filter(isNews).map(({ group, members }) => ({
      ...group,
      facts: [...members.values()].filter(isNews).map(({ facts }) => facts),
    }));
    const members = groups.reduce((count, { tiles }) => count + tiles.length, 0);
    const groupIds = [...this.#groups.keys()];
    return {
      cursor: `${this.#id}.${this.#poll}`,
      pauseMs: Math.max(SHORTEST_PAUSE_MS, members * PAUSE_PER_MEMBER_MS),
      now: model.clock.wallTime(),
      groupIds,
      leavingIds: groupIds.filter((groupId) => !isConfigured(groupId)),
      groups,
      unscheduled: isNews(this.#unscheduled) ? unscheduledOf(all) : undefined,
      abandoned,
      blindness: blindnessOf(model),
      historyMark: `${this.#id}.${history.version}`,
    };
  }

  async member(groupId: string, name: string): Promise<MemberDetails> {
    const group = this.model.group(groupId);
    const { entries } = group ? await this.history.query({ group: groupId }) : { entries: [] };
    return {
      member: group?.members.find((member) => member.name === name),
      podsKnown: group !== undefined && podsKnown(group),
      entries: entries.filter(({ member }) => member === name),
    };
  }

  #refreshed(status: GroupStatus): KnownGroup {
    const known = this.#groups.get(status.id);
    if (known?.status === status && known.group.history === this.history.sizes(status.id)) return known;
    const members = status.members.map((member): [string, KnownMember] => {
      const old = known?.members.get(member.name);
      if (old?.status === member) return [member.name, old];
      const facts = factsOf(member);
      const changedIn = old && isDeepStrictEqual(facts, old.facts) ? old.changedIn : this.#poll;
      return [member.name, { status: member, facts, changedIn }];
    });
    return { status, group: pageGroup(status, this.history), members: new Map(members), changedIn: this.#poll };
  }
}

export function pageGroup({ members, ...summary }: GroupStatus, history: History): PageGroup {
  const tiles = members.map((member) => ({ name: member.name, state: memberState(member) }));
  return { ...summary, tiles, history: history.sizes(summary.id) };
}

function factsOf(member: MemberStatus): MemberFacts {
  const { name, nodeName, machineName, instanceId, address, problems, blockers, held, cordoned, outdated } = member;
  const flags = { troubled: member.trouble, retiring: member.retiring, held, cordoned, outdated };
  return {
    name,
    aliases: [...new Set([nodeName, machineName, instanceId, address])].filter(
      (alias): alias is string => Boolean(alias) && alias !== name,
    ),
    notes: memberNotes({ ...member, problems: [], blockers: [] }),
    marks: (Object.keys(flags) as (keyof typeof flags)[]).filter((mark) => flags[mark]),
    pods: Object.fromEntries([...problems, ...blockers].map((finding) => [findingKey(finding), finding.examplePods])),
  };
}

function unscheduledOf(all: readonly UnscheduledStatus[]): Unscheduled {
  const shown = all.slice(0, MOST_UNSCHEDULED);
  return { shown, omitted: all.length - shown.length, pods: all.reduce((sum, { count }) => sum + count, 0) };
}

/** The pod watch shares the health of the Node watch, so the first cause is the root one. */
function blindnessOf(model: StatusModel): string | undefined {
  const { nodes, pods, budgets } = model.watches();
  for (const [subject, health] of Object.entries({ Nodes: nodes, pods, "disruption budgets": budgets })) {
    if (health && health.state !== "fresh" && health.state !== "off") return `${subject}: ${health.message}`;
  }
  return undefined;
}
