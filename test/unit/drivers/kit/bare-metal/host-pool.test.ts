import { describe, expect, it } from "@jest/globals";
import { HostPool } from "../../../../../src/drivers/kit/bare-metal/host-pool.js";
import {
  HostBusy,
  LoginRefused,
  type PowerCommand,
  type PowerState,
  type PowerSwitch,
} from "../../../../../src/drivers/kit/bare-metal/power-switch.js";
import { DriverError } from "../../../../../src/drivers/driver-error.js";
import { sleep } from "../../../../../src/support/clock.js";
import { poolContext } from "../../../../support/bare-metal.js";
import { FakeClock } from "../../../../support/fake-clock.js";
import { recordingLog } from "../../../../support/log.js";

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const OPTIONS = { hostTimeout: 15 * SECOND, powerLag: 30 * SECOND, shutdownTimeout: 2 * MINUTE, parallelReads: 2 };

/** Every command takes effect ten seconds late. */
class LaggingHost implements PowerSwitch {
  state: PowerState = "stopped";
  systemUuid?: string;
  ignores: PowerCommand[] = [];
  readMs = 0;
  readError?: Error;
  onSend?: (command: PowerCommand) => void;
  reads = 0;
  paceMs = 0;
  busyUntil = 0;
  readonly calledAt: number[] = [];
  readonly sent: PowerCommand[] = [];

  constructor(private readonly clock: FakeClock) {}

  async read(signal: AbortSignal) {
    this.reads += 1;
    this.calledAt.push(this.clock.now());
    if (this.readMs > 0) await sleep(this.clock, this.readMs, signal);
    if (this.readError) throw this.readError;
    return { state: this.state, systemUuid: this.systemUuid };
  }

  async send(command: PowerCommand) {
    this.calledAt.push(this.clock.now());
    if (this.clock.now() < this.busyUntil && command !== "force-off") throw new HostBusy("not now");
    this.sent.push(command);
    const goal = command === "power-on" ? "running" : "stopped";
    if (!this.ignores.includes(command)) this.clock.after(10 * SECOND, () => (this.state = goal));
    this.onSend?.(command);
  }
}

function setUp(...names: string[]) {
  const clock = new FakeClock();
  const { log, lines } = recordingLog();
  const switches = names.map(() => new LaggingHost(clock));
  const hosts: { name: string; disabled?: boolean; password?: string }[] = names.map((name) => ({ name }));
  const pool = new HostPool(({ name }) => switches[names.indexOf(name)], OPTIONS, log, clock);
  const list = () => pool.list(poolContext({ hosts }));
  const begin = (operation: "powerOn" | "powerOff", name = "a") => {
    const abort = new AbortController();
    const call = { outcome: "pending" as unknown, abort: () => abort.abort(new Error("aborted")) };
    pool[operation]({ name }, poolContext({ hosts }, abort.signal)).then(
      () => (call.outcome = "done"),
      (error) => (call.outcome = error),
    );
    return call;
  };
  const run = async (operation: "powerOn" | "powerOff", name = "a") => {
    const call = begin(operation, name);
    await clock.advance(5 * MINUTE);
    return call.outcome;
  };
  const states = async () => (await list()).map(({ state }) => state);
  return { clock, lines, hosts, switches, host: switches[0], list, states, begin, run };
}

const fail = (error: Error) => () => {
  throw error;
};

