import { readFileSync } from "node:fs";
import { afterEach, describe, expect, it, jest } from "@jest/globals";
import { parse as parseYaml } from "yaml";
import { configFromObject, loadConfig } from "../../../../../src/config/load-config.js";
import { packagePath } from "../../../../../src/support/package-path.js";
import { scratchDirectory } from "../../../../support/scratch.js";

const WAKE = { powerOff: ["true"], probe: { port: 22 } };
const MAC = "02:00:00:00:00:01";

/** Only reads the configuration: no driver is opened. */
function read(use: string, options: object, ...hosts: object[]) {
  const machine = { hosts: hosts.map((host, index) => ({ name: `host-${index}`, address: "192.0.2.1", ...host })) };
  const group = { id: "metal", driver: "rack", maxSize: 1, machine, template: { capacity: { cpu: 1, memory: "1Gi" } } };
  return configFromObject(
    { clusterName: "prod", drivers: { rack: { use, options } }, groups: [group] },
    scratchDirectory(),
  );
}

describe("the configuration of a bare-metal pool", () => {
  afterEach(() => void jest.restoreAllMocks());

  it.each<[string, object, object[], RegExp]>([
    ["ipmi", {}, [], /hosts: must not be empty/],
    ["ipmi", {}, [{ name: "Host_1" }], /name: must be the Node's name/],
    ["ipmi", {}, [{ pasword: "x" }], /pasword.*password/],
    ["ipmi", {}, [{ address: "-Iopen" }], /address: must be host or host:port/],
    ["ipmi", {}, [{ address: "bmc -P x" }], /address: must be host or host:port/],
    ["ipmi", {}, [{ address: "192.0.2" }], /address: must be host or host:port/],
    ["ipmi", {}, [{ address: "bmc:70000" }], /address: must be host or host:port/],
    ["ipmi", {}, [{}, { address: "192.0.2.1:623" }], /hosts\[1\].address: is that of hosts\[0\] too/],
    ["ipmi", {}, [{}, { name: "host-0", address: "bmc" }], /hosts\[1\].name: is that of hosts\[0\] too/],
    ["ipmi", { password: "x".repeat(21) }, [{}], /password: must be at most 20 bytes/],
    ["ipmi", { cipherSuite: 0 }, [{}], /suite 0 checks no password/],
    ["ipmi", { shutdownTimeout: 0 }, [{}], /shutdownTimeout: must be more than 0/],
    ["redfish", {}, [{ address: "http://192.0.2.1" }], /address: must start with https/],
    ["redfish", {}, [{ address: "https://root:calvin@bmc" }], /address: must not hold a user name/],
    ["redfish", {}, [{ address: "not a host" }], /address: must be host, host:port or a URL/],
    ["redfish", {}, [{}, { address: "https://192.0.2.1:443/redfish/v1/" }], /address: is that of hosts\[0\] too/],
    ["redfish", {}, [{ systemId: 1 }, { address: "192.0.2.1/redfish/v1/Systems/1" }], /is that of hosts\[0\] too/],
    ["redfish", {}, [{ systemId: "1", address: "bmc/redfish/v1/Systems/2" }], /systemId: cannot go with a path/],
    ["redfish", { tls: { ca: "./ca.crt" } }, [{}], /ca: must be a certificate in PEM/],
    ["redfish", { tls: { insecure: true, fingerprint: "ab".repeat(32) } }, [{}], /insecure: turns the check off/],
    ["wake-on-lan", WAKE, [{ mac: "02:00" }], /mac: must be a MAC address/],
    ["wake-on-lan", WAKE, [{ mac: MAC }, { mac: MAC, address: "b" }], /mac: is that of hosts\[0\] too/],
    ["wake-on-lan", WAKE, [{ mac: MAC, address: "-oProxyCommand=x" }], /address: must be the host's own/],
    ["wake-on-lan", WAKE, [{ mac: MAC, username: "-oProxyCommand" }], /username: may hold only/],
    ["wake-on-lan", { ...WAKE, powerOff: "ssh host poweroff" }, [{ mac: MAC }], /powerOff: must be a list/],
    ["wake-on-lan", { ...WAKE, powerOff: ["ssh", "{{ host.ip }}"] }, [{ mac: MAC }], /no value for host.ip/],
    ["wake-on-lan", { ...WAKE, powerOff: ["x", "{{ host.password }}"] }, [{ mac: MAC }], /process list/],
    ["wake-on-lan", { ...WAKE, probe: {} }, [{ mac: MAC }], /probe: needs either port or command/],
    ["wake-on-lan", { ...WAKE, hostTimeout: "2s" }, [{ mac: MAC }], /timeout: must be less than hostTimeout/],
  ])("is refused for %s with the options %j and the hosts %j", async (use, options, hosts, message) => {
    await expect(read(use, options, ...hosts)).rejects.toThrow(message);
  });

  it.each(["redfish", "ipmi", "wake-on-lan"])("is valid in the %s page and example", async (use) => {
    jest.replaceProperty(process, "env", { ...process.env, BMC_PASSWORD: "example" });
    const page = readFileSync(packagePath(`docs/drivers/${use}.md`), "utf8");
    const configs = [
      await configFromObject(parseYaml(/```yaml\n(.*?)```/s.exec(page)![1]), scratchDirectory()),
      await loadConfig(packagePath(`examples/bare-metal/${use}.yaml`)),
    ];
    expect(configs.map(({ groups }) => groups.length)).toEqual([1, 1]);
  });
});
