import { describe, expect, it } from "@jest/globals";
import { load, MINIMAL, problemsOf, read } from "./fixtures.js";

const V4 = { ranges: ["192.0.2.20-192.0.2.60"], prefixLength: 24, gateway: "192.0.2.1" };
const V6 = { ranges: ["2001:db8::/64"], prefixLength: 64, gateway: "fe80::1" };

const poolOf = async (addresses) => (await read({ group: { addresses } })).groups[0].addresses!;
const twoGroups = (first, second) => {
  const template = { capacity: { cpu: 1, memory: "1Gi" } };
  const groups = [first, second].map((addresses, n) => ({
    id: `g${n}`,
    driver: "lab",
    maxSize: 1,
    template,
    addresses,
  }));
  return read({ top: { groups } });
};

describe("a group's addresses", () => {
  it("are its ranges, blocks and single addresses, in the order written", async () => {
    const ranges = ["192.0.2.200", " 192.0.2.20 - 192.0.2.21", "192.0.2.128/31", "192.0.2.30–192.0.2.30"];
    const pool = await poolOf({ ...V4, ranges, nameservers: ["2001:DB8:0::53"] });
    expect([...pool.all()]).toEqual([200, 20, 21, 128, 129, 30].map((host) => `192.0.2.${host}`));
    expect(pool).toMatchObject({ size: 6, prefixLength: 24, gateway: "192.0.2.1", nameservers: ["2001:db8::53"] });
  });

  it("leave out the network, broadcast, gateway and nameserver addresses", async () => {
    const pool = await poolOf({ ...V4, ranges: ["192.0.2.0/29"], prefixLength: 29, nameservers: ["192.0.2.4"] });
    expect([...pool.all()]).toEqual(["192.0.2.2", "192.0.2.3", "192.0.2.5", "192.0.2.6"]);
    expect([0, 1, 4, 7].flatMap((host) => pool.find(`192.0.2.${host}`) ?? [])).toEqual([]);
  });

  it("keep .255 and .0 in the middle of a wider subnet, and both ends of a /31", async () => {
    const wide = await poolOf({ ranges: ["10.0.0.255-10.0.1.0"], prefixLength: 16 });
    expect([...wide.all()]).toEqual(["10.0.0.255", "10.0.1.0"]);
    expect((await poolOf({ ranges: ["10.0.0.0/31"], prefixLength: 31 })).size).toBe(2);
  });

  it("may be a whole IPv6 subnet", async () => {
    const pool = await poolOf(V6);
    const [first, second] = pool.all();
    expect([first, second, pool.size]).toEqual(["2001:db8::1", "2001:db8::2", Number.MAX_SAFE_INTEGER]);
    expect(pool.find("2001:0DB8:0:0:FFFF:0:0:0001")).toBe("2001:db8::ffff:0:0:1");
  });

  it.each(["", "node-1", "192.0.2.61", "192.0.2.20/24", "192.0.2.020", "::c000:214", "fe80::1%eth0"])(
    "do not include %j",
    async (text) => expect((await poolOf(V4)).find(text)).toBeUndefined(),
  );

  it("are read from YAML as people write it", async () => {
    const block = `    addresses:\n      ranges:\n        - 2001:db8::10-2001:db8::1f\n      prefixLength: "64"\n      gateway: 2001:db8::1\n      nameservers:\n`;
    expect((await load(MINIMAL + block)).groups[0].addresses).toMatchObject({ size: 16, nameservers: [] });
  });

  it.each([
    [{ ranges: [] }, "ranges: must hold at least one range"],
    [{ ranges: ["192.0.2.20-60"] }, "ranges[0]: must be whole addresses, as in 192.0.2.20-192.0.2.60"],
    [{ ranges: ["192.0.2.020"] }, "ranges[0]: must be whole addresses"],
    [{ ranges: ["192.0.2.60-192.0.2.20"] }, "ranges[0]: ends before it begins"],
    [{ ranges: ["192.0.2.20-2001:db8::1"] }, "ranges[0]: mixes IPv4 and IPv6"],
    [{ ranges: ["192.0.2.0/33"] }, "ranges[0]: must have a prefix length of at most 32"],
    [{ ranges: ["192.0.2.20/24"] }, "ranges[0]: is ambiguous: write 192.0.2.20 for that one address, or 192.0.2.0/24"],
    [{ ranges: ["192.0.2.20", "2001:db8::1"] }, "ranges[1]: is IPv6, but the first range is IPv4"],
    [{ ranges: ["192.0.2.250-192.0.3.5"] }, "ranges[0]: is not inside 192.0.2.0/24, the subnet of the gateway"],
    [{ ranges: ["192.0.2.9", "192.0.3.9"], gateway: undefined }, "ranges[1]: is not inside 192.0.2.0/24"],
    [{ ranges: ["224.0.0.9"], gateway: undefined }, "ranges[0]: holds loopback, multicast or reserved addresses"],
    [{ ranges: ["192.0.2.16/28", "192.0.2.31"] }, "ranges[1]: overlaps groups[0].addresses.ranges[0] at 192.0.2.31"],
    [{ ranges: ["192.0.2.0/31"] }, "ranges: hold nothing but the gateway"],
    [{ prefixLength: 64 }, "prefixLength: must be at most 32 for IPv4"],
    [{ gateway: "2001:db8::1" }, "gateway: is IPv6, but the ranges are IPv4"],
    [{ gateway: "192.0.2.255" }, "gateway: is the network or broadcast address of 192.0.2.0/24"],
    [{ gateway: "192.0.2.1/24" }, "gateway: must be one IP address"],
    [{ nameservers: ["dns.example.com"] }, "nameservers[0]: must be one IP address"],
    [{ gatway: "192.0.2.1" }, "gatway: unknown key"],
  ])("are refused for %j", async (change, problem) => {
    expect(await problemsOf(poolOf({ ...V4, ...change }))).toEqual([
      expect.stringContaining(`groups[0].addresses.${problem}`),
    ]);
  });

  it("may share a subnet with another group's, but no address", async () => {
    await twoGroups(V4, { ...V4, ranges: ["192.0.2.61-192.0.2.70"] });
    await twoGroups(V4, V6);
    expect(await problemsOf(twoGroups(V4, { ...V4, ranges: ["192.0.2.60-192.0.2.70"] }))).toEqual([
      "groups[1].addresses.ranges[0]: overlaps groups[0].addresses.ranges[0] at 192.0.2.60; an address can be in only one range",
    ]);
  });

  it("may not hold another group's nameserver", async () => {
    expect(await problemsOf(twoGroups(V4, { ...V6, nameservers: ["192.0.2.53"] }))).toEqual([
      "groups[0].addresses.ranges: hold 192.0.2.53, which is a nameserver in groups[1].addresses",
    ]);
  });

  it.each(["pool", "scaling-group"])("are refused for a %s driver", async (kind) => {
    expect(await problemsOf(read({ definition: { kind }, group: { addresses: V4 } }))).toEqual([
      `groups[0].addresses: cannot be given out, because a ${kind} driver does not create machines one by one; remove it`,
    ]);
  });

  it("bring a warning when they are fewer than maxSize", async () => {
    expect((await read({ group: { addresses: V4, maxSize: 41 } })).warnings).toEqual([]);
    expect((await read({ group: { addresses: V4, maxSize: 42 } })).warnings).toEqual([
      "groups[0].addresses: has only 41 to give out, so the group cannot reach its maxSize of 42",
    ]);
  });

  it("outdate no member when they change", async () => {
    const configs = await Promise.all([undefined, V4, V6].map((addresses) => read({ group: { addresses } })));
    expect(new Set(configs.map(({ groups }) => groups[0].revision)).size).toBe(1);
  });
});