describe("listing a pool", () => {
  it("gives an unreadable host as unknown, and logs that once", async () => {
    const { host, list, lines } = setUp("a", "b");
    host.readError = new Error("no route");
    await list();
    expect(await list()).toEqual([
      { name: "a", state: "unknown", error: { code: "unreadable", message: "no route" } },
      { name: "b", state: "stopped" },
    ]);
    host.readError = undefined;
    expect((await list())[0]).toEqual({ name: "a", state: "stopped" });
    expect(lines.map(({ level }) => level)).toEqual(["warn", "info"]);
  });

  it("waits for hosts that hang only the first time, however many they are", async () => {
    const { switches, states, clock } = setUp("a", "b", "c", "d", "e");
    for (const host of switches.slice(0, 4)) host.readMs = 60 * MINUTE;
    for (const patienceMs of [2 * OPTIONS.hostTimeout, SECOND, SECOND]) {
      let listed;
      void states().then((result) => (listed = result));
      await clock.advance(patienceMs);
      expect(listed).toEqual(["unknown", "unknown", "unknown", "unknown", "stopped"]);
    }
  });

  it("reads a slow host again once it has recovered", async () => {
    const { host, states, clock } = setUp("a", "b");
    host.readError = new Error("no route");
    await states();
    Object.assign(host, { readError: undefined, readMs: 5 * SECOND });
    const listed = async () => (await Promise.all([states(), clock.advance(10 * SECOND)]))[0][0];
    expect([await listed(), await listed()]).toEqual(["unknown", "stopped"]);
  });

  it("reads no more hosts at once than parallelReads", async () => {
    const { switches, list, clock } = setUp("a", "b", "c");
    for (const host of switches) host.readMs = SECOND;
    const listing = list();
    await clock.advance(SECOND / 2);
    expect(switches.map(({ reads }) => reads)).toEqual([1, 1, 0]);
    await clock.advance(2 * SECOND);
    expect(await listing).toHaveLength(3);
  });

  it("throws one message when no enabled host can be read", async () => {
    const { switches, hosts, list, lines } = setUp("a", "b", "c");
    hosts[2].disabled = true;
    for (const host of switches) host.readError = new Error("no route");
    await expect(list()).rejects.toThrow("no host can be read: a: no route (and 1 other host)");
    expect(lines).toEqual([]);
  });

  it("never contacts a disabled host, or one that it does not know", async () => {
    const { host, hosts, list, run } = setUp("a");
    hosts[0].disabled = true;
    expect(await list()).toEqual([{ name: "a", state: "unknown", disabled: true }]);
    const outcomes = [await run("powerOn"), await run("powerOff"), await run("powerOff", "stranger")];
    expect(outcomes).toMatchObject(Array(3).fill({ driverCode: "rejected" }));
    expect([host.reads, host.sent]).toEqual([0, []]);
  });

  it("tries a refused login ever less often, but at once with a new password", async () => {
    const { host, hosts, states, clock, begin } = setUp("a", "b");
    host.readError = new LoginRefused("wrong password");
    const triedAt = [];
    for (let minute = 0; minute < 40; minute++) {
      const before = host.reads;
      begin("powerOn");
      await states();
      await clock.advance(MINUTE);
      triedAt.push(...Array(host.reads - before).fill(minute));
    }
    expect(triedAt).toEqual([0, 5, 15, 35]);
    host.readError = undefined;
    hosts[0] = { name: "a", password: "mended" };
    expect(await states()).toEqual(["stopped", "stopped"]);
  });

  it("tries a login that has worked once more soon, and only then pauses for minutes", async () => {
    const { host, states, clock } = setUp("a", "b");
    await states();
    host.readError = new LoginRefused("wrong password");
    const start = clock.now();
    for (let step = 0; step < 100; step++) await states().then(() => clock.advance(5 * SECOND));
    expect(host.calledAt.slice(1).map((time) => (time - start) / SECOND)).toEqual([0, 10, 310]);
  });

  it("takes one stray refusal of a login for no reason to fail a power-on", async () => {
    const { host, states, clock, begin, run } = setUp("a");
    await states();
    host.readError = new LoginRefused("wrong password");
    const first = begin("powerOn");
    await clock.advance(10 * SECOND);
    expect(first.outcome).toMatchObject({ driverCode: "unavailable" });
    host.readError = undefined;
    expect(await run("powerOn")).toBe("done");
  });

  it("leaves out a UUID that two hosts share", async () => {
    const { switches, list } = setUp("a", "b", "c");
    switches.forEach((host, index) => (host.systemUuid = index < 2 ? "shared" : "own"));
    expect((await list()).map(({ systemUuid }) => systemUuid)).toEqual([undefined, undefined, "own"]);
  });
});

