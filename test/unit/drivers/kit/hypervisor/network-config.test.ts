import { describe, expect, it } from "@jest/globals";
import { parse } from "yaml";
import { networkConfigOf, networkConfigSchema } from "../../../../../src/drivers/kit/hypervisor/network-config.js";

const address = { ip: "192.0.2.20", prefixLength: 24, gateway: "192.0.2.1", nameservers: ["192.0.2.2", "192.0.2.3"] };
// cloud-init reads YAML 1.1, which has numbers in base 60.
const cardOf = (text) => parse(text, { version: "1.1" }).ethernets.eth0;

describe("a machine's network-config", () => {
  it("is absent with neither an address nor a template", () => {
    expect(networkConfigOf({ name: "m1" })).toBeUndefined();
  });

  it("gives the address to the card with the MAC address", () => {
    expect(cardOf(networkConfigOf({ name: "m1", address }, undefined, "52:54:00:12:34:56"))).toEqual({
      match: { macaddress: "52:54:00:12:34:56" },
      addresses: ["192.0.2.20/24"],
      routes: [{ to: "0.0.0.0/0", via: "192.0.2.1" }],
      nameservers: { addresses: ["192.0.2.2", "192.0.2.3"] },
    });
  });

  it("routes IPv6 through a link-local gateway", () => {
    const address = { ip: "2001:db8::5", prefixLength: 64, gateway: "fe80::1", nameservers: [] };
    expect(cardOf(networkConfigOf({ name: "m1", address }, undefined, "BC:24:11:0A:0B:0C"))).toEqual({
      match: { macaddress: "bc:24:11:0a:0b:0c" },
      addresses: ["2001:db8::5/64"],
      routes: [{ to: "::/0", via: "fe80::1" }],
    });
  });

  it("has no route without a gateway, and goes by name without a MAC address", () => {
    const request = { name: "m1", address: { ip: "192.0.2.20", prefixLength: 24, nameservers: [] } };
    expect(cardOf(networkConfigOf(request))).toEqual({ match: { name: "e*" }, addresses: ["192.0.2.20/24"] });
  });

  it("is the group's template, filled in", () => {
    const template = "name ip prefixLength gateway nameservers nameserversJson".replace(/\w+/g, "{{ kubellows.$& }}");
    expect(networkConfigOf({ name: "m1", address }, template)).toBe(
      'm1 192.0.2.20 24 192.0.2.1 192.0.2.2,192.0.2.3 ["192.0.2.2","192.0.2.3"]',
    );
  });

  it("is never written with a hole in it", () => {
    expect(() => networkConfigOf({ name: "m1" }, "{{ kubellows.ip }}")).toThrow("uses kubellows.ip");
  });

  it("is refused for an unknown variable", () => {
    expect(networkConfigSchema.safeParse("a\n{{ kubellows.gatway }}").error?.issues[0].message).toBe(
      "line 2 of the template: unknown variable kubellows.gatway; did you mean gateway?",
    );
  });
});
