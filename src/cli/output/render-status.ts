import type { GroupStatus, Load, MemberState, MemberStatus, ProblemStatus, Status } from "../../status/types.js";
import { describeAge, describeUsage, memberNote, memberState, podsKnown, workloadName } from "../../status/wording.js";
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

export interface RenderOptions {
  /** Adds conditions, members and unmatched machines. */
  readonly detailed: boolean;
  readonly coloured: boolean;
  readonly now: number;
}

type Section = readonly [header: string, rows: readonly (readonly Cell[])[]];

/** One table for each kind of thing that there is something to say about. */
export function renderStatus({ groups, unscheduled }: Status, { detailed, coloured, now }: RenderOptions): string {
  const each = (rows: (group: GroupStatus) => Cell[][]): Cell[][] => groups.flatMap(rows);
  const details: Section[] = [
    ["CONDITION STATUS REASON SINCE MESSAGE", each((group) => conditionRows(group, now))],
    ["MEMBER PHASE READY NODE PODS CPU MEMORY AGE NOTE", each((group) => memberRows(group, now))],
    [
      "UNMATCHED STATE REASON",
      each((group) => group.unmatched.map(({ name, state, reason }) => [name, state, reason])),
    ],
  ];
  const sections: Section[] = [
    ["GROUP READY TARGET MIN MAX PODS CPU MEMORY WORKLOADS DRAINABLE STATUS", groups.map(groupRow)],
    ...(detailed ? details : [["GROUP NOTE", each(noteRows)] as const]),
    ["SEVERITY PROBLEM GROUP WORKLOAD CONTAINER PODS MESSAGE", problemRows(groups, unscheduled)],
    ["BLOCKER GROUP WORKLOAD COUNT MESSAGE", each(blockerRows)],
  ];
  const tables = sections.filter(([, rows]) => rows.length > 0);
  return tables.map(([header, rows]) => renderTable(header.split(" "), rows, coloured)).join("\n") || "No groups.\n";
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

function statusCell({ conditions, paused }: GroupStatus): Cell {
  const doubt = conditions.find(
    ({ type, status }) => (type === "DriverReachable" || type === "MachinesReady") && status !== "True",
  );
  const text = `${doubt?.reason ?? "Ready"}${paused ? ",Paused" : ""}`;
  if (!doubt) return { text, colour: paused ? "yellow" : "green" };
  return { text, colour: doubt.reason === "Provisioning" ? "yellow" : CONDITION_COLOURS[doubt.status] };
}

function loadCells({ pods, requested, allocatable }: Load, known: boolean): Cell[] {
  if (!known) return ["-", "-", "-"];
  const usage = (resource: "cpu" | "memory"): string =>
    describeUsage(resource, requested[resource], allocatable[resource]);
  return [`${pods.ready}/${pods.total}`, usage("cpu"), usage("memory")];
}

/** What the group's row has no room for, and the other tables do not say. */
function noteRows(group: GroupStatus): Cell[][] {
  const untold = group.conditions.filter(({ type, status, reason }) =>
    type === "WorkloadsHealthy" || type === "Drainable"
      ? status === "Unknown" && reason !== "WatchOff"
      : status !== "True" && reason !== "Provisioning",
  );
  const notes = new Set(untold.map(({ message }) => message));
  if (group.unmatched.length > 0) notes.add(`${plural(group.unmatched.length, "listed machine")} with no member`);
  if (group.outdated > 0) notes.add(`${plural(group.outdated, "member")} made from an older machine or userData`);
  return [...notes].map((note) => [group.id, note]);
}

function conditionRows({ conditions }: GroupStatus, now: number): Cell[][] {
  return conditions.map(({ type, status, reason, message, lastTransitionTime }) => [
    type,
    { text: status, colour: CONDITION_COLOURS[status] },
    reason,
    describeAge(now - Date.parse(lastTransitionTime)),
    message,
  ]);
}

function memberRows(group: GroupStatus, now: number): Cell[][] {
  return group.members.map((member: MemberStatus) => [
    member.name,
    { text: member.phase, colour: STATE_COLOURS[memberState(member)] },
    member.ready ? "Yes" : "No",
    member.nodeName ?? "-",
    ...loadCells(member, podsKnown(group) && member.allocatable.cpu > 0),
    describeAge(now - Date.parse(member.requestedAt)),
    memberNote(member),
  ]);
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
