import { defineDriver } from "../../contract.js";
import { LibvirtBackend } from "./backend.js";
import { Hosts } from "./hosts.js";
import { LastSeen } from "./last-seen.js";
import { machineSchema, optionsSchema } from "./schemas.js";

/** Virtual machines on one or several libvirt hosts, through virsh. */
export default defineDriver({
  kind: "machines",
  optionsSchema,
  machineSchema,
  open: async (options, context) =>
    new LibvirtBackend(new Hosts(options, context, await LastSeen.open(context)), context.log),
});
