import { formatAddress } from "../../../support/format-address.js";
import type { PowerState, PowerSwitch } from "../../kit/bare-metal/power-switch.js";
import { runHostCommand, type HostValues } from "./host-command.js";
import { knock } from "./knock.js";
import type { WakeOnLanHost, WakeOnLanOptions } from "./schemas.js";
import { sendMagicPacket } from "./send-magic-packet.js";

/** A host with no BMC: a packet wakes it, a command stops it, and a probe infers its state. */
export function wakeOnLanSwitch(host: WakeOnLanHost, options: WakeOnLanOptions): PowerSwitch {
  const { probe, powerOff, forceOff } = options;
  const { name, address, mac, username = options.username, password = options.password } = host;
  const values: HostValues = { name, address, mac, username, password };

  const probeHost = async (signal: AbortSignal): Promise<PowerState> => {
    if (probe.command) {
      const { exitCode, summary } = await runHostCommand(probe.command, values, signal);
      if (exitCode > 1) throw new Error(`the probe cannot tell: ${summary}`);
      return exitCode === 0 ? "running" : "stopped";
    }
    const answer = await knock({ host: address, port: host.probePort ?? probe.port ?? 0 }, probe.timeout, signal);
    return ({ open: "running", refused: probe.refused, silent: "stopped" } as const)[answer];
  };

  return {
    repeatsPowerOn: true,
    cannotForce: forceOff === undefined,
    async read(signal) {
      const state = await probeHost(signal);
      // A host that is off and a network that is down are equally silent.
      if (state === "stopped" && probe.witness && (await knock(probe.witness, probe.timeout, signal)) !== "open") {
        throw new Error(`neither the host nor the witness ${formatAddress(probe.witness)} answers`);
      }
      return { state };
    },
    async send(command, signal) {
      if (command === "power-on") return sendMagicPacket(mac, host.broadcast ?? options.broadcast, signal);
      const configured = command === "force-off" && forceOff ? forceOff : powerOff;
      const { exitCode, summary } = await runHostCommand(configured, values, signal);
      // Not a refusal: ssh also fails when the host goes down under it.
      if (exitCode !== 0) throw new Error(summary);
    },
  };
}