describe("powering on", () => {
  it("sends one command, and lists the host as starting while its state lags", async () => {
    const { host, begin, states, clock, run } = setUp("a");
    const calls = [begin("powerOn"), begin("powerOn")];
    await clock.advance(5 * SECOND);
    expect(await states()).toEqual(["starting"]);
    expect(await run("powerOn")).toBe("done");
    expect(calls.map(({ outcome }) => outcome)).toEqual(["done", "done"]);
    expect(host.sent).toEqual(["power-on"]);
  });

  it("fails with an unknown outcome if the host stays off, and sends again on a retry", async () => {
    const { host, run, states } = setUp("a");
    host.ignores = ["power-on"];
    const outcome = await run("powerOn");
    expect(outcome).toMatchObject({ message: "a: not on 30s after the power-on (powerLag)" });
    expect(outcome).not.toHaveProperty("driverCode");
    expect(await states()).toEqual(["stopped"]);
    host.ignores = [];
    expect(await run("powerOn")).toBe("done");
  });

  it("succeeds when the answer is lost but the host comes on", async () => {
    const { host, run } = setUp("a");
    host.onSend = fail(new Error("connection reset"));
    expect(await run("powerOn")).toBe("done");
  });

  it("is rejected only if the host refused and is still off", async () => {
    const { host, run } = setUp("a");
    host.ignores = ["power-on"];
    host.onSend = fail(new DriverError("rejected", "no"));
    expect(await run("powerOn")).toMatchObject({ driverCode: "rejected", message: "a: no" });
    host.onSend = () => ((host.state = "running"), fail(new DriverError("rejected", "on already"))());
    expect(await run("powerOn")).toBe("done");
  });

  it("is not rejected once a command has gone out", async () => {
    const { host, run } = setUp("a");
    host.onSend = () => (host.readError = new LoginRefused("wrong password"));
    for (const outcome of [await run("powerOn"), await run("powerOn")]) {
      expect(outcome).toMatchObject({ message: "a: wrong password" });
      expect(outcome).not.toHaveProperty("driverCode");
    }
  });

  it("sends nothing to a host that it cannot read", async () => {
    const { host, run } = setUp("a");
    host.readError = new Error("no route");
    expect(await run("powerOn")).toMatchObject({ driverCode: "unavailable" });
    expect(host.sent).toEqual([]);
  });

  it("waits for a shutdown that has not shown yet, and then powers on", async () => {
    const { host, begin, run, clock } = setUp("a");
    host.state = "running";
    const off = begin("powerOff");
    await clock.advance(SECOND);
    off.abort();
    expect(await run("powerOn")).toBe("done");
    expect([host.state, host.sent]).toEqual(["running", ["shut-down", "power-on"]]);
  });
});

describe("a delicate host", () => {
  it("is given its pace between the calls of a power change", async () => {
    const { host, run } = setUp("a");
    host.paceMs = 5 * SECOND;
    expect(await run("powerOn")).toBe("done");
    expect(host.calledAt.map((time) => (time - host.calledAt[0]) / SECOND)).toEqual([0, 5, 10, 15]);
  });

  it("that is busy until the end of shutdownTimeout still gets the whole of it to shut down", async () => {
    const { host, run, clock } = setUp("a");
    Object.assign(host, { state: "running", busyUntil: clock.now() + 115 * SECOND });
    expect([await run("powerOff"), host.sent]).toEqual(["done", ["shut-down"]]);
  });

  it("that stays busy is forced off, but not before shutdownTimeout", async () => {
    const { host, begin, clock } = setUp("a");
    Object.assign(host, { state: "running", busyUntil: Infinity });
    const call = begin("powerOff");
    await clock.advance(119 * SECOND);
    expect(host.sent).toEqual([]);
    await clock.advance(MINUTE);
    expect([call.outcome, host.sent]).toEqual(["done", ["force-off"]]);
  });

  it("that was busy is asked again, not forced, when an aborted power-off is retried late", async () => {
    const { host, begin, run, clock } = setUp("a");
    Object.assign(host, { state: "running", busyUntil: clock.now() + MINUTE });
    const call = begin("powerOff");
    await clock.advance(5 * SECOND);
    call.abort();
    await clock.advance(5 * MINUTE);
    expect([await run("powerOff"), host.sent]).toEqual(["done", ["shut-down"]]);
  });

  it("that was busy because it is on its way is sent nothing more", async () => {
    const { host, begin, clock } = setUp("a");
    host.busyUntil = clock.now() + SECOND;
    const call = begin("powerOn");
    clock.after(100, () => (host.state = "starting"));
    clock.after(20 * SECOND, () => (host.state = "running"));
    await clock.advance(MINUTE);
    expect([call.outcome, host.sent]).toEqual(["done", []]);
  });
});

