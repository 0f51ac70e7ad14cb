import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { ServerCredentials } from "@grpc/grpc-js";
import { expect, jest, test } from "@jest/globals";
import { parse } from "yaml";
import { status, type StatusFlags } from "../../../src/cli/status.js";
import { UsageError } from "../../../src/cli/usage-error.js";
import { systemClock } from "../../../src/support/clock.js";
import { certificateAuthority, writeKeyPair } from "../../support/certificates.js";
import { eventually } from "../../support/eventually.js";
import { freePort } from "../../support/programs.js";
import { scratchDirectory } from "../../support/scratch.js";
import { serveStatus } from "../../support/status-server.js";
import { blocker, failedMember, member, problem, statusWorld } from "../../support/status-world.js";

async function setUp(credentials?: ServerCredentials) {
  const world = statusWorld(systemClock);
  world.groups.set("workers", [member("a"), failedMember("b")]);
  world.groups.set("gpu", []);
  const load = { pods: { total: 44, ready: 41 }, requested: { cpu: 1.5, memory: 2 ** 31, gpu: 0 } };
  world.workloads.set("workers", { ...load, problems: [problem()], blockers: [blocker()] }, "a");
  return { ...world, address: await serveStatus(world.model, credentials) };
}

function start(flags: StatusFlags, { isTTY = false, env = {} } = {}) {
  const seen = { out: "", err: "" };
  const stdout = { isTTY, write: (text: string) => (seen.out += text) };
  return { seen, exit: status(flags, { stdout, stderr: { write: (text) => (seen.err += text) }, env }) };
}

async function run(...args: Parameters<typeof start>) {
  const { seen, exit } = start(...args);
  return { code: await exit, ...seen };
}

function configFile(text: string) {
  const file = join(scratchDirectory(), "kubellows.yaml");
  writeFileSync(file, text);
  return file;
}

test("the table has a row for each group, and then what is wrong and what blocks", async () => {
  const { address, workloads } = await setUp();
  workloads.setUnscheduled([problem({ class: "Unschedulable", severity: "info", container: "", message: "no cpu" })]);
  expect(await run({ address })).toEqual({
    code: 0,
    err: "",
    out: `\
GROUP     READY   TARGET   MIN   MAX   PODS    CPU     MEMORY   WORKLOADS   DRAINABLE   STATUS
workers   1/2     2        0     10    41/44   1.5/4   2/16Gi   OOMKilled   No          MachinesFailed
gpu       0/0     0        0     10    0/0     0/0     0/0Gi    Healthy     Yes         Ready

GROUP     NOTE
workers   b: no room

SEVERITY   PROBLEM         GROUP     WORKLOAD              CONTAINER   PODS   MESSAGE
error      OOMKilled       workers   Deployment shop/api   app         3      limit 256Mi
info       Unschedulable   <none>    Deployment shop/api   -           3      no cpu

BLOCKER        GROUP     WORKLOAD              COUNT   MESSAGE
NotEnoughPdb   workers   StatefulSet shop/db   1       budget db
`,
  });
});

test("naming a group adds its conditions and members, and leaves out the others", async () => {
  const { out } = await run({ address: (await setUp()).address, group: "workers" });
  expect(out).toMatch(/^MachinesReady +False +MachinesFailed +\d+s +b: no room$/m);
  expect(out).toMatch(/^a +joined +Yes +a +41\/44 +1\.5\/4 +2\/16Gi +\w+ +OOMKilled Deployment shop\/api/m);
  expect(out).toMatch(/^b +failed +No +- .* out-of-capacity: no room$/m);
  expect(out).not.toContain("gpu");
});

test("pods that are not known are not shown as none", async () => {
  const { address, workloads } = await setUp();
  workloads.setHealth({ state: "forbidden", message: "may not list pods" });
  const { out } = await run({ address });
  expect(out).toMatch(/^gpu +0\/0 +0 +0 +10 +- +- +- +Unknown +Unknown/m);
  expect(out).toMatch(/^gpu +may not list pods$/m);
});

test("colour appears only on a terminal without NO_COLOR, and moves no column", async () => {
  const { address } = await setUp();
  const [plain, coloured] = [(await run({ address })).out, (await run({ address }, { isTTY: true })).out];
  expect(coloured).toContain("\x1b[31mOOMKilled\x1b[0m");
  expect(stripVTControlCharacters(coloured)).toBe(plain);
  expect((await run({ address }, { isTTY: true, env: { NO_COLOR: "1" } })).out).toBe(plain);
});

