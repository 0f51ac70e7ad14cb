import { defineDriver, DriverError, type CallContext, type MachineState } from "kubellows";
import { z } from "zod";
import { FolderCloud, type Server } from "./folder-cloud.js";

const STATES: Record<string, MachineState> = { booting: "starting", active: "running" };

function isOurs({ tags }: Server, { owner, group }: CallContext): boolean {
  return tags.owner === owner && tags.group === group.id;
}

export default defineDriver({
  kind: "machines",
  // The driver's `options` and each group's `machine` in kubellows.yaml.
  optionsSchema: z.strictObject({ folder: z.string() }),
  machineSchema: z.strictObject({ size: z.enum(["small", "large"]) }),

  open(options) {
    const cloud = new FolderCloud(options.folder);
    return {
      // All of this owner's machines in this group. Let errors escape: a short list means that machines vanished.
      async list(context) {
        const servers = await cloud.servers(context.signal);
        return servers
          .filter((server) => isOurs(server, context))
          .map(({ name, id, status, ip }) => ({
            name,
            id,
            state: STATES[status] ?? "unknown",
            addresses: ip ? [ip] : [],
          }));
      },

      // Safe to repeat with the same name, and marks the owner in the same call. It need not wait for the boot.
      async create({ name, userData, address }, context) {
        const { owner, group, signal } = context;
        const tags = { owner, group: group.id };
        await cloud.launch({ name, size: group.machine.size, tags, ip: address?.ip, userData }, signal);
        const server = await cloud.find(name, signal);
        if (server && !isOurs(server, context)) throw new DriverError("conflict", `${name} is someone else's`);
        return { id: server?.id };
      },

      // Removes all that a create of this name left, and succeeds if there is nothing.
      async delete({ name }, context) {
        const server = await cloud.find(name, context.signal);
        if (server && isOurs(server, context)) await cloud.destroy(name, context.signal);
      },

      // Optional. A repair tries it before it replaces a machine. Reset hard, since the machine may hang.
      async restart({ name }, context) {
        const server = await cloud.find(name, context.signal);
        if (!server || !isOurs(server, context)) throw new DriverError("rejected", `there is no machine ${name}`);
        await cloud.reset(name, context.signal);
      },
    };
  },
});
