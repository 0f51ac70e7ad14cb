import { defineDriver } from "../../contract.js";
import { OpenstackBackend } from "./backend.js";
import { machineSchema, optionsSchema } from "./schemas.js";

/** Servers in one project of an OpenStack cloud. */
export default defineDriver({
  kind: "machines",
  optionsSchema,
  machineSchema,
  // Nova lists a server as soon as it has taken the request, and a proxy commonly lets a request wait for a minute.
  defaultListLagMs: 2 * 60_000,
  open: (options, { log }) => new OpenstackBackend(options, log),
});
