import { describe, expect, test } from "@jest/globals";
import { DriverError } from "../../../src/drivers/driver-error.js";
import { sleep } from "../../../src/support/clock.js";
import { fake, Lab, MINUTE, never, refusal, SECOND, startLab } from "./lab/lab.js";

const failing = (operation: string, error: Error) => (called: string, _subject: string, apply: () => unknown) =>
  called === operation ? Promise.reject(error) : apply();

describe("an increase", () => {
  test("is answered at once although a create takes a minute, and makes exactly that many machines", async () => {
    const lab = await startLab();
    lab.cloud.intercept = (operation, _name, apply) =>
      operation === "create" ? sleep(lab.clock, MINUTE).then(apply) : apply();
    await lab.increase(3);
    expect(lab.view().targetSize).toBe(3);
    expect(lab.members.map(({ instanceState }) => instanceState)).toEqual(["creating", "creating", "creating"]);
    await lab.pass(2 * MINUTE);
    expect(lab.cloud.live()).toEqual(lab.members.map(({ name }) => name));
    expect(lab.cloud.callsOf("create")).toHaveLength(3);
    expect(lab.phases).toEqual(["running", "running", "running"]);
  });

  test("lists a placeholder, which still resolves once the driver's id has replaced it", async () => {
    const lab = await startLab();
    await lab.increase(1);
    const [{ name, instanceId }] = lab.members;
    expect(instanceId).toBe(`kubellows://test/workers/${name}`);
    await lab.pass(SECOND);
    expect(lab.members[0].instanceId).toBe("test://1");
    expect([lab.groupOf(instanceId), lab.groupOf("test://1")]).toEqual(["workers", "workers"]);
  });

  test("names members with DNS labels, even in the group with the longest id", async () => {
    const id = "g".repeat(30);
    const lab = await startLab({ groups: [{ id, maxSize: 500 }] });
    await lab.increase(500, id);
    const names = lab.view(id).members.map(({ name }) => name);
    expect(new Set(names).size).toBe(500);
    expect(names.filter((name) => !/^test-g{30}-[a-z0-9]{4}-[a-z0-9]{8}$/.test(name))).toEqual([]);
  });

  test.each([
    [0, refusal("invalid", /must be positive, not 0/)],
    [-1, refusal("invalid", /must be positive, not -1/)],
    [11, refusal("precondition", /maxSize 10/)],
  ])("by %i is refused and changes nothing", async (delta, expected) => {
    const lab = await startLab();
    await expect(lab.increase(delta)).rejects.toMatchObject(expected);
    expect(lab.view().targetSize).toBe(0);
  });

  test("of an unknown group names it", async () => {
    const lab = await startLab();
    await expect(lab.increase(1, "nope")).rejects.toMatchObject(refusal("not-found", /'nope'/));
  });

  test("cannot pass maxSize by racing another", async () => {
    const lab = await startLab();
    const results = await Promise.allSettled([lab.increase(6), lab.increase(6)]);
    expect(results.map(({ status }) => status)).toEqual(["fulfilled", "rejected"]);
    expect(lab.view().targetSize).toBe(6);
  });

  test("whose caller has given up is not made", async () => {
    const lab = await startLab();
    await expect(lab.engine.increaseSize("workers", 1, { signal: AbortSignal.abort() })).rejects.toThrow(/ended/);
    expect(lab.view().targetSize).toBe(0);
  });

  test("that cannot be saved fails, and is taken back even if the write had landed", async () => {
    const lab = await startLab();
    lab.interceptSave = (apply) => {
      apply();
      lab.interceptSave = (next) => next();
      throw new Error("the reply was lost");
    };
    await expect(lab.increase(2)).rejects.toMatchObject(refusal("unavailable", /could not be saved: the reply was/));
    await lab.pass(SECOND);
    await lab.start();
    await lab.pass(MINUTE);
    expect([lab.view().targetSize, lab.cloud.callsOf("create").length]).toEqual([0, 0]);
  });
});