test.each(["table", "wide", "json", "yaml", "jsonpath={..message}", "custom-columns=A:.problems"])(
  "no escape code from a pod reaches the %s output",
  async (output) => {
    const { address, workloads } = await setUp();
    workloads.set("workers", { problems: [problem({ message: "before\x1b[2J\x9b2J\u202e\r\x07after" })] }, "a");
    const { out } = await run({ address, group: "workers", output });
    expect(out).toMatch(/before.*after/);
    expect(out).toMatch(/^[ -~\n]+$/);
  },
);

test("JSON output is the same as /api/status", async () => {
  const { address, model } = await setUp();
  expect(JSON.parse((await run({ address, output: "json" })).out)).toEqual(model.status());
});

test("YAML output is the same as JSON output, even to a reader of YAML 1.1", async () => {
  const { address, model } = await setUp();
  expect(parse((await run({ address, output: "yaml" })).out, { version: "1.1" })).toEqual(model.status());
});

test.each([
  ["name", "", "nodegroup/workers\nnodegroup/gpu\n"],
  ["=NAME", "workers", "groupmember/a\ngroupmember/b\n"],
  ["jsonpath={.groups[*].id}", "", "workers gpu"],
  ['jsonpath={.groups[?(@.id=="workers")].nodes}', "", '{"total":2,"ready":1}'],
  ['jsonpath={range .groups[*]}{.id}{"\\t"}size={.targetSize}{"\\n"}{end}', "", "workers\tsize=2\ngpu\tsize=0\n"],
  ["jsonpath={range .groups[*]}[{range .members[*]}{@.name};{end}]{end}{.missing}", "", "[a;b;][]"],
  ["custom-columns=ID:.id,MEMBERS:{.members[*].name}", "", "ID        MEMBERS\nworkers   a,b\ngpu       <none>\n"],
  ["custom-columns=NAME:name,NODE:.nodeName", "workers", "NAME   NODE\na      a\nb      <none>\n"],
])("-o %s %s prints as kubectl would", async (output, group, out) => {
  expect(await run({ address: (await setUp()).address, output, group })).toEqual({ code: 0, err: "", out });
});

test("-o wide adds the driver and the growth of a group, and the machine and the address of a member", async () => {
  const { address, groups } = await setUp();
  groups.set("workers", [member("a", { address: "10.0.0.7" })]);
  const { out } = await run({ address, output: "wide", group: "workers" });
  expect(out).toMatch(/^workers .* Ready +lab +machines +0\/0 +0 +HasRoom +AllCurrent$/m);
  expect(out).toMatch(/^a +joined .* a +running +10\.0\.0\.7 +lab:\/\/a /m);
});

test("no note on a member hides another", async () => {
  const { address, groups } = await setUp();
  const retiring = { reason: "Outdated", step: "Draining", message: "2 pods left" } as const;
  groups.set("workers", [member("a", { trouble: "slow", held: true, cordoned: true, outdated: true, retiring })]);
  expect((await run({ address, group: "workers" })).out).toMatch(
    /slow; retiring \(Outdated, Draining: 2 pods left\); held; cordoned; outdated; OOMKilled .*; NotEnoughPdb /,
  );
});

test("the note on outdated members names a changed revision among the causes", async () => {
  const { address, groups } = await setUp();
  groups.set("workers", [member("a", { outdated: true })]);
  expect((await run({ address })).out).toMatch(/^workers +1 member made from an older .*revision$/m);
});

test("a group with ready members is not called ready while it is stalled, halted or failing", async () => {
  const { address, groups } = await setUp();
  groups.set("gpu", [member("g")], {
    stalled: { reason: "SaveFailing", message: "the disk is full" },
    rollout: { reason: "Halted", message: "shop/api broke" },
    lastFailure: { code: "rejected", message: "no such image" },
  });
  const { out } = await run({ address });
  expect(out).toMatch(/^gpu .* Halted,Rejected,SaveFailing$/m);
  expect(out).toMatch(/^gpu +shop\/api broke\ngpu +the last new member failed: no such image\ngpu +the disk is full$/m);
});

test("a pool shows its hosts that are off, and why one would stay so", async () => {
  const { address, groups } = await setUp();
  const idleHosts = [
    { name: "h1", state: "stopped" },
    { name: "h2", nodeName: "n2", state: "stopped", obstacle: "it is disabled" },
  ] as const;
  groups.set("gpu", [], { kind: "pool", idleHosts, maxSize: 1, heldMinimum: 2 });
  expect((await run({ address })).out).toMatch(
    /^gpu +a schedule raises its minimum to 2\ngpu +its usable hosts limit it to 1\ngpu +2 hosts off, of which 1 cannot/m,
  );
  expect((await run({ address, group: "gpu" })).out).toMatch(
    /^h1 +stopped +- +can be switched on\nh2 +stopped +n2 +it is disabled$/m,
  );
});

