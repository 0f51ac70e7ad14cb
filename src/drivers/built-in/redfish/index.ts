import { HostPool } from "../../kit/bare-metal/host-pool.js";
import { defineDriver } from "../../contract.js";
import { RedfishSwitch } from "./redfish-switch.js";
import { machineSchema, optionsSchema, type RedfishHost } from "./schemas.js";

/** Hosts that are switched through their BMCs' Redfish service. */
export default defineDriver({
  kind: "pool",
  optionsSchema,
  machineSchema,
  open: (options, { log }) => new HostPool((host: RedfishHost) => new RedfishSwitch(host, options), options, log),
});
