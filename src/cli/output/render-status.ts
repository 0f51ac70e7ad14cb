import type {
  Condition,
  GroupStatus,
  Load,
  MemberState,
  MemberStatus,
  ProblemStatus,
  Status,
} from "../../status/types.js";
import { mostPressingFirst, verdictOn } from "../../status/verdicts.js";
import {
  boundsNotes,
  describeAbandoned,
  describeAge,
  describeUsage,
  isRoutine,
  memberNote,
  memberState,
  podsKnown,
  workloadName,
} from "../../status/wording.js";
import { plural } from "../../support/text.js";
import { renderTable, type Cell, type Colour } from "./table.js";

const SEVERITIES = ["error", "warning", "info"];
const SEVERITY_COLOURS = { error: "red", warning: "yellow", info: "dim" } as const;
const CONDITION_COLOURS = { True: "green", False: "red", Unknown: "dim" } as const;
const STATE_COLOURS: Record<MemberState, Colour> = {
  ready: "green",
  degraded: "yellow",
  coming: "dim",
  "not-ready": "red",
  failed: "red",
  deleting: "dim",
};

interface RenderOptions {
  /** Adds conditions, members and unmatched machines. */
  readonly detailed: boolean;
  /** Adds columns. */
  readonly wide: boolean;
  readonly coloured: boolean;
  readonly now: number;
}

type Section = readonly [header: string, rows: readonly (readonly Cell[])[]];

/** One table for each kind of thing that there is something to say about. */
export function renderStatus(
  { groups, unscheduled, abandoned }: Status,
  { detailed, wide, coloured, now }: RenderOptions,
): string {
  const ifWide = (headers: string): string => (wide ? ` ${headers}` : "");
  const each = (rows: (group: GroupStatus) => Cell[][]): Cell[][] => groups.flatMap(rows);
  const details: Section[] = [
    ["CONDITION STATUS REASON SINCE MESSAGE", each((group) => conditionRows(group, now))],
    [
      `MEMBER PHASE READY NODE PODS CPU MEMORY AGE${ifWide("MACHINE STATE ADDRESS INSTANCE")} NOTE`,
      each((group) => memberRows(group, now, wide)),
    ],
    ["HOST STATE NODE NOTE", each(idleHostRows)],
    [
      "UNMATCHED STATE REASON",
      each((group) => group.unmatched.map(({ name, state, reason }) => [name, state, reason])),
    ],
  ];
  const sections: Section[] = [
    [
      `GROUP READY TARGET MIN MAX PODS CPU MEMORY WORKLOADS DRAINABLE STATUS${ifWide("DRIVER KIND GPU WAITING GROWTH ROLLOUT")}`,
      groups.map((group) => [...groupRow(group), ...(wide ? wideCells(group) : [])]),
    ],
    [
      "GROUP NOTE",
      each((group) =>
        [...(detailed ? [] : conditionNotes(group)), ...otherNotes(group)].map((note) => [group.id, note]),
      ),
    ],
    ["ABANDONED MACHINES MESSAGE", abandonedRows(abandoned)],
    ...(detailed ? details : []),
    ["SEVERITY PROBLEM GROUP WORKLOAD CONTAINER PODS MESSAGE", problemRows(groups, unscheduled)],
    verdictSection(unscheduled, detailed ? groups[0]?.id : undefined),
    ["BLOCKER GROUP WORKLOAD COUNT MESSAGE", each(blockerRows)],
  ];
  const tables = sections.filter(([, rows]) => rows.length > 0);
  return tables.map(([header, rows]) => renderTable(header.split(" "), rows, coloured)).join("\n") || "No groups.\n";
}

function abandonedRows({ groups, error }: Status["abandoned"] = { groups: [] }): Cell[][] {
  const rows = groups.map((group): Cell[] => [
    group.id,
    { text: String(group.machineCount), colour: "red" },
    describeAbandoned(group),
  ]);
  return error === undefined ? rows : [...rows, ["-", "?", error]];
}

function groupRow(group: GroupStatus): Cell[] {
  const { nodes, conditions } = group;
  const loaded = group.notLoaded === undefined;
  const answer = (type: string, yes: string, no: Cell): Cell => {
    const status = conditions.find((condition) => condition.type === type)?.status;
    if (status === "True") return { text: yes, colour: "green" };
    return status === "False" ? no : { text: "Unknown", colour: "dim" };
  };
  const worst = group.problems[0];
  return [
    group.id,
    loaded ? `${nodes.ready}/${nodes.total}` : "-",
    loaded ? group.targetSize : "-",
    group.minSize,
    group.maxSize,
    ...loadCells(group, podsKnown(group)),
    answer("WorkloadsHealthy", "Healthy", worst ? { text: worst.class, colour: SEVERITY_COLOURS[worst.severity] } : ""),
    answer("Drainable", "Yes", { text: "No", colour: "yellow" }),
    statusCell(group),
  ];
}

function wideCells({ driver, kind, requested, allocatable, waitingPods, conditions }: GroupStatus): Cell[] {
  const reasonOf = (wanted: string): string => conditions.find(({ type }) => type === wanted)?.reason ?? "-";
  const gpu = describeUsage("gpu", requested.gpu, allocatable.gpu);
  return [driver, kind, gpu, waitingPods, reasonOf("CanGrow"), reasonOf("UpToDate")];
}

function colourOf(condition: Condition): Colour {
  return isRoutine(condition) ? "yellow" : CONDITION_COLOURS[condition.status];
}