test("a watch prints the whole status on each change, and fails when the server goes", async () => {
  const { address, groups, model } = await setUp();
  const { seen, exit } = start({ address, watch: true, output: "json" });
  const printed = () =>
    seen.out.match(/.+/g)?.map((line) => JSON.parse(line).groups.map(({ id }: { id: string }) => id));
  await eventually(() => expect(printed()).toHaveLength(1));
  groups.remove("workers");
  await eventually(() => expect(printed()).toEqual([["workers", "gpu"], ["gpu"]]));
  model.stop();
  expect(await exit).toBe(1);
  expect(seen.err).toContain("kubellows is stopping");
});

test("an unknown group exits 1 and lists the groups", async () => {
  const err = "kubellows: there is no group nope; the groups are: workers, gpu\n";
  expect(await run({ address: (await setUp()).address, group: "nope" })).toEqual({ code: 1, out: "", err });
});

test("a server that is not there exits 1 and says what to try", async () => {
  const address = `127.0.0.1:${await freePort()}`;
  const { code, err } = await run({ address });
  expect(code).toBe(1);
  expect(err).toMatch(`cannot reach kubellows at ${address} (connect ECONNREFUSED`);
});

test("--config gives the address, though the file's secrets and drivers are out of reach", async () => {
  const port = (await setUp()).address.split(":")[1];
  const drivers = "drivers: { lab: { use: ./missing.js, options: { token: { env: NOT_SET } } } }";
  expect((await run({ config: configFile(`server: { address: "0.0.0.0:${port}" }\n${drivers}`) })).code).toBe(0);
});

test.each([
  ["127.0.0.1", 0],
  ["kubellows", 1],
])("over mutual TLS to 127.0.0.1, a server certificate for %s gives exit code %d", async (altName, code) => {
  const authority = await certificateAuthority();
  const [directory, server] = [scratchDirectory(), await authority.issue({ altNames: [altName] })];
  const cacert = join(directory, "ca.crt");
  writeFileSync(cacert, authority.cert);
  const pair = { cert_chain: Buffer.from(server.cert), private_key: Buffer.from(server.key) };
  const { address } = await setUp(ServerCredentials.createSsl(readFileSync(cacert), [pair], true));
  const client = writeKeyPair(directory, "client", await authority.issue());
  expect(await run({ address, cacert, ...client })).toMatchObject({ code });
  expect((await run({ address })).code).toBe(1);
});

test.each<[string, () => StatusFlags]>([
  ["--output must be one of: table, wide, json, yaml, name, jsonpath=", () => ({ output: "xml" })],
  ["--output must be one of", () => ({ output: "jsonpath" })],
  ["--output must be one of", () => ({ output: "constructor" })],
  ["a { is not closed", () => ({ output: "jsonpath={.groups" })],
  ["a {range} has no {end}", () => ({ output: "jsonpath={range .groups[*]}{.id}" })],
  ["--output jsonpath cannot be read", () => ({ output: "jsonpath={.groups[}" })],
  ["write each column as HEADER:PATH", () => ({ output: "custom-columns=id" })],
  ["--no-headers goes with -o custom-columns", () => ({ headers: false })],
  ["--address must be host:port", () => ({ address: "nonsense" })],
  ["pass both --cert and --key", () => ({ cacert: "ca.crt" })],
  ["missing.key", () => ({ cert: "missing.crt", key: "missing.key" })],
  ["not a certificate and its key", () => ({ cert: configFile("a"), key: configFile("b") })],
  ["asks for mutual TLS", () => ({ config: configFile("server: { tls: {} }") })],
  ["server.address must be host:port", () => ({ config: configFile("server: { address: nonsense }") })],
])("bad usage is refused: %s", async (message, flags) => {
  const { exit } = start(flags());
  await expect(exit).rejects.toBeInstanceOf(UsageError);
  await expect(exit).rejects.toThrow(message);
});

test("--no-headers leaves custom columns their rows alone", async () => {
  const { address } = await setUp();
  expect((await run({ address, output: "custom-columns=ID:.id", headers: false })).out).toBe("workers\ngpu\n");
});

test("a named group gives its own verdicts, and first on the pods that wait for it", async () => {
  const { address, model } = await setUp();
  const waiting = (name: string, onGpu: string) => ({
    ...problem({ class: "Unschedulable", workload: { kind: "Job", namespace: "ml", name } }),
    groups: [
      { id: "workers", reason: "Fits", message: "yes" },
      { id: "gpu", reason: onGpu, message: "no" },
    ],
  });
  jest.spyOn(model, "unscheduled").mockReturnValue([waiting("a", "Taint"), waiting("b", "Failing")]);
  expect((await run({ address, group: "gpu" })).out).toContain(`\
WAITING    GROUP   VERDICT   MESSAGE
Job ml/b   gpu     Failing   no
Job ml/a   gpu     Taint     no
`);
});
