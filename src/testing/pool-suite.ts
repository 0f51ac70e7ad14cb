import type { Machine, MachineRef, PoolBackend } from "../drivers/contract.js";
import type { Listing } from "../drivers/listing.js";
import {
  completeListingCheck,
  describeState,
  expectSoundIdentities,
  IDENTITY_PROMISE,
  namesOf,
} from "./expectations.js";
import { named, type Probe } from "./probe.js";
import { LISTING_PROMISE, TestRefused, type Check, type Suite } from "./suite.js";

type Power = "running" | "stopped";

const WAITING = "the host has yet to show the last switch, which must be undone";

export interface TestHost {
  readonly name: string | undefined;
  readonly mayBeOn: boolean;
}

/** Switches the one named host, and puts it back as it was. */
export function poolSuite(probe: Probe, backend: PoolBackend, testHost: TestHost): Suite {
  const interruption = probe.signal;
  let before: Listing = { machines: [] };
  let host: MachineRef = { name: "" };
  let found: Power = "stopped";
  let disturbed = false;
  /** How far the last call got, if it was to take the host out of the state that it was found in. */
  let underWay: "sent" | "accepted" | undefined;
  const followers = new Map<string, string>();

  const send = (power: Power): Promise<void> => {
    disturbed = true;
    const operation = power === "running" ? "powerOn" : "powerOff";
    return probe.call(`${operation} of ${host.name}`, async (context) => {
      underWay = power === found ? undefined : "sent";
      await backend[operation](host, context);
      underWay &&= "accepted";
    });
  };
  const switchTo = async (power: Power): Promise<void> => {
    await send(power);
    await probe.outwaitLag();
    const listing = await probe.until((current) => {
      const [machine] = named(current, host.name);
      if (!machine) return probe.soon(`${host.name} is no longer listed`);
      if (machine.state === "failed" && power === "running") {
        throw new Error(describeState(machine), { cause: machine.error });
      }
      return machine.state === power ? undefined : probe.inTime(describeState(machine));
    });
    for (const other of switchedSince(before, listing)) {
      if (other.name !== host.name) followers.set(other.name, describeState(other));
    }
  };
  const repeat = async (power: Power): Promise<void> => {
    await send(power);
    const expectUnmoved = async (): Promise<void> => {
      const [machine] = named(await probe.list(), host.name);
      if (machine && machine.state !== power && machine.state !== "unknown") {
        throw new Error(`after the second call, ${describeState(machine)}`);
      }
    };
    await expectUnmoved();
    await probe.outwaitLag();
    await expectUnmoved();
  };
  const onlyNamedCheck = (operation: string, id: string): Check => ({
    id,
    promise: `${operation} switches no host but the named one`,
    remedy: "Find the host by its whole name. If something else was switching hosts meanwhile, run the test again.",
    run: () =>
      followers.size === 0 ? Promise.resolve() : Promise.reject(new Error(`now ${[...followers.values()].join(", ")}`)),
  });

  const on: Check[] = [
    {
      id: "power-on",
      promise: "a host that is powered on comes to be running",
      remedy: "Read the power state from the host in list, and map `on` to `running`.",
      run: () => switchTo("running"),
    },
    onlyNamedCheck("powerOn", "power-on-only-named"),
    {
      id: "repeated-power-on",
      promise: "powerOn of a host that is on succeeds, and does not restart it",
      remedy: "Ask for the state `on`, never for a toggle or a reset, and take `already on` as a success.",
      run: () => repeat("running"),
    },
  ];
  const off: Check[] = [
    {
      id: "power-off",
      promise: "a host that is powered off stays listed, and comes to be stopped",
      remedy: "List every host, whatever its power. If a host ignores a graceful shutdown, force it off in the end.",
      run: () => switchTo("stopped"),
    },
    onlyNamedCheck("powerOff", "power-off-only-named"),
    {
      id: "repeated-power-off",
      promise: "powerOff of a host that is off succeeds, and leaves it off",
      remedy: "Ask for the state `off`, never for a press of the button, and take `already off` as a success.",
      run: () => repeat("stopped"),
    },
  ];
  const checks: Check[] = [
    {
      ...LISTING_PROMISE,
      async run() {
        before = await probe.list();
        const { name, id, state } = pickHost(before, testHost);
        host = id === undefined ? { name } : { name, id };
        found = state === "stopped" ? "stopped" : "running";
        const twice = before.machines.find((machine) => named(before, machine.name).length > 1);
        if (twice) throw new Error(`${twice.name} is listed more than once`);
        // So that the checks start from a host that is off.
        if (found === "running") checks.splice(1, on.length + off.length, ...off, ...on);
      },
    },
    ...on,
    ...off,
    { ...IDENTITY_PROMISE, run: async () => expectSoundIdentities((await probe.list()).machines, before.machines) },
    completeListingCheck(probe, () => before.machines.map(({ name }) => name)),
    {
      id: "abort",
      promise: "an aborted call ends",
      remedy: "Pass `signal` to every request, program and wait.",
      async run() {
        // It asks for the state that the host is in, so it changes nothing if it gets through.
        const operation = found === "running" ? "powerOn" : "powerOff";
        await probe.callAborted(operation, (context) => backend[operation](host, context), 1);
      },
    },
  ];

  return {
    checks,
    async cleanUp() {
      if (!disturbed) return;
      await probe.outwaitLag();
      // A host can look untouched for a while after a call, and would then switch behind the test's back.
      const switching = interruption.aborted && underWay;
      const wait = switching === "accepted" ? probe.inTime(WAITING) : probe.soon(WAITING);
      const listing = await probe
        .until((current) => (switching && named(current, host.name)[0]?.state === found ? wait : undefined))
        .catch(() => undefined);
      if (!listing || named(listing, host.name)[0]?.state !== found) await switchTo(found);
      disturbed = probe.busy;
    },
    notChecked: () => ["any host but the named one", "a host that hangs, or whose controller cannot be reached"],
    leftovers: () => [
      ...(disturbed ? [`${host.name} (it was ${found} before the test)`] : []),
      ...[...followers.keys()].map((name) => `${name} (its power changed during the test)`),
    ],
  };
}

function pickHost(listing: Listing, { name, mayBeOn }: TestHost): Machine {
  const hosts = namesOf(listing.machines) || "no hosts";
  if (name === undefined) {
    throw new TestRefused(
      `name a host that the test may switch on and off (--host, or \`host\`). The pool has ${hosts}`,
    );
  }
  const [host] = named(listing, name);
  if (!host) throw new TestRefused(`the pool does not list ${name}, as it must even if that is off. It has ${hosts}`);
  if (host.disabled) throw new TestRefused(`${name} is disabled, so it is left alone`);
  if (host.state === "stopped" || (host.state === "running" && mayBeOn)) return host;
  if (host.state !== "running") throw new TestRefused(`${describeState(host)}, so it could not be put back as found`);
  throw new TestRefused(
    `${name} is on, and may be running workloads. Name a host that is off, or allow the test to switch this one off ` +
      "(--host-may-be-on, or `hostMayBeOn`)",
  );
}

function switchedSince(before: Listing, now: Listing): Machine[] {
  return now.machines.filter(({ name, state }) => {
    const earlier = named(before, name)[0]?.state;
    if (earlier === "stopped") return state === "starting" || state === "running";
    return earlier === "running" && (state === "stopping" || state === "stopped");
  });
}
