import { setImmediate } from "node:timers/promises";
import type {
  CallContext,
  Machine,
  MachinesBackend,
  MachineState,
  PoolBackend,
  ScalingGroupBackend,
} from "../../../src/drivers/contract.js";
import { DriverError } from "../../../src/drivers/driver-error.js";

// Correct backends in memory. A test breaks one by replacing a function.

export interface Server {
  name: string;
  id: string;
  state: MachineState;
  owner: string;
  group: string;
}

/** Makes `read` give what it would have given `lagMs` ago. Call `changing` before each change. */
function lagging<T>(lagMs: number, read: () => T) {
  const history: { until: number; value: T }[] = [];
  return {
    changing: () => void history.push({ until: Date.now() + lagMs, value: structuredClone(read()) }),
    view: () => history.find(({ until }) => until > Date.now())?.value ?? read(),
  };
}

export function memoryMachines(lagMs = 0) {
  const servers: Server[] = [];
  const { changing, view } = lagging(lagMs, () => servers);
  let lastId = 0;
  const isOwn = (server: Server, { owner, group }: CallContext) => server.owner === owner && server.group === group.id;
  const add = (name: string, { owner, group }: Pick<CallContext, "owner" | "group">) => {
    changing();
    const server: Server = { name, id: String(++lastId), state: "running", owner, group: group.id };
    servers.push(server);
    return { id: server.id };
  };
  const remove = (doomed: (server: Server) => boolean) => {
    changing();
    servers.splice(0, servers.length, ...servers.filter((server) => !doomed(server)));
  };
  const backend: MachinesBackend = {
    list: async (context) => view().filter((server) => isOwn(server, context)),
    async create({ name }, context) {
      await setImmediate();
      const existing = servers.find((server) => server.name === name);
      if (existing && !isOwn(existing, context)) throw new DriverError("conflict", `${name} is taken`);
      return existing ? { id: existing.id } : add(name, context);
    },
    delete: async ({ name }, context) => remove((server) => server.name === name && isOwn(server, context)),
  };
  return { backend, servers, add, remove };
}

export function memoryPool(lagMs = 0) {
  const power: Record<string, MachineState> = { busy: "running", idle: "stopped", spare: "stopped" };
  const { changing, view } = lagging(lagMs, () => power);
  const set = (name: string, state: MachineState) => {
    changing();
    power[name] = state;
  };
  const backend: PoolBackend = {
    list: async () => Object.entries(view()).map(([name, state]) => ({ name, state })),
    powerOn: async ({ name }) => set(name, "running"),
    powerOff: async ({ name }) => set(name, "stopped"),
  };
  return { backend, power };
}

export function memoryScalingGroup(lagMs = 0) {
  const groups: Record<string, { desiredSize: number; machines: Machine[] }> = {};
  const { changing, view } = lagging(lagMs, () => groups);
  let made = 0;
  const groupOf = ({ group }: CallContext) => (groups[group.namePrefix] ??= { desiredSize: 0, machines: [] });
  /** Like a cloud, it then adds or picks machines until the size is met. */
  const change = (context: CallContext, desiredSize: number, without?: string) => {
    changing();
    const group = groupOf(context);
    group.desiredSize = Math.max(desiredSize, 0);
    group.machines = group.machines.filter(({ name }) => name !== without).slice(0, group.desiredSize);
    while (group.machines.length < group.desiredSize) group.machines.push({ name: `i-${++made}`, state: "running" });
  };
  const backend: ScalingGroupBackend = {
    list: async ({ group }) => view()[group.namePrefix] ?? { desiredSize: 0, machines: [] },
    async resize(size, context) {
      if (size < groupOf(context).machines.length) throw new DriverError("rejected", "that would terminate a machine");
      change(context, size);
    },
    async delete({ name }, context) {
      const { desiredSize, machines } = groupOf(context);
      if (machines.some((machine) => machine.name === name)) change(context, desiredSize - 1, name);
    },
  };
  return { backend, groups, groupOf, change };
}
