import { addressPoolOf } from "../../../../src/config/addresses/address-pool.js";
import { addressesSchema } from "../../../../src/config/addresses/addresses-schema.js";
import type { GroupConfig } from "../../../../src/config/types.js";
import type { DriverConfig } from "../../../../src/drivers/runtime/driver-config.js";
import type { DriverKind } from "../../../../src/drivers/contract.js";
import { GuardedDriver } from "../../../../src/drivers/runtime/guarded-driver.js";
import { Engine } from "../../../../src/groups/engine.js";
import type { GroupEvent, MemberView, NodeToDelete } from "../../../../src/groups/types.js";
import { StateTooLargeError, type StateStore } from "../../../../src/state/store.js";
import { Redactor } from "../../../../src/support/redactor.js";
import { FakeClock } from "../../../support/fake-clock.js";
import { groupConfig } from "../../../support/group-config.js";
import { recordingLog } from "../../../support/log.js";
import { TestCloud } from "./test-cloud.js";
import { TestCluster } from "./test-cluster.js";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const never = () => new Promise<never>(() => {});

export interface LabOptions {
  kind?: DriverKind;
  /** Whether the engine is given the cluster. */
  linked?: boolean;
  /** Default: true, if it is linked. */
  watchesPods?: boolean;
  groups?: Partial<GroupConfig>[];
  driver?: Partial<DriverConfig>;
}

/** The real engine between a cloud, a cluster and a store that are all in memory, on a clock that the test moves. */
export class Lab {
  readonly clock = new FakeClock();
  readonly cloud = new TestCloud(this.clock);
  readonly cluster = new TestCluster(this.clock);
  readonly stored = new Map<string, string>();
  readonly redactor = new Redactor();
  readonly logged = recordingLog(this.redactor);
  readonly events: GroupEvent[] = [];
  engine!: Engine;
  saves = 0;
  savedBytes = 0;
  leads = true;
  /** The most that the store takes for a group. */
  largestRecord = Infinity;
  /** Runs in place of a save. `apply` makes it take effect. */
  interceptSave: (apply: () => void) => unknown = (apply) => apply();
  /** The same for a call to the cluster. */
  interceptCluster: (apply: () => unknown) => unknown = (apply) => apply();
  #driver!: GuardedDriver;
  #life = { isOver: true };

  constructor(readonly options: LabOptions = {}) {}

  get isRunning() {
    return !this.#life.isOver;
  }

  /** Starts a process, after killing the one before, and gives it a moment to load. */
  async start() {
    this.kill();
    const life = (this.#life = { isOver: false });
    // A dead process makes no call, and hears no answer.
    const guard = async (call: () => unknown) => {
      if (life.isOver) return never();
      const result = Promise.resolve().then(call);
      await result.catch(() => undefined);
      return life.isOver ? never() : result;
    };
    const store = {
      load: (id) => guard(() => (this.stored.has(id) ? JSON.parse(this.stored.get(id)!) : undefined)),
      save: (id, record) =>
        guard(() => {
          const text = JSON.stringify(record);
          if (text.length > this.largestRecord) throw new StateTooLargeError("the state is too large");
          return this.interceptSave(
            () => void (this.saves++, (this.savedBytes += text.length), this.stored.set(id, text)),
          );
        }),
      fullness: (id) => (this.stored.get(id)?.length ?? 0) / this.largestRecord,
    } as StateStore;
    const { redactor } = this;
    // A process's monotonic clock begins at the wall time, right or wrong.
    const skewMs = this.clock.wallStepMs;
    const clock = {
      now: () => this.clock.now() + skewMs,
      wallTime: () => this.clock.wallTime(),
      after: this.clock.after.bind(this.clock),
    };
    this.cluster.pods.skewMs = skewMs;
    const { log } = this.logged;
    const limits = { pollIntervalMs: 30 * SECOND, timeoutMs: 5 * MINUTE, concurrency: 10, listLagMs: 0 };
    const definition = this.cloud.driver(this.options.kind ?? "machines", guard);
    const identity = { name: "lab", use: "module", digest: "1" };
    const config = { name: "lab", identity, use: "test", definition, options: {}, fingerprint: "", ...limits };
    this.#driver = new GuardedDriver({
      config: { ...config, ...this.options.driver },
      owner: "test",
      prepare: async () => ({ log, directory: "unused" }),
      clock,
      redactor,
    });
    const cluster = this.options.linked
      ? this.cluster.link(this.options.watchesPods, (call) => guard(() => this.interceptCluster(call)))
      : undefined;
    const mayAct = () => this.leads && !life.isOver;
    this.engine = new Engine({ owner: "test", store, cluster, clock, log, redactor, mayAct });
    this.engine.onEvent((event) => this.events.push(event));
    this.configure(this.options.groups ?? [{}]);
    await this.clock.advance(100);
    return this;
  }

  kill() {
    this.#life.isOver = true;
    void this.engine?.stop();
  }

  /** Stops the process as SIGTERM does. */
  async stop() {
    let isStopped = false;
    void this.engine.stop().then(() => (isStopped = true));
    while (!isStopped && this.isRunning) await this.pass(100);
    this.#life.isOver = true;
  }

  configure(groups: Partial<GroupConfig>[]) {
    const defaults = { deleteNodes: this.options.kind !== "pool" };
    const configs = groups.map((group) => groupConfig({ ...defaults, ...group }));
    this.engine.configure(configs.map((config) => ({ config, driver: this.#driver })));
  }

  pass(durationMs: number) {
    return this.clock.advance(durationMs);
  }

  view(groupId = "workers") {
    return this.engine.view(groupId)!;
  }

  get members() {
    return this.view().members;
  }

  get phases() {
    return this.members.map(({ phase }) => phase);
  }

  increase(delta: number, groupId = "workers") {
    return this.engine.increaseSize(groupId, delta, {});
  }

  decrease(delta: number) {
    return this.engine.decreaseTargetSize("workers", delta, {});
  }

  delete(...nodes: NodeToDelete[]) {
    return this.engine.deleteNodes("workers", nodes, {});
  }

  groupOf(providerId: string, name = "") {
    return this.engine.groupOfNode({ providerId, name })?.config.id;
  }

  /** Adds members and waits for their machines to run. */
  async grow(delta: number, groupId = "workers") {
    await this.increase(delta, groupId);
    await this.pass(this.cloud.bootMs + 10 * SECOND);
    return this.view(groupId).members.slice(-delta);
  }

  /** The same, and their Nodes join. */
  async growAndJoin(delta: number) {
    for (const { machineName, instanceId } of await this.grow(delta)) {
      this.cluster.register(machineName!, { providerId: instanceId });
    }
    await this.pass(SECOND);
    return this.members.slice(-delta);
  }
}

export const addressPool = (range: string, prefixLength = 24) =>
  addressPoolOf(addressesSchema.parse({ ranges: [range], prefixLength }));

export const startLab = (options?: LabOptions) => new Lab(options).start();

/** The member's Node as the autoscaler names it after a drain. */
export function drained({ instanceId, nodeName, machineName, name }: MemberView): NodeToDelete {
  return { providerId: instanceId, name: nodeName ?? machineName ?? name, fake: false };
}

/** The node that the autoscaler makes up for an instance that it thinks has none. */
export function fake({ instanceId }: Pick<MemberView, "instanceId">): NodeToDelete {
  return { providerId: instanceId, name: instanceId, fake: true };
}

export function refusal(code: string, message: RegExp) {
  return { name: "Refusal", code, message: { asymmetricMatch: (text: string) => message.test(text) } };
}
