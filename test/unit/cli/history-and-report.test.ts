import { expect, test } from "@jest/globals";
import { history } from "../../../src/cli/history.js";
import { report } from "../../../src/cli/report.js";
import { REPORT_VIEWS } from "../../../src/cli/output/render-report.js";
import { FakeClock } from "../../support/fake-clock.js";
import { groupConfig } from "../../support/group-config.js";
import { historyWorld } from "../../support/history-world.js";
import { serveStatus } from "../../support/status-server.js";
import { member, problem } from "../../support/status-world.js";

async function setUp() {
  const world = historyWorld(new FakeClock());
  const { groups, workloads, clock } = world;
  const requested = { cpu: 2, memory: 2 ** 33, gpu: 0 };
  Object.assign(workloads, { requestsByNamespace: () => new Map([["shop", requested]]) });
  groups.set("workers", [member("a"), member("b")], { config: groupConfig({ pricePerHour: 0.5 }) });
  workloads.set("workers", { requested });
  workloads.setUnscheduled([problem({ class: "Unschedulable" })]);
  await clock.advance(10 * 3_600_000);
  const at = clock.wallTime();
  groups.announce("workers", "Scaled", { at, reason: "Autoscaler", message: "to 3", size: { from: 2, to: 3 } });
  groups.announce("workers", "MemberFailed", { at, reason: "rejected", member: "c", message: "no such image" });
  const address = await serveStatus(world.model, undefined, world);
  async function run(command: typeof history | typeof report, flags: object) {
    const seen = { out: "", err: "" };
    const [stdout, stderr] = (["out", "err"] as const).map((key) => ({ write: (text: string) => (seen[key] += text) }));
    return { code: await command({ address, ...flags }, { stdout, stderr, env: {} }), ...seen };
  }
  return { ...world, run };
}

test("history prints a table, or what the API gives as JSON", async () => {
  const { run, history: past } = await setUp();
  expect(await run(history, { since: "1h" })).toEqual({
    code: 0,
    err: "",
    out: `\
TIME                   GROUP     EVENT          REASON       MEMBER   MESSAGE
2030-01-01T10:00:00Z   workers   Scaled         Autoscaler   -        to 3; waiting: Deployment shop/api x3
2030-01-01T10:00:00Z   workers   MemberFailed   rejected     c        no such image
`,
  });
  expect(JSON.parse((await run(history, { output: "json" })).out)).toEqual(await past.query({}));
  expect(await run(history, { limit: "1" })).toMatchObject({ err: "kubellows: --limit left out 2 older lines\n" });
});

test("report prints tables, or one CSV whose rows of each kind add up to the total", async () => {
  const { run } = await setUp();
  expect((await run(report, {})).out).toBe(`\
2030-01-01 to 2030-01-01 in UTC, of which 10.0 hours were measured.

GROUP     NODE-HOURS   COST    IDLE    IDLE-COST   HOST-HOURS-OFF
workers   20.00        10.00   75.0%   7.50        -
(total)   20.00        10.00   75.0%   7.50        -

NAMESPACE   NODE-HOURS   COST   SHARE
shop        5.00         2.50   25.0%
(idle)      15.00        7.50   75.0%
`);
  const [header, ...rows] = (await run(report, { output: "csv" })).out.trimEnd().split("\n");
  expect(header).toBe("kind,name,nodeHours,cost,share,idleCost,idleShare,unattributedCost,hostHoursOff");
  for (const kind of ["total", "group", "namespace", "day"]) {
    const costs = rows.filter((row) => row.startsWith(`${kind},`)).map((row) => Number(row.split(",")[3]));
    expect(costs.reduce((sum, cost) => sum + cost)).toBeCloseTo(10, 3);
  }
});

test("a name in a CSV file is never a formula", async () => {
  const answer = await (await setUp()).costs.report({});
  const namespaces = [{ name: '=HYPERLINK("x",1)', nodeHours: 1, cost: 1, share: 1 }];
  expect(REPORT_VIEWS.more?.csv({ ...answer, namespaces })).toContain(`namespace,"'=HYPERLINK(""x"",1)",1.0`);
});

test("a bad flag or an unknown group is named", async () => {
  const { run } = await setUp();
  await expect(run(history, { since: "yesterday" })).rejects.toThrow("--since must be an age such as 12h");
  await expect(run(history, { limit: "many" })).rejects.toThrow("--limit must be a whole number");
  await expect(run(report, { since: "1d", until: "2d" })).rejects.toThrow("--until must be later than --since");
  expect(await run(history, { group: "nope" })).toMatchObject({ code: 1, err: expect.stringMatching("no group nope") });
});