describe("powering off", () => {
  const running = (...ignores: PowerCommand[]) => {
    const world = setUp("a");
    Object.assign(world.host, { state: "running", ignores });
    return world;
  };

  it("shuts down gracefully, and sends nothing to a host that is off", async () => {
    const { host, run } = running();
    expect([await run("powerOff"), await run("powerOff")]).toEqual(["done", "done"]);
    expect(host.sent).toEqual(["shut-down"]);
  });

  it("forces a host off after shutdownTimeout, and no sooner", async () => {
    const { host, begin, clock, states } = running("shut-down");
    const off = begin("powerOff");
    await clock.advance(OPTIONS.shutdownTimeout - 1);
    expect([host.sent, await states()]).toEqual([["shut-down"], ["stopping"]]);
    await clock.advance(MINUTE);
    expect([off.outcome, host.sent]).toEqual(["done", ["shut-down", "force-off"]]);
  });

  it.each([{ disabled: true }, { password: "new" }])(
    "forces nothing once the host has been given %j",
    async (change) => {
      const { host, hosts, begin, clock, list } = running("shut-down");
      const off = begin("powerOff");
      await clock.advance(SECOND);
      hosts[0] = { ...hosts[0], ...change };
      await list();
      await clock.advance(10 * MINUTE);
      expect([off.outcome, host.sent]).toEqual([new Error("the configuration of a has changed"), ["shut-down"]]);
    },
  );

  it("forces off a host that refuses the graceful shutdown", async () => {
    const { host, run } = running("shut-down");
    host.onSend = (command) => command === "shut-down" && fail(new DriverError("rejected", "not now"))();
    expect([await run("powerOff"), host.state]).toEqual(["done", "stopped"]);
  });

  it("keeps the deadline over retries that are each too short for it", async () => {
    const { host, begin, clock } = running("shut-down");
    for (let attempt = 0; attempt < 3; attempt++) {
      const off = begin("powerOff");
      await clock.advance(50 * SECOND);
      off.abort();
    }
    expect(host.sent).toEqual(["shut-down", "force-off"]);
  });

  it("sends nothing more once it is aborted", async () => {
    const { host, begin, clock } = running("shut-down");
    const off = begin("powerOff");
    await clock.advance(SECOND);
    off.abort();
    await clock.advance(60 * MINUTE);
    expect([off.outcome, host.sent]).toEqual([new Error("aborted"), ["shut-down"]]);
  });

  it("sends nothing more once a listing has seen the host off, though it is on again", async () => {
    const { host, begin, clock, states } = running("shut-down");
    const off = begin("powerOff");
    await clock.advance(MINUTE);
    host.state = "stopped";
    expect(await states()).toEqual(["stopped"]);
    host.state = "running";
    await clock.advance(60 * MINUTE);
    expect([off.outcome, host.sent]).toEqual(["done", ["shut-down"]]);
  });

  it("does not force a host that it cannot read", async () => {
    const { host, run } = running("shut-down");
    host.onSend = () => (host.readError = new Error("no route"));
    expect([await run("powerOff"), host.sent]).toEqual([new Error("a: no route"), ["shut-down"]]);
  });

  it("waits for a power-on that has not shown yet, and then powers off", async () => {
    const { host, begin, run, clock } = setUp("a");
    const on = begin("powerOn");
    await clock.advance(SECOND);
    on.abort();
    expect(await run("powerOff")).toBe("done");
    expect([host.state, host.sent]).toEqual(["stopped", ["power-on", "shut-down"]]);
  });
});
