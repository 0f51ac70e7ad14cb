import { afterEach, describe, expect, test } from "@jest/globals";
import { haveAutoscaler, startAutoscaler } from "./autoscaler.js";
import { inTime, nameOf } from "./cluster-objects.js";
import { haveControlPlane } from "./control-plane.js";
import { startKubellows, writeConfig, type Kubellows } from "./kubellows-process.js";
import { scratchDirectory } from "./scratch.js";
import { useSimulatedCluster } from "./simulated-cluster.js";
import { startStandInKubelets, type BackendMachine } from "./stand-in-kubelets.js";

/** A running backend, as the scenarios that every driver of kind `machines` goes through need it. */
export interface ScenarioBackend {
  /** An entry of `drivers`, with `use` and `options`. */
  driver: object;
  machine: object;
  /** Every machine in the backend, seen without the driver. Those of other owners are ignored. */
  machines(): Promise<BackendMachine[]>;
}

/** Keeps a create from ending, once the backend has taken it. */
export interface HeldCreate {
  isUnderWay(): boolean | Promise<boolean>;
  release(): unknown;
}

/** A machine of this size holds one of the scenarios' pods. */
export const SCENARIO_CAPACITY = { cpu: "1", memory: "256Mi" };

const LIMIT_MS = 600_000;
const POD = { containers: [{ name: "app", image: "example.com/app", resources: { requests: { cpu: "600m" } } }] };

function settingsOf({ driver, machine }: ScenarioBackend, clusterName: string, group: object = {}) {
  return {
    clusterName,
    drivers: { backend: { pollInterval: "1s", ...driver } },
    groups: [
      { id: "workers", driver: "backend", maxSize: 4, machine, template: { capacity: SCENARIO_CAPACITY }, ...group },
    ],
  };
}

const machinesOf = async (backend: ScenarioBackend, owner: string) =>
  (await backend.machines()).filter(({ name }) => name.startsWith(`${owner}-`));
const namesOf = (things: readonly { name: string }[]) => things.map(({ name }) => name).sort();
const membersOf = async (kubellows: Kubellows) => (await kubellows.status()).groups[0].members;

/**
 * Adds the tests that put a driver behind a real control plane, with stand-in Nodes. The replacement leaves its two
 * machines in the backend.
 */
export function describeScalingScenarios(backendOf: () => ScenarioBackend) {
  (haveControlPlane() ? describe : describe.skip)("with a control plane", () => {
    let stopKubelets = async () => {};
    afterEach(() => stopKubelets());
    const cluster = useSimulatedCluster();

    function prepare(owner: string) {
      const backend = backendOf();
      const machines = () => machinesOf(backend, owner);
      const directory = scratchDirectory();
      const kubernetes = { kubeconfig: cluster.plane.kubeconfig };
      stopKubelets = startStandInKubelets(cluster.plane.client, machines, SCENARIO_CAPACITY);
      const serve = (group?: object) =>
        cluster.serve(writeConfig({ ...settingsOf(backend, owner, group), kubernetes }, directory));
      return { machines, serve };
    }

    (haveAutoscaler() ? test : test.skip)(
      "the real autoscaler scales a group from 0 to 2 and back",
      async () => {
        const { machines, serve } = prepare("scaled");
        const kubellows = await serve();
        // The port opens before a slow first listing ends, and the autoscaler would log the refusals until then.
        await inTime(() => kubellows.client.refresh());
        const autoscaler = await startAutoscaler({ kubeconfig: cluster.plane.kubeconfig, address: kubellows.address });
        await cluster.objects.runPods("app", 2, POD);
        await cluster.objects.readyPods(2);
        const nodes = await cluster.objects.readyNodes("workers", 2);
        expect(namesOf(await machines())).toEqual(nodes.map(nameOf).sort());

        await cluster.objects.scalePods("app", 0);
        await inTime(async () => expect(await machines()).toEqual([]));
        await inTime(async () => expect(await cluster.objects.nodes()).toEqual([]));
        await inTime(async () => expect(await membersOf(kubellows)).toEqual([]));
        expect(autoscaler.scaleUps().at(-1)).toBe("workers=2");
        expect(autoscaler.complaints()).toEqual([]);
      },
      LIMIT_MS,
    );

    test(
      "a new revision replaces both machines, one at a time, and their pods move over",
      async () => {
        const { machines, serve } = prepare("rolled");
        const group = { minSize: 2, replace: { outdated: true, soak: "1s" } };
        const before = await serve({ ...group, revision: "1" });
        await cluster.objects.runPods("app", 2, POD);
        await cluster.objects.readyPods(2);
        const old = (await cluster.objects.readyNodes("workers", 2)).map(nameOf);
        await before.stop();

        const kubellows = await serve({ ...group, revision: "2" });
        const counts = new Set<number>();
        const namesOnceGone = (leftOfOld: number) =>
          inTime(async () => {
            const names = namesOf(await machines());
            counts.add(names.length);
            expect(names.filter((name) => old.includes(name)).length).toBeLessThanOrEqual(leftOfOld);
            return names;
          });
        await namesOnceGone(1);
        const fresh = await namesOnceGone(0);
        expect(fresh).toHaveLength(2);
        expect([...counts].filter((count) => count < 2 || count > 3)).toEqual([]);
        await inTime(async () => expect((await cluster.objects.nodes()).map(nameOf).sort()).toEqual(fresh));
        await inTime(async () => expect(namesOf(await membersOf(kubellows))).toEqual(fresh));
        expect((await cluster.objects.readyPods(2)).map(({ spec }) => spec?.nodeName).sort()).toEqual(fresh);
      },
      LIMIT_MS,
    );
  });
}

/** Adds a test that kills kubellows while the backend works on its create, and starts it again. */
export function testCrashInMidCreate(
  backendOf: () => ScenarioBackend,
  holdCreate: () => HeldCreate | Promise<HeldCreate>,
) {
  test(
    "a kubellows that is killed in mid-create gets its one machine after a restart, and can delete it",
    async () => {
      const backend = backendOf();
      const machines = () => machinesOf(backend, "killed");
      const first = await startKubellows(settingsOf(backend, "killed"));
      const held = await holdCreate();
      await inTime(() => first.client.increaseSize("workers", 1));
      await inTime(async () => expect(await held.isUnderWay()).toBe(true));
      const [name] = await inTime(async () => {
        const members = await membersOf(first);
        expect(members).toMatchObject([{ phase: expect.stringMatching(/requested|starting/) }]);
        return namesOf(members);
      });
      await first.stop("SIGKILL");

      const second = await startKubellows(first.configFile);
      await held.release();
      await inTime(async () => expect(await membersOf(second)).toMatchObject([{ name, machineState: "running" }]));
      expect(await machines()).toMatchObject([{ name, isRunning: true }]);

      await second.client.deleteNodes("workers", [{ providerID: (await membersOf(second))[0].instanceId }]);
      await inTime(async () => expect(await membersOf(second)).toEqual([]));
      await inTime(async () => expect(await machines()).toEqual([]));
      await second.stop();
    },
    LIMIT_MS,
  );
}