describe("a create that fails", () => {
  test("at quota stays counted until it is deleted, and is never retried", async () => {
    const lab = await startLab();
    lab.cloud.quota = 2;
    await lab.grow(5);
    expect(lab.phases).toEqual(["running", "running", "failed", "failed", "failed"]);
    expect(lab.members[2]).toMatchObject({ instanceState: "creating", failure: { code: "out-of-capacity" } });
    await lab.pass(30 * MINUTE);
    expect(lab.view().targetSize).toBe(5);
    await lab.delete(...lab.members.slice(2).map(fake));
    expect(lab.view().targetSize).toBe(2);
    await lab.pass(30 * MINUTE);
    expect([lab.members.length, lab.cloud.callsOf("create").length, lab.cloud.callsOf("delete").length]).toEqual([
      2, 5, 3,
    ]);
  });

  test("with a conflict is never followed by a delete of that name", async () => {
    const lab = await startLab();
    lab.cloud.intercept = failing("create", new DriverError("conflict", "it belongs to staging"));
    const [member] = await lab.grow(1);
    expect(member.failure).toEqual({ code: "conflict", message: "it belongs to staging" });
    lab.cloud.add(member.name, { listed: { state: "starting" } });
    await lab.delete(fake(member));
    await lab.pass(2 * 60 * MINUTE);
    expect([lab.members, lab.cloud.callsOf("delete")]).toEqual([[], []]);
  });

  test("with an unknown outcome waits out the lag, so a backend with no unique names gets one create", async () => {
    const lab = await startLab({ driver: { listLagMs: 20 * SECOND } });
    Object.assign(lab.cloud, { lagMs: 20 * SECOND, doubles: true });
    lab.cloud.intercept = (operation, _name, apply) => {
      const result = apply();
      if (operation === "create") throw new Error("connection reset");
      return result;
    };
    await lab.increase(1);
    await lab.pass(5 * MINUTE);
    expect([lab.cloud.callsOf("create").length, lab.phases]).toEqual([1, ["running"]]);
  });

  test("and made nothing is retried under the same name, less and less often", async () => {
    const lab = await startLab();
    lab.cloud.intercept = failing("create", new Error("connection refused"));
    await lab.increase(1);
    await lab.pass(2 * MINUTE);
    const creates = lab.cloud.callsOf("create");
    expect(new Set(creates.map(({ subject }) => subject)).size).toBe(1);
    expect(creates.map(({ at }) => Math.round((at - creates[0].at) / SECOND))).toEqual([0, 1, 3, 7, 15, 31, 63]);
    expect(lab.members[0].trouble).toBe("its start is being retried: connection refused");
  });

  test("halfway, leaving a machine that is stopped, is repeated to complete it", async () => {
    const lab = await startLab();
    lab.cloud.intercept = (operation, name, apply) => {
      if (operation !== "create") return apply();
      if (lab.cloud.machines.length > 0) return void (lab.cloud.get(name).startedAt = lab.clock.now());
      lab.cloud.add(name, { startedAt: undefined });
      throw new Error("interrupted");
    };
    await lab.grow(1);
    expect([lab.cloud.machines.length, lab.phases]).toEqual([1, ["running"]]);
  });

  test("by hanging times out, and its member fails at the provision timeout with the reason", async () => {
    const lab = await startLab({ driver: { timeoutMs: MINUTE } });
    lab.cloud.intercept = (operation, _name, apply) => (operation === "create" ? never() : apply());
    await lab.increase(1);
    await lab.pass(14 * MINUTE - SECOND);
    expect(lab.phases).toEqual(["requested"]);
    await lab.pass(2 * SECOND);
    expect(lab.members[0].failure).toEqual({
      code: "provision-timeout",
      message: "its machine did not come up within 14m: create did not finish within 1m",
    });
  });

  test("and quotes the user data has it removed from status and logs", async () => {
    const userData = { usesJoinToken: false, render: ({ name }) => `password: hunter2 for ${name}` };
    const lab = await startLab({ groups: [{ userData }] });
    lab.cloud.intercept = (operation, _name, apply) =>
      operation === "create"
        ? Promise.reject(new DriverError("rejected", `bad: ${lab.cloud.calls.at(-1)!.userData}`))
        : apply();
    const [member] = await lab.grow(1);
    expect(member.failure!.message).toBe("bad: [redacted]");
    expect(JSON.stringify([lab.logged.lines, [...lab.stored]])).not.toContain("hunter2");
  });
});

test("a machine that the driver lists as failed fails its member, with the driver's code in the message", async () => {
  const lab = await startLab();
  await lab.increase(1);
  await lab.pass(SECOND);
  lab.cloud.machines[0].listed = { state: "failed", error: { code: "E42", message: "no boot disk" } };
  await lab.pass(10 * SECOND);
  expect(lab.members[0].failure).toEqual({ code: "machine-failed", message: "E42: no boot disk" });
});

test("two machines of one name are reported, and both go with their member", async () => {
  const lab = await startLab();
  const [member] = await lab.grow(1);
  lab.cloud.add(member.name);
  await lab.pass(MINUTE);
  expect(lab.members[0]).toMatchObject({ instanceId: "test://1", trouble: "2 machines have its name" });
  await lab.delete({ providerId: "test://1", name: member.name, fake: false });
  await lab.pass(MINUTE);
  expect(lab.cloud.machines).toEqual([]);
});

test("after a kill that follows an accepted create, the machine is a member and there is no second one", async () => {
  const lab = await startLab();
  lab.cloud.doubles = true;
  lab.cloud.intercept = (operation, _name, apply) => {
    if (operation === "create") lab.kill();
    return apply();
  };
  await lab.increase(1);
  await lab.pass(SECOND);
  lab.cloud.intercept = (_operation, _name, apply) => apply();
  await lab.start();
  await lab.pass(MINUTE);
  expect([lab.phases, lab.cloud.live()]).toEqual([["running"], [lab.members[0].name]]);
});

