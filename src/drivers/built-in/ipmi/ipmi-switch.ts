import { formatAddress } from "../../../support/format-address.js";
import { plainText } from "../../../support/text.js";
import { credentialsOf } from "../../kit/bare-metal/credentials.js";
import { HostBusy, LoginRefused, type PowerSwitch } from "../../kit/bare-metal/power-switch.js";
import { DriverError } from "../../driver-error.js";
import { runProgram } from "../../kit/run-program.js";
import type { IpmiHost, IpmiOptions } from "./schemas.js";

const SUBCOMMANDS = { "power-on": "on", "shut-down": "soft", "force-off": "off" } as const;
// Two tries of a packet, a second apart at first. With ipmitool's own four, a silent BMC outlasts hostTimeout.
const RETRANSMISSION = ["-N", "1", "-R", "2"];
// Some BMCs crash when they are spoken to more often. OpenStack's ironic keeps to the same figure.
const COMMAND_INTERVAL_MS = 5000;
const NOT_READY =
  /failed: (Node busy|Out of space|BMC initialization in progress|Command not supported in present state)/;

/** A BMC over IPMI 2.0, with one run of ipmitool for each call. */
export function ipmiSwitch(host: IpmiHost, options: IpmiOptions): PowerSwitch {
  const { username, password } = credentialsOf(host, options);
  const { address, cipherSuite = options.cipherSuite } = host;
  const { kgKey, kgKeyHex } = (host.kgKey ?? host.kgKeyHex) === undefined ? options : host;
  const connection = [
    ...["-I", "lanplus", "-H", address.host, "-p", String(address.port), ...RETRANSMISSION],
    ...["-U", username, "-E", "-L", "OPERATOR"],
    ...(cipherSuite === undefined ? [] : ["-C", String(cipherSuite)]),
    ...(kgKey === undefined ? [] : ["-K"]),
    // ipmitool takes a binary key in no other way.
    ...(kgKeyHex === undefined ? [] : ["-y", kgKeyHex.replace(/^0x/i, "")]),
    // Without it, a wrong password and a dead BMC print the same line.
    "-v",
  ];
  // ipmitool prefers the second variable, so one that this process inherited has to go.
  const env = { IPMI_PASSWORD: password, IPMITOOL_PASSWORD: undefined, IPMI_KGKEY: kgKey };

  const power = async (subcommand: string, signal: AbortSignal): Promise<string> => {
    const args = [...connection, "chassis", "power", subcommand];
    const { exitCode, stdout, stderr } = await runProgram("ipmitool", args, { env, signal, maxOutputBytes: 2 ** 16 });
    if (exitCode !== 0) throw failureOf(`${stdout}\n${stderr}`, formatAddress(address), username);
    return stdout;
  };

  return {
    paceMs: host.commandInterval ?? options.commandInterval ?? COMMAND_INTERVAL_MS,
    async read(signal) {
      const output = await power("status", signal);
      const state = /^Chassis Power is (on|off)$/m.exec(output)?.[1];
      if (state === undefined) throw new Error(`ipmitool printed no power state: ${plainText(output, 200)}`);
      return { state: state === "on" ? "running" : "stopped" };
    },
    send: async (command, signal) => void (await power(SUBCOMMANDS[command], signal)),
  };
}

function failureOf(output: string, address: string, username: string): Error {
  const bmc = `the BMC at ${address}`;
  if (/RAKP 2 HMAC is invalid|unauthorized name/i.test(output)) {
    return new LoginRefused(`${bmc} refused the login of ${username}; check the username and the password`);
  }
  // The password has been accepted by then, and only the key that both sides derive differs.
  if (/invalid integrity check/i.test(output)) {
    return new LoginRefused(`${bmc} refused the login of ${username}; check its Kg key, and kgKey or kgKeyHex`);
  }
  if (/insufficient resources for session/.test(output)) return new HostBusy(`${bmc} has no session to spare`);
  const hindrance = NOT_READY.exec(output)?.[1];
  // A session that fails to close does so after the command has been carried out.
  if (hindrance && !/Chassis Power Control: /.test(output)) return new HostBusy(`${bmc} is not ready: ${hindrance}`);
  if (/(unauthorized|invalid) role|Set Session Privilege Level to \w+ failed: .*(privilege|0x8[01])/i.test(output)) {
    return new LoginRefused(`${bmc} does not grant ${username} the OPERATOR privilege`);
  }
  if (/invalid \w+ algorithm|no matching cipher suite|Unsupported cipher suite/i.test(output)) {
    return new DriverError("rejected", `${bmc} does not take the cipher suite; set cipherSuite, usually to 17 or 3`);
  }
  if (/Address lookup for .* failed/.test(output)) return new DriverError("unavailable", `cannot resolve ${address}`);
  if (/Get Auth Capabilities error/.test(output)) {
    return new DriverError("unavailable", `${bmc} does not answer; check the address, and that IPMI over LAN is on`);
  }
  const lines = output.split("\n").filter((line) => line.trim() !== "" && !line.includes("IANA PEN"));
  if (/Unable to establish/.test(output)) {
    return new DriverError("unavailable", `${bmc} opened no session: ${plainText(lines.slice(-2).join("; "), 200)}`);
  }
  const refusal = /^Set Chassis Power Control to \S+ failed: (Insufficient privilege.*|Invalid .*)/m.exec(output)?.[1];
  if (refusal !== undefined) return new DriverError("rejected", `${bmc} refused the command: ${plainText(refusal)}`);
  return new Error(`ipmitool failed for ${address}: ${plainText(lines.slice(-2).join("; "), 200)}`);
}
