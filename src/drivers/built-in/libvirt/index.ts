import { defineDriver } from "../../contract.js";
import { LibvirtBackend } from "./backend.js";
import { machineSchema, optionsSchema } from "./schemas.js";

/** Virtual machines on one or several libvirt hosts, through virsh. */
export default defineDriver({
  kind: "machines",
  optionsSchema,
  machineSchema,
  open: (options, context) => new LibvirtBackend(options, context),
});
