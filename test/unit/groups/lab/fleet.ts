import type { NodeRecord } from "../../../../src/cluster/types.js";
import type { GroupConfig, RepairConfig, ReplaceConfig } from "../../../../src/config/types.js";
import type { DriverKind } from "../../../../src/drivers/contract.js";
import { REVISION_ANNOTATION, TO_BE_DELETED_TAINT } from "../../../../src/support/node-marks.js";
import { groupConfig } from "../../../support/group-config.js";
import { Lab, MINUTE, SECOND } from "./lab.js";
import type { TrueMachine } from "./test-cloud.js";

export const KINDS = ["machines", "pool", "scaling-group"] as const;

export const replacing = (overrides: Partial<ReplaceConfig> = {}): ReplaceConfig => ({
  ...groupConfig().replace,
  outdated: true,
  soakMs: 10 * SECOND,
  ...overrides,
});

export const repairing = (overrides: Partial<RepairConfig> = {}): RepairConfig => ({
  afterMs: MINUTE,
  conditions: [],
  restart: true,
  maxUnhealthy: { percent: 40 },
  ...overrides,
});

export const image = (name: string) => ({ machine: { image: name }, revision: name });

/** The taints, cordon and annotations on the Node, but for those that are meant to stay. */
export function marksOn({ name, taints, annotations, unschedulable, scaleDownDisabled }: NodeRecord) {
  return [
    ...taints.map(({ key }) => key).filter((key) => key !== TO_BE_DELETED_TAINT),
    ...Object.entries(annotations)
      .filter(([key, value]) => key !== REVISION_ANNOTATION && value !== "keep-cordon")
      .map(([key]) => key),
    ...(unschedulable ? ["cordon"] : []),
    ...(scaleDownDisabled ? ["scale-down-disabled"] : []),
  ].map((mark) => `${name} ${mark}`);
}

/** A lab whose machines have kubelets, and whose pods have controllers. An image's name says how it behaves. */
export class Fleet extends Lab {
  /** Machines whose kubelet does not report, with the boot in which it stopped. */
  readonly hung = new Map<string, number>();
  mostMachines = 0;

  constructor(kind: DriverKind, size: number, group: Partial<GroupConfig> = {}, hosts = size + 3) {
    super({
      kind,
      linked: true,
      groups: [{ minSize: size, maxSize: size, provisionTimeoutMs: 2 * MINUTE, ...image("v1"), ...group }],
    });
    if (kind === "pool") this.cloud.addHosts(...Array.from({ length: hosts }, (_, index) => `host-${index}`));
    this.cluster.pods.fateOn = ({ name }) => {
      const { image } = this.cloud.machines.find((machine) => machine.name === name) ?? {};
      return image === "crashes" || image === "stays-unready" ? image : undefined;
    };
  }

  /** Changes the group's configuration, for this process and later ones. */
  set(changes: Partial<GroupConfig>) {
    this.options.groups = [{ ...this.options.groups![0], ...changes }];
    this.configure(this.options.groups);
  }

  get nodeNames() {
    return this.members.map(({ nodeName }) => nodeName!);
  }

  get images() {
    return this.cloud.live().map((name) => this.cloud.get(name).image);
  }

  get marks() {
    return [...this.cluster.nodes.values()].flatMap(marksOn);
  }

  hang(name: string, boots = this.cloud.get(name).boots) {
    this.hung.set(name, boots);
  }

  async run(durationMs: number) {
    await this.until(() => false, durationMs, false);
  }

  async until(holds: () => unknown, limitMs = 20 * MINUTE, mustHold = true) {
    for (let left = limitMs; left > 0; left -= SECOND) {
      if (holds()) return;
      await this.pass(SECOND);
      const machines = new Map(this.cloud.machines.map((machine) => [machine.name, machine]));
      for (const name of new Set([...machines.keys(), ...this.cluster.nodes.keys()]))
        this.#report(name, machines.get(name));
      this.cluster.pods.run();
      this.mostMachines = Math.max(this.mostMachines, this.cloud.live().length);
    }
    if (mustHold)
      throw new Error(
        `it never held: ${JSON.stringify([this.view().rollout, this.view().stalled, this.members.map(({ phase, retiring }) => [phase, retiring])])}`,
      );
  }

  #report(name: string, machine: TrueMachine | undefined) {
    const { cluster, cloud } = this;
    const node = cluster.nodes.get(name);
    const isUp =
      machine &&
      cloud.stateOf(machine) === "running" &&
      machine.image !== "never-joins" &&
      machine.boots > (this.hung.get(name) ?? 0);
    const bootId = `${machine?.id}/${machine?.boots}`;
    if (isUp && !node) cluster.register(name, { providerId: `test://${machine.id}`, bootId, reportStamp: bootId });
    else if (isUp && (node!.ready !== "True" || node!.bootId !== bootId))
      cluster.change(name, { ready: "True", bootId, reportStamp: bootId, conditions: {} });
    else if (!isUp && node?.ready === "True") cluster.change(name, { ready: "Unknown" });
  }
}

/** A group at its minimum and maximum, with one pod of `web` on each Node under a budget of one. */
export async function startFleet(...args: ConstructorParameters<typeof Fleet>) {
  const fleet = await new Fleet(...args).start();
  await fleet.until(() => fleet.members.filter(({ nodeReady }) => nodeReady).length === args[1]);
  await fleet.run(2 * SECOND);
  for (const name of fleet.nodeNames) fleet.cluster.pods.place(name, "web", { maxUnavailable: 1 });
  await fleet.run(3 * SECOND);
  return fleet;
}
