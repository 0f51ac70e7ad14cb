import { afterEach, beforeEach, describe, expect, it } from "@jest/globals";
import driver from "../../../../../src/drivers/built-in/proxmox/index.js";
import { testDriver } from "../../../../../src/testing/index.js";
import { eventually } from "../../../../support/eventually.js";
import { openHypervisor, refusal, spareAddresses } from "../../../../support/hypervisor.js";
import { ProxmoxStandIn, Refusal, TOKEN_ID } from "../../../../support/proxmox-stand-in.js";

const machine = { template: "debian", seedStorage: "seeds" };
const five = ["n1", "n2", "n3", "n4", "n5"];
let pve: ProxmoxStandIn;
let options: object;

beforeEach(async () => {
  pve = new ProxmoxStandIn();
  options = { url: await pve.start(), tokenId: TOKEN_ID, tokenSecret: "secret", region: "lab" };
});
afterEach(() => pve.stop());

const open = (overrides = {}) => openHypervisor(driver, { ...options, ...overrides }, machine);
const changes = () => pve.requests.filter((request) => !request.startsWith("GET "));
const failing = (pattern: RegExp, error: Error) => (request: string) => {
  if (pattern.test(request)) throw error;
};

/** Leaves a clone running, as a timeout or a restart would, and gives the function that lets it end. */
async function abandonClone(name: string) {
  let finish = () => {};
  pve.cloning = new Promise<void>((resolve) => (finish = resolve));
  const controller = new AbortController();
  const create = (await open()).create(name, { signal: controller.signal });
  await eventually(() => expect(pve.vms.size).toBe(2));
  controller.abort(new Error("timed out"));
  await expect(create).rejects.toThrow("timed out");
  pve.requests.length = 0;
  return async () => {
    await eventually(() => expect(pve.requests).toContainEqual(expect.stringMatching(/qmclone.*status$/)));
    finish();
  };
}

it("passes the conformance kit although the resource list never shows a name or a state", async () => {
  await testDriver({ driver, options, machine, strict: true, machines: 60, addresses: spareAddresses(60) });
  expect([[...pve.vms.keys()], pve.isos.size]).toEqual([[9000], 0]);
}, 120_000);

describe("create", () => {
  it("sizes the clone from the template's capacity, and puts the seed in place of the cloud-init drive", async () => {
    Object.assign(pve.vms.get(9000)!.config, { balloon: 512, vcpus: 8 });
    const capacity = { cpu: "2", memory: "4Gi", "ephemeral-storage": "20Gi" };
    await (await open()).create("n1", { capacity, machine: { memory: "5Gi" }, userData: "join & go" });
    expect(pve.named("n1")[0].config).toMatchObject({
      cores: "2",
      vcpus: "2",
      memory: "5120",
      balloon: "5120",
      scsi0: expect.stringContaining("size=20480M"),
      ide2: expect.stringMatching(/^seeds:iso\/n1-\w+-seed.iso,media=cdrom$/),
    });
    expect([...pve.isos.values()][0].includes("join & go")).toBe(true);
  });

  it.each(["an HTTP error", "a failed task"])(
    "makes five machines at once when id collisions arrive as %s",
    async (form) => {
      let thefts = 0;
      const steal = (vmid: number) => void (thefts < 5 && pve.add(vmid, `thief-${++thefts}`));
      if (form === "a failed task") pve.beforeClone = steal;
      else pve.before = (request, { newid }) => void (request.endsWith("/clone") && steal(Number(newid)));
      const proxmox = await open({ vmIds: { min: 200, max: 209 } });
      const created = await Promise.all(five.map((name) => proxmox.create(name)));
      expect(created.map(({ id }) => pve.vms.get(Number(id))!.config.name)).toEqual(five);
      expect((await proxmox.list()).map(({ state }) => state)).toEqual(five.map(() => "running"));
      expect([thefts, pve.vms.size]).toEqual([5, 11]);
      await proxmox.create("n1");
      await expect(proxmox.create("n6")).rejects.toMatchObject(
        refusal("out-of-capacity", /every VM id from 200 to 209/),
      );
    },
  );

  it("makes one machine when several processes create one name at once", async () => {
    const processes = await Promise.all(five.map(() => open()));
    const created = await Promise.all(processes.map((proxmox) => proxmox.create("n1")));
    expect([new Set(created.map(({ id }) => id)).size, pve.named("n1").length]).toEqual([1, 1]);
  });

  it("waits for a nameless clone that an earlier process left, and completes it", async () => {
    const finish = await abandonClone("n1");
    const proxmox = await open();
    expect(await proxmox.list()).toEqual([]);
    await Promise.all([proxmox.create("n1"), finish()]);
    expect([pve.named("n1"), pve.vms.size]).toMatchObject([[{ status: "running" }], 2]);
  });

  it.each([/POST .*upload/, /PUT .*config/, /PUT .*resize/, /POST .*start/])(
    "completes a create that broke at %s",
    async (step) => {
      const scope = { capacity: { cpu: "1", memory: "1Gi", "ephemeral-storage": "3Gi" } };
      pve.before = failing(step, new Refusal(596, "Connection timed out"));
      const error = await (await open()).create("n1", scope).catch((thrown: unknown) => thrown);
      expect(error).toMatchObject({ driverCode: undefined, message: expect.stringContaining("596") });
      pve.before = () => {};
      await (await open()).create("n1", scope);
      expect(pve.named("n1")).toMatchObject([
        { status: "running", config: { scsi0: expect.stringContaining("3072M") } },
      ]);
      expect(pve.isos.size).toBe(1);
    },
  );

  it("takes back a clone that it is not allowed to finish", async () => {
    pve.before = failing(/POST .*start/, new Refusal(403, "Permission check failed"));
    await expect((await open()).create("n1")).rejects.toMatchObject(refusal("rejected", /Permission check failed/));
    expect([pve.vms.size, pve.isos.size]).toEqual([1, 0]);
  });

  it("is out of capacity when the storage is full", async () => {
    pve.beforeClone = () => {
      throw new Error("clone failed: No space left on device");
    };
    await expect((await open()).create("n1")).rejects.toMatchObject(refusal("out-of-capacity", /No space left/));
  });

  it("rides out a failed poll of its task", async () => {
    let polls = 0;
    pve.before = (request) =>
      void (request.includes("qmclone") && ++polls <= 2 && failing(/./, new Refusal(596, "lost"))(request));
    await (await open()).create("n1");
    expect(pve.named("n1")).toMatchObject([{ status: "running" }]);
  });
});

