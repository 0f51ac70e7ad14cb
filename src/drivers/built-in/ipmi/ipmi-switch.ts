import { formatAddress } from "../../../support/format-address.js";
import { plainText } from "../../../support/text.js";
import { credentialsOf } from "../../kit/bare-metal/credentials.js";
import { LoginRefused, type PowerSwitch } from "../../kit/bare-metal/power-switch.js";
import { DriverError } from "../../driver-error.js";
import { runProgram } from "../../kit/run-program.js";
import type { IpmiHost, IpmiOptions } from "./schemas.js";

const SUBCOMMANDS = { "power-on": "on", "shut-down": "soft", "force-off": "off" } as const;
// Two tries of a packet, a second apart at first. With ipmitool's own four, a silent BMC outlasts hostTimeout.
const RETRANSMISSION = ["-N", "1", "-R", "2"];

/** A BMC over IPMI 2.0, with one run of ipmitool for each call. */
export function ipmiSwitch(host: IpmiHost, options: IpmiOptions): PowerSwitch {
  const { username, password } = credentialsOf(host, options);
  const { address, cipherSuite = options.cipherSuite } = host;
  const connection = [
    ...["-I", "lanplus", "-H", address.host, "-p", String(address.port), ...RETRANSMISSION],
    ...["-U", username, "-E", "-L", "OPERATOR"],
    ...(cipherSuite === undefined ? [] : ["-C", String(cipherSuite)]),
    // Without it, a wrong password and a dead BMC print the same line.
    "-v",
  ];
  // ipmitool prefers the second variable, so one that this process inherited has to go.
  const env = { IPMI_PASSWORD: password, IPMITOOL_PASSWORD: undefined };

  const power = async (subcommand: string, signal: AbortSignal): Promise<string> => {
    const args = [...connection, "chassis", "power", subcommand];
    const { exitCode, stdout, stderr } = await runProgram("ipmitool", args, { env, signal, maxOutputBytes: 2 ** 16 });
    if (exitCode !== 0) throw failureOf(`${stdout}\n${stderr}`, formatAddress(address), username);
    return stdout;
  };

  return {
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
  if (/RAKP 2 HMAC is invalid|unauthorized name|invalid integrity check/i.test(output)) {
    return new LoginRefused(`${bmc} refused the login of ${username}; check the username and the password`);
  }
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