describe("calls to the backend", () => {
  test("keep to the concurrency limit over all groups, and each group gets its turn", async () => {
    const lab = await startLab({ groups: [{}, { id: "other" }], driver: { concurrency: 2 } });
    let running = 0;
    let most = 0;
    lab.cloud.intercept = async (_operation, _name, apply) => {
      most = Math.max(most, ++running);
      await sleep(lab.clock, SECOND);
      running -= 1;
      return apply();
    };
    await Promise.all([lab.increase(10), lab.increase(1, "other")]);
    await lab.pass(MINUTE);
    expect([most, lab.cloud.live().length]).toEqual([2, 11]);
    expect(lab.cloud.callsOf("create").findIndex(({ subject }) => subject.includes("other"))).toBeLessThan(4);
  });

  test("keep to requestsPerSecond", async () => {
    const lab = await startLab({ driver: { requestsPerSecond: 2 } });
    await lab.grow(6);
    const gaps = lab.cloud.calls.slice(1).map(({ at }, index) => at - lab.cloud.calls[index].at);
    expect([Math.min(...gaps), lab.cloud.live().length]).toEqual([500, 6]);
  });

  test("all wait for a retryAfterMs", async () => {
    const lab = await startLab();
    lab.cloud.intercept = failing("create", new DriverError("unavailable", "slow down", { retryAfterMs: MINUTE }));
    await lab.increase(1);
    await lab.pass(MINUTE - SECOND);
    expect(lab.cloud.calls.map(({ operation }) => operation)).toEqual(["list", "create"]);
    await lab.pass(5 * SECOND);
    expect(lab.cloud.callsOf("create")).toHaveLength(2);
  });

  test("follow the poll interval when all is quiet, and nothing is saved or written", async () => {
    const lab = await startLab({ linked: true });
    await lab.growAndJoin(3);
    const before = { view: lab.view(), calls: lab.cloud.calls.length, saves: lab.saves, writes: lab.cluster.writes };
    await lab.pass(10 * MINUTE);
    expect(lab.cloud.calls.slice(before.calls).map(({ operation }) => operation)).toEqual(Array(20).fill("list"));
    expect([lab.saves, lab.cluster.writes]).toEqual([before.saves, before.writes]);
    expect(lab.view()).toBe(before.view);
  });

  test("do not start once the lead is lost, not even those that were queued", async () => {
    const lab = await startLab({ driver: { requestsPerSecond: 1 } });
    await lab.increase(5);
    await lab.pass(1500);
    lab.leads = false;
    const calls = lab.cloud.calls.length;
    await lab.pass(5 * MINUTE);
    expect([lab.cloud.calls.length, lab.cloud.live().length]).toEqual([calls, 1]);
    await expect(lab.increase(1)).rejects.toMatchObject(refusal("unavailable", /no longer in charge/));
  });

  test("are only listings while the group is paused, and what was pending carries on afterwards", async () => {
    const lab = await startLab();
    await lab.increase(1);
    lab.configure([{ paused: true }]);
    await lab.pass(20 * MINUTE);
    expect(new Set(lab.cloud.calls.map(({ operation }) => operation))).toEqual(new Set(["list"]));
    expect(lab.phases).toEqual(["requested"]);
    await expect(lab.increase(1)).rejects.toMatchObject(refusal("precondition", /is paused/));
    await expect(lab.delete(fake(lab.members[0]))).rejects.toMatchObject(refusal("precondition", /is paused/));
    lab.configure([{ provisionTimeoutMs: 60 * MINUTE }]);
    await lab.pass(MINUTE);
    expect(lab.phases).toEqual(["running"]);
  });
});

describe("a group with a minSize", () => {
  test("is raised to it, counting unmatched machines", async () => {
    const lab = new Lab({ linked: true, groups: [{ minSize: 3 }] });
    lab.cloud.add("old-one");
    await lab.start();
    await lab.pass(MINUTE);
    expect([lab.view().targetSize, lab.cloud.live().length]).toEqual([2, 3]);
  });

  test("backs off while its members keep failing", async () => {
    const lab = new Lab({ groups: [{ minSize: 1 }] });
    lab.cloud.quota = 0;
    await lab.start();
    for (let second = 0; second < 300; second++) {
      await lab.delete(...lab.members.filter(({ failure }) => failure).map(fake));
      await lab.pass(SECOND);
    }
    expect(lab.cloud.callsOf("create")).toHaveLength(6);
  });
});

test("members made under an older revision are outdated", async () => {
  const lab = await startLab();
  await lab.grow(1);
  lab.configure([{ revision: "r2" }]);
  await lab.grow(1);
  expect(lab.members.map(({ outdated }) => outdated)).toEqual([true, false]);
});
