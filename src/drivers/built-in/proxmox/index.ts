import { defineDriver } from "../../contract.js";
import { ProxmoxBackend } from "./backend.js";
import { machineSchema, optionsSchema } from "./schemas.js";

/** Clones of a template on a Proxmox VE cluster. */
export default defineDriver({
  kind: "machines",
  optionsSchema,
  machineSchema,
  open: (options, { log }) => new ProxmoxBackend(options, log),
});
