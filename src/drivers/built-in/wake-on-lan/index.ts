import { HostPool } from "../../kit/bare-metal/host-pool.js";
import { defineDriver } from "../../contract.js";
import { machineSchema, optionsSchema, type WakeOnLanHost } from "./schemas.js";
import { wakeOnLanSwitch } from "./wake-on-lan-switch.js";

/** Hosts that are woken by a magic packet and shut down by a command. */
export default defineDriver({
  kind: "pool",
  optionsSchema,
  machineSchema,
  open: (options, { log }) => new HostPool((host: WakeOnLanHost) => wakeOnLanSwitch(host, options), options, log),
});
