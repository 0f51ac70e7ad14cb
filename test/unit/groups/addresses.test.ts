import { expect, test } from "@jest/globals";
import { Fleet, image, replacing, startFleet } from "./lab/fleet.js";
import { addressPool, drained, Lab, MINUTE, never, SECOND, startLab } from "./lab/lab.js";

const withRange = (range: string) => ({ linked: true, groups: [{ addresses: addressPool(range) }] });
const addressesOf = ({ cloud }: Lab) => cloud.machines.map(({ address }) => address);

test("each member's address is saved before its create, and is the same on every retry", async () => {
  const lab = await startLab(withRange("192.0.2.20-192.0.2.29"));
  const saved: string[] = [];
  lab.cloud.intercept = (operation, _name, apply) => {
    if (operation !== "create") return apply();
    saved.push(JSON.parse(lab.stored.get("workers")!).members[0].address);
    return saved.length === 1 ? (lab.kill(), never()) : apply();
  };
  await lab.increase(1);
  await lab.pass(SECOND);
  await lab.start();
  await lab.pass(MINUTE);
  expect([saved, addressesOf(lab)]).toEqual([["192.0.2.20", "192.0.2.20"], ["192.0.2.20"]]);
});

test("the address that has been free longest goes first", async () => {
  const lab = await startLab(withRange("192.0.2.20-192.0.2.23"));
  const [first, second] = await lab.growAndJoin(3);
  for (const member of [second, first]) {
    await lab.delete(drained(member));
    await lab.pass(MINUTE);
  }
  expect((await lab.grow(3)).map(({ address }) => address)).toEqual(["192.0.2.23", "192.0.2.21", "192.0.2.20"]);
});

test("an address is not handed on while its create may still land", async () => {
  const lab = await startLab({ ...withRange("192.0.2.20"), driver: { timeoutMs: SECOND } });
  lab.cloud.intercept = (operation, _name, apply) => (operation === "create" ? never() : apply());
  await lab.increase(1);
  await lab.pass(500);
  await lab.decrease(-1);
  await lab.pass(50 * MINUTE);
  expect(lab.view()).toMatchObject({ members: [], maxSize: 0, growthObstacle: { reason: "NoAddresses" } });
  await lab.pass(12 * MINUTE);
  expect(lab.view().maxSize).toBe(1);
});

test("after lost state, addresses are learnt from listings and from any Node", async () => {
  const lab = await startLab(withRange("192.0.2.20-192.0.2.29"));
  await lab.growAndJoin(1);
  await lab.grow(1);
  lab.cluster.register("stranger", { addresses: ["192.0.2.22"], ready: "Unknown" });
  lab.stored.clear();
  await lab.start();
  await lab.grow(1);
  expect(lab.members.map(({ address }) => address)).toEqual(["192.0.2.20", "192.0.2.23"]);
});

test("none is given out while an unmatched machine of ours may have any", async () => {
  const lab = await startLab(withRange("192.0.2.20-192.0.2.29"));
  lab.cloud.describe = () => ({ addresses: undefined });
  await lab.grow(1);
  lab.stored.clear();
  await lab.start();
  expect(await lab.grow(1)).toMatchObject([
    { address: undefined, trouble: expect.stringContaining("neither the driver nor a Node") },
  ]);
  expect(lab.cloud.machines).toHaveLength(1);
});

test("a huge IPv6 range is given out from its start", async () => {
  const lab = await startLab({
    groups: [{ addresses: addressPool("2001:db8::10-2001:db8::ffff:ffff:ffff:ff00", 64) }],
  });
  await lab.grow(2);
  expect(addressesOf(lab)).toEqual(["2001:db8::10", "2001:db8::11"]);
});

test("a surge is bounded by the free addresses, and says so", async () => {
  const fleet: Fleet = await startFleet("machines", 2, { addresses: addressPool("192.0.2.20-192.0.2.21") });
  fleet.set({ ...image("v2"), replace: replacing() });
  await fleet.run(MINUTE);
  expect(fleet.view().rollout).toEqual({ reason: "Blocked", message: expect.stringContaining("0 free addresses") });
  fleet.set({ addresses: addressPool("192.0.2.20-192.0.2.22") });
  await fleet.run(3 * MINUTE);
  expect([fleet.images, addressesOf(fleet)]).toEqual([
    ["v2", "v2"],
    ["192.0.2.22", "192.0.2.20"],
  ]);
});

test("an address that is held back after a restart is named as the cause of a shortage, until it is free", async () => {
  const lab = await startLab({ groups: [{ addresses: addressPool("192.0.2.20-192.0.2.20") }] });
  const [member] = await lab.grow(1);
  await lab.start();
  await lab.delete(drained(member));
  await lab.pass(MINUTE);
  expect(lab.view().growthObstacle?.message).toContain("0 free addresses left (1 held back after a removal");
  await lab.pass(lab.view().config.tombstoneTtlMs + MINUTE);
  expect(lab.view().growthObstacle).toBeUndefined();
});
