import { defineDriver } from "../../contract.js";
import { IncusApi } from "./api.js";
import { IncusBackend } from "./backend.js";
import { machineSchema, optionsSchema } from "./schemas.js";

/** Containers and virtual machines in one project of an Incus or LXD server or cluster. */
export default defineDriver({
  kind: "machines",
  optionsSchema,
  machineSchema,
  open: (options) => new IncusBackend(new IncusApi(options)),
});