/** Every reason for which the group is not simply ready. Workloads and draining have columns of their own. */
function statusCell({ conditions, paused, notLoaded }: GroupStatus): Cell {
  const doubts = conditions.filter((condition) => {
    const { type, status, reason } = condition;
    if (status === "True" || isAboutPods(condition)) return false;
    return type === "CanGrow" ? !isRoutine(condition) : reason !== "Outdated";
  });
  const reasons = new Set(doubts.map(({ reason }) => reason));
  if (notLoaded !== undefined && reasons.size > 1) reasons.delete("NotLoaded");
  const colours = [...doubts.map(colourOf), paused ? "yellow" : "green"];
  const colour = (["red", "yellow", "dim", "green"] as const).find((each) => colours.includes(each));
  return { text: `${[...reasons].join(",") || "Ready"}${paused ? ",Paused" : ""}`, colour };
}

function isAboutPods({ type }: Condition): boolean {
  return type === "WorkloadsHealthy" || type === "Drainable";
}

/** What the group's row has no room for, and the other tables do not say. */
function conditionNotes({ conditions, waitingPods }: GroupStatus): Set<string> {
  const untold = conditions.filter((condition) => {
    const { type, status, reason } = condition;
    if (isAboutPods(condition)) return status === "Unknown" && reason !== "WatchOff";
    if (type === "CanGrow" && isRoutine(condition)) return waitingPods > 0;
    return status !== "True" && reason !== "Provisioning" && reason !== "Outdated";
  });
  return new Set(untold.map(({ message }) => message));
}

function otherNotes(group: GroupStatus): string[] {
  const { members, idleHosts, unmatched, outdated, waitingPods } = group;
  const staying = members.filter(({ phase }) => phase !== "deleting");
  const unusable = idleHosts.filter(({ obstacle }) => obstacle !== undefined).length;
  const counts: [count: number, noun: string, rest: string][] = [
    [waitingPods, "waiting pod", "would fit on a new node"],
    [unmatched.length, "listed machine", "with no member"],
    [outdated, "member", "made from an older machine, userData, template or revision"],
    [staying.filter(({ held }) => held).length, "member", "held"],
    [staying.filter(({ cordoned }) => cordoned).length, "member", "cordoned"],
    [idleHosts.length, "host", unusable > 0 ? `off, of which ${unusable} cannot be switched on` : "off"],
  ];
  const counted = counts.flatMap(([count, noun, rest]) => (count > 0 ? `${plural(count, noun)} ${rest}` : []));
  return [...boundsNotes(group), ...counted];
}

function loadCells({ pods, requested, allocatable }: Load, known: boolean): Cell[] {
  if (!known) return ["-", "-", "-"];
  const usage = (resource: "cpu" | "memory"): string =>
    describeUsage(resource, requested[resource], allocatable[resource]);
  return [`${pods.ready}/${pods.total}`, usage("cpu"), usage("memory")];
}

function conditionRows({ conditions }: GroupStatus, now: number): Cell[][] {
  return conditions.map((condition) => [
    condition.type,
    { text: condition.status, colour: colourOf(condition) },
    condition.reason,
    describeAge(now - Date.parse(condition.lastTransitionTime)),
    condition.message,
  ]);
}

function memberRows(group: GroupStatus, now: number, wide: boolean): Cell[][] {
  return group.members.map((member: MemberStatus) => [
    member.name,
    { text: member.phase, colour: STATE_COLOURS[memberState(member)] },
    member.ready ? "Yes" : "No",
    member.nodeName ?? "-",
    ...loadCells(member, podsKnown(group) && member.allocatable.cpu > 0),
    describeAge(now - Date.parse(member.requestedAt)),
    ...(wide
      ? [member.machineName, member.machineState, member.address, member.instanceId].map((text) => text ?? "-")
      : []),
    memberNote(member),
  ]);
}

function idleHostRows({ idleHosts }: GroupStatus): Cell[][] {
  return idleHosts.map(({ name, state, nodeName = "-", obstacle }) => [
    name,
    state,
    nodeName,
    obstacle === undefined ? "can be switched on" : { text: obstacle, colour: "yellow" },
  ]);
}

function verdictSection(unscheduled: Status["unscheduled"], groupId: string | undefined): Section {
  const rows = mostPressingFirst(unscheduled, groupId).flatMap((waiting) => {
    const verdict = verdictOn(waiting, groupId);
    return verdict ? [[workloadName(waiting), verdict.id, verdict.reason, verdict.message]] : [];
  });
  return [`WAITING ${groupId ? "GROUP" : "CLOSEST-GROUP"} VERDICT MESSAGE`, rows];
}

function problemRows(groups: readonly GroupStatus[], unscheduled: readonly ProblemStatus[]): Cell[][] {
  return [...groups, { id: "<none>", problems: unscheduled }]
    .flatMap(({ id, problems }) => problems.map((problem) => ({ id, problem })))
    .sort((a, b) => SEVERITIES.indexOf(a.problem.severity) - SEVERITIES.indexOf(b.problem.severity))
    .map(({ id, problem }) => [
      { text: problem.severity, colour: SEVERITY_COLOURS[problem.severity] },
      problem.class,
      id,
      workloadName(problem),
      problem.container || "-",
      problem.count,
      problem.message,
    ]);
}

function blockerRows({ id, blockers }: GroupStatus): Cell[][] {
  return blockers.map((blocker) => [
    { text: blocker.reason, colour: "yellow" },
    id,
    workloadName(blocker),
    blocker.count,
    blocker.message,
  ]);
}
