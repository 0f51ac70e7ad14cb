import { HostPool } from "../../kit/bare-metal/host-pool.js";
import { defineDriver } from "../../contract.js";
import { ipmiSwitch } from "./ipmi-switch.js";
import { machineSchema, optionsSchema, type IpmiHost } from "./schemas.js";

/** Hosts that are switched through their BMCs with ipmitool. */
export default defineDriver({
  kind: "pool",
  optionsSchema,
  machineSchema,
  open: (options, { log }) => new HostPool((host: IpmiHost) => ipmiSwitch(host, options), options, log),
});