describe("the address placeholders", () => {
  const userData =
    "{{ kubellows.ip }}/{{ kubellows.prefixLength }} {{ kubellows.gateway }} {{ kubellows.nameservers }}";

  it("are filled in in user data", async () => {
    const [group] = (await read({ group: { userData, addresses: V4 } })).groups;
    const address = { ip: "192.0.2.20", prefixLength: 24, gateway: "192.0.2.1", nameservers: ["192.0.2.2", "::1"] };
    expect(group.userData?.render({ name: "m1", address })).toBe("192.0.2.20/24 192.0.2.1 192.0.2.2,::1");
  });

  it("need addresses, in user data and anywhere in machine", async () => {
    const machine = { cards: [{ config: "{{ kubellows.prefixLength }}" }] };
    expect(await problemsOf(read({ group: { userData, machine } }))).toEqual([
      "groups[0].userData: uses kubellows.ip, which needs the group's addresses",
      "groups[0].machine.cards[0].config: uses kubellows.prefixLength, which needs the group's addresses",
    ]);
  });

  it("need a gateway to name one", async () => {
    expect(await problemsOf(read({ group: { userData, addresses: { ...V4, gateway: undefined } } }))).toEqual([
      "groups[0].userData: uses kubellows.gateway, which needs addresses.gateway",
    ]);
  });
});
