import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, it, jest } from "@jest/globals";
import ipmi from "../../../../../src/drivers/built-in/ipmi/index.js";
import { openPool, parse } from "../../../../support/bare-metal.js";
import { scratchDirectory } from "../../../../support/scratch.js";

describe("the ipmi driver", () => {
  afterEach(() => void jest.restoreAllMocks());

  it("says once that ipmitool is missing", async () => {
    jest.replaceProperty(process, "env", { ...process.env, PATH: scratchDirectory() });
    const hosts = [1, 2].map((port) => ({ name: `host-${port}`, address: `127.0.0.1:${port}` }));
    const pool = await openPool(ipmi, { username: "operator", password: "secret" }, hosts);
    await expect(pool.list()).rejects.toThrow("cannot run ipmitool: it is not installed, or not on PATH (and 1 other");
  });

  it.each([
    "Set Chassis Power Control to Up/On failed: Node busy",
    "Set Chassis Power Control to Up/On failed: Out of space",
    "Set Chassis Power Control to Up/On failed: BMC initialization in progress",
    "Set Chassis Power Control to Up/On failed: Command not supported in present state",
    "Error in open session response message : insufficient resources for session",
  ])("sends a command again after: %s", async (complaint) => {
    const directory = scratchDirectory();
    const script = `#!/bin/sh
      cd "\${0%/*}"; for verb; do :; done
      if [ $verb = status ]; then [ -e on ] && echo "Chassis Power is on" || echo "Chassis Power is off"; exit; fi
      if [ ! -e sent ]; then echo $verb >sent; echo "${complaint}" >&2; exit 1; fi
      echo $verb >>sent; : >on`;
    writeFileSync(join(directory, "ipmitool"), script, { mode: 0o755 });
    jest.replaceProperty(process, "env", { ...process.env, PATH: directory });
    const options = { username: "operator", password: "secret", commandInterval: "1ms" };
    await (await openPool(ipmi, options, [{ name: "a", address: "127.0.0.1:1" }])).powerOn("a");
    expect(readFileSync(join(directory, "sent"), "utf8")).toBe("on\non\n");
  });

  it.each([
    [{ kgKeyHex: "abc" }, "an even number of hex digits"],
    [{ kgKey: "ab".repeat(20) }, "for a key in hex, use kgKeyHex"],
    [{ kgKey: "a", kgKeyHex: "61" }, "kgKeyHex: cannot go with kgKey"],
  ])("refuses the key %j", async (options, cause) => {
    await expect(parse(ipmi.optionsSchema, options)).rejects.toThrow(cause);
  });

  it.each([
    ["BMC-1.example.com", { host: "bmc-1.example.com", port: 623 }],
    ["192.0.2.5:6230", { host: "192.0.2.5", port: 6230 }],
    ["2001:db8::5:623", { host: "2001:db8::5:623", port: 623 }],
    ["[2001:db8::5]:624", { host: "2001:db8::5", port: 624 }],
  ])("reads the address %s", async (address, endpoint) => {
    const { hosts } = await parse(ipmi.machineSchema, { hosts: [{ name: "a", address }] });
    expect(hosts[0].address).toEqual(endpoint);
  });
});