describe("placement", () => {
  const capacity = { cpu: "1", memory: "4Gi" };
  const nodesOf = (names: string[]) => names.flatMap((name) => pve.named(name).map(({ node }) => node)).sort();

  it("counts creates that the nodes' figures do not show yet, until the nodes are full", async () => {
    pve.nodes.pve1 = { totalGib: 16, usedGib: 10, online: true };
    pve.nodes.pve2 = { totalGib: 16, usedGib: 2, online: true };
    pve.nodes.pve3 = { totalGib: 64, usedGib: 0, online: false };
    const proxmox = await open();
    const results = await Promise.allSettled(five.map((name) => proxmox.create(name, { capacity })));
    expect(nodesOf(five)).toEqual(["pve1", "pve2", "pve2", "pve2"]);
    expect(results.filter(({ status }) => status === "rejected")).toMatchObject([
      { reason: { driverCode: "out-of-capacity" } },
    ]);
    await expect((await open()).create("n6", { capacity })).rejects.toMatchObject({ driverCode: "out-of-capacity" });
  });

  it("uses only nodes with their own copy of a template that is on local storage", async () => {
    pve.sharedStorage = false;
    pve.nodes.pve2 = { totalGib: 256, usedGib: 0, online: true };
    const proxmox = await open();
    await proxmox.create("n1");
    pve.add(9001, "debian", pve.vms.get(9000)!.config, "pve2");
    await proxmox.create("n2");
    expect([nodesOf(["n1"]), nodesOf(["n2"])]).toEqual([["pve1"], ["pve2"]]);
  });
});

describe("list", () => {
  it.each([
    [{ template: "gone" }, /there is no template gone/],
    [{ seedStorage: "disks" }, /pve1 has no storage disks for ISO images/],
    [{ nodes: ["pve9"] }, /has no node pve9/],
  ])("reports %j once, changes nothing, and then lists and deletes", async (fault, message) => {
    const proxmox = await open();
    await proxmox.create("n1");
    pve.requests.length = 0;
    await expect(proxmox.list({ machine: fault })).rejects.toMatchObject(refusal("rejected", message));
    expect(await proxmox.list({ machine: fault })).toMatchObject([{ name: "n1" }]);
    await expect(proxmox.create("n2", { machine: fault })).rejects.toMatchObject(refusal("rejected", message));
    expect(changes()).toEqual([]);
    await proxmox.delete("n1", { machine: fault });
    expect([pve.vms.size, pve.isos.size]).toEqual([1, 0]);
  });

  it("neither hides, copies nor claims to delete a machine whose node is down", async () => {
    pve.nodes.pve2 = { totalGib: 256, usedGib: 0, online: true };
    const proxmox = await open();
    await proxmox.create("n1");
    await proxmox.list();
    pve.nodes.pve2.online = false;
    const down = refusal("unavailable", /the node pve2 does not answer/);
    expect(await proxmox.list()).toMatchObject([{ name: "n1", state: "unknown" }]);
    await expect(proxmox.create("n1")).rejects.toMatchObject(down);
    await expect(proxmox.delete("n1")).rejects.toMatchObject(down);
    await expect((await open()).list()).rejects.toMatchObject(down);
    await proxmox.create("n2");
    expect([pve.named("n1").length, pve.named("n2")[0].node]).toEqual([1, "pve1"]);
  });

  it("follows a machine that migrates while it is read, or is renamed", async () => {
    await (await open()).create("n1");
    pve.nodes.pve2 = { totalGib: 8, usedGib: 0, online: true };
    const [vm] = pve.named("n1");
    vm.config.name = "renamed";
    pve.before = (request) => void (request.endsWith("/config") && (vm.node = "pve2"));
    expect(await (await open()).list()).toMatchObject([{ name: "n1" }]);
  });

  it("reads a machine's mark once, not on every listing", async () => {
    const proxmox = await open();
    await proxmox.create("n1");
    await proxmox.list();
    pve.requests.length = 0;
    expect(await proxmox.list()).toHaveLength(1);
    expect(pve.requests.filter((request) => request.endsWith("/config"))).toEqual([]);
  });

  it("fails rather than omits a machine whose settings cannot be read", async () => {
    await (await open()).create("n1");
    pve.before = failing(/\d{6}\/config/, new Refusal(500, "got timeout"));
    await expect((await open()).list()).rejects.toThrow("got timeout");
  });
});

