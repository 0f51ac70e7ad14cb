import { afterEach, describe, expect, it, jest } from "@jest/globals";
import ipmi from "../../../../../src/drivers/built-in/ipmi/index.js";
import { openPool, parse } from "../../../../support/bare-metal.js";
import { scratchDirectory } from "../../../../support/scratch.js";

describe("the ipmi driver", () => {
  afterEach(() => void jest.restoreAllMocks());

  it("says once that ipmitool is missing", async () => {
    jest.replaceProperty(process, "env", { PATH: scratchDirectory() });
    const hosts = [1, 2].map((port) => ({ name: `host-${port}`, address: `127.0.0.1:${port}` }));
    const pool = await openPool(ipmi, { username: "operator", password: "secret" }, hosts);
    await expect(pool.list()).rejects.toThrow("cannot run ipmitool: it is not installed, or not on PATH (and 1 other");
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
