import { defineDriver } from "../../contract.js";
import { VsphereBackend } from "./backend.js";
import { machineSchema, optionsSchema } from "./schemas.js";

/** Clones of a template in a vCenter. */
export default defineDriver({
  kind: "machines",
  optionsSchema,
  machineSchema,
  open: (options) => new VsphereBackend(options),
});