describe("delete", () => {
  it("waits for a nameless clone, and removes it although it inherited protection", async () => {
    pve.vms.get(9000)!.config.protection = 1;
    const finish = await abandonClone("n1");
    await Promise.all([(await open()).delete("n1"), finish()]);
    expect([...pve.vms.keys()]).toEqual([9000]);
  });

  it("removes a seed whose VM was destroyed by hand, and spares the VM that has its id now", async () => {
    const proxmox = await open();
    const { id } = await proxmox.create("n1");
    await proxmox.list();
    pve.add(Number(id), "database");
    await proxmox.delete("n1", { id });
    expect([pve.named("database"), pve.isos.size]).toMatchObject([[{ status: "running" }], 0]);
  });

  it("spares a VM that takes over the id while the delete is under way", async () => {
    const proxmox = await open();
    const { id } = await proxmox.create("n1");
    pve.before = (request) =>
      void (/DELETE .*seed.iso/.test(request) && (pve.add(Number(id), "database").status = "stopped"));
    await proxmox.delete("n1", { id });
    expect(pve.named("database")).toHaveLength(1);
  });

  it("spares a person's clone of the machine, which has its name and description", async () => {
    const proxmox = await open();
    await proxmox.create("n1");
    pve.add(300, "n1", { description: pve.named("n1")[0].config.description });
    await proxmox.delete("n1");
    await expect(proxmox.delete("n1")).rejects.toMatchObject({ driverCode: "conflict" });
    expect([...pve.vms.keys()]).toEqual([9000, 300]);
  });

  it.each([
    ["is protected", { protection: 1 }, refusal("rejected", /is protected/)],
    ["is locked", { lock: "backup" }, refusal("unavailable", /locked \(backup\)/)],
    ["lends a disk to another VM", { scsi1: "disks:vm-120-disk-1" }, refusal("rejected", /VM 121 uses its disk/)],
    [
      "has another owner's mark",
      { description: "kubellows owner=dev group=a name=old vmid=120" },
      refusal("conflict", /of dev/),
    ],
  ])("does not even stop an adopted VM that %s", async (_case, config, error) => {
    pve.add(120, "old", config);
    pve.add(121, "neighbour", { scsi3: "disks:vm-120-disk-1,shared=1" });
    await expect((await open()).delete("old", { machine: { adopt: ["old"] } })).rejects.toMatchObject(error);
    expect(changes()).toEqual([]);
  });

  it("needs the id to choose between adopted namesakes", async () => {
    for (const vmid of [120, 121]) pve.add(vmid, "old");
    const proxmox = await open();
    const scope = { machine: { adopt: ["old"] } };
    await expect(proxmox.delete("old", scope)).rejects.toMatchObject(refusal("conflict", /120 and 121/));
    await proxmox.delete("old", { ...scope, id: "121" });
    await expect(proxmox.delete("old", { ...scope, id: "121" })).rejects.toMatchObject({ driverCode: "conflict" });
    expect([...pve.vms.keys()]).toEqual([9000, 120]);
  });
});

it.each([
  [{ url: "http://pve.example.com:8006" }, "must be an https URL"],
  [{ url: "https://root:hunter2@pve.example.com" }, "must hold no credentials"],
  [{ tokenId: "root@pam" }, "USER@REALM!TOKEN"],
  [{ tokenSecret: "a\r\nb" }, "secret alone"],
  [{ vmIds: { min: 300, max: 200 } }, "min must not be more than max"],
  [{ tls: { ca: "-----BEGIN CERTIFICATE-----\nMIIB" } }, "must be a certificate in PEM"],
  [{ tls: { ca: "absent.pem" } }, "must be a certificate in PEM"],
  [{ verify: false }, "verify"],
])("refuses the options %j", async (overrides, message) => {
  await expect(open(overrides)).rejects.toThrow(message);
});
