import { afterEach, beforeEach, describe, expect, it } from "@jest/globals";
import driver from "../../../../../src/drivers/built-in/proxmox/index.js";
import { eventually } from "../../../../support/eventually.js";
import { openHypervisor, refusal } from "../../../../support/hypervisor.js";
import { ProxmoxStandIn, Refusal, TOKEN_ID } from "../../../../support/proxmox-stand-in.js";

const GIB = 2 ** 30;
let pve: ProxmoxStandIn;
let proxmox: Awaited<ReturnType<typeof openHypervisor>>;

beforeEach(async () => {
  pve = new ProxmoxStandIn();
  const options = { url: await pve.start(), tokenId: TOKEN_ID, tokenSecret: "secret", region: "lab" };
  proxmox = await openHypervisor(driver, options, { template: "debian", seedStorage: "seeds" });
});
afterEach(() => pve.stop());

const template = () => pve.vms.get(9000)!.config;
const addRoomierNode = (more = {}) => (pve.nodes.pve2 = { totalGib: 256, usedGib: 0, online: true, ...more });
const nodeOf = (name: string) => pve.named(name)[0].node;
const withDisk = { capacity: { cpu: "1", memory: "1Gi", "ephemeral-storage": "3Gi" } };

/** Fails the tasks of one type, on every node or with a text for each. */
function failTasks(type: string, texts: string | Record<string, string>) {
  pve.beforeTask = (actual, node) => {
    const text = typeof texts === "string" ? texts : texts[node];
    if (actual === type && text) throw new Error(text);
  };
}

describe("placement", () => {
  it("passes over a node with fewer CPUs than the machine, and is refused if all have", async () => {
    pve.nodes.pve1.maxcpu = 16;
    addRoomierNode({ maxcpu: 4 });
    await proxmox.create("n1", { machine: { cpus: 16 } });
    expect(nodeOf("n1")).toBe("pve1");
    await expect(proxmox.create("n2", { machine: { cpus: 17 } })).rejects.toMatchObject(
      refusal("rejected", /pve1 has 16 CPUs/),
    );
  });

  it("passes over a node in maintenance, and is out of capacity while all are", async () => {
    addRoomierNode({ hastate: "maintenance" });
    await proxmox.create("n1");
    expect(nodeOf("n1")).toBe("pve1");
    pve.nodes.pve1.hastate = "maintenance";
    expect(await proxmox.list()).toHaveLength(1);
    await expect(proxmox.create("n2")).rejects.toMatchObject(refusal("out-of-capacity", /in maintenance/));
  });

  it.each([
    ["efidisk0", "pve1"],
    ["tpmstate0", "pve1"],
    ["unused0", "pve2"],
  ])("with a local %s in the template uses %s, and still grows the boot disk", async (slot, node) => {
    addRoomierNode();
    delete template().boot;
    template()[slot] = "local:base-9000-disk-1,size=4M";
    await proxmox.create("n1", withDisk);
    expect(pve.named("n1")).toMatchObject([{ node, config: { scsi0: expect.stringContaining("3072M") } }]);
  });

  it("counts the memory that a VM holds on its host once, whatever its guest reports", async () => {
    pve.nodes.pve1 = { totalGib: 16, usedGib: 9, online: true };
    const cache = pve.add(120, "cache", { memory: 8192 });
    const scope = { machine: { memory: "4Gi" } };
    cache.usage = { mem: GIB };
    await expect(proxmox.create("n1", scope)).rejects.toMatchObject({ driverCode: "out-of-capacity" });
    cache.usage = { mem: GIB, memhost: 8 * GIB };
    await proxmox.create("n1", scope);
  });

  it.each([
    "could not find a free device for 'hostpci0'",
    "PCI device mapping not found for 'gpu'",
    "bridge 'vmbr1' does not exist\nstart failed: QEMU exited with code 1",
    "KVM virtualisation configured, but not available. Either disable in VM configuration or enable in BIOS.",
  ])("moves on to the next node when a start fails with %j", async (text) => {
    addRoomierNode();
    failTasks("qmstart", { pve2: text });
    await proxmox.create("n1");
    expect([pve.named("n1"), pve.isos.size]).toMatchObject([[{ node: "pve1", status: "running" }], 1]);
  });

  it("is out of capacity, and leaves nothing, when the only node with the device has none free", async () => {
    addRoomierNode();
    failTasks("qmstart", {
      pve1: "could not find a free device for 'hostpci0'",
      pve2: "PCI device mapping not found for 'gpu'",
    });
    await expect(proxmox.create("n1")).rejects.toMatchObject(refusal("out-of-capacity", /free device/));
    expect([pve.vms.size, pve.isos.size]).toEqual([1, 0]);
  });
});

describe("create", () => {
  it.each([
    "clone failed: cfs-lock 'storage-disks' error: got lock request timeout",
    "clone failed: 'storage-disks'-locked command timed out - aborting",
    "clone failed: can't lock file '/var/lock/pve-manager/pve-storage-disks' - got timeout",
    "cluster not ready - no quorum?",
  ])("clones again after, and is never rejected for: %s", async (text) => {
    let failures = 2;
    pve.beforeClone = () => {
      if (failures-- > 0) throw new Error(text);
    };
    await proxmox.create("n1");
    failures = Infinity;
    await expect(proxmox.create("n2")).rejects.toMatchObject({
      driverCode: "unavailable",
      message: expect.stringContaining(text),
    });
    expect(pve.vms.size).toBe(2);
  });

  it.each([
    ["resize", "command '/usr/bin/qemu-img resize -f qcow2 /mnt/vm-disk-0.qcow2 3221225472' failed: got timeout"],
    ["imgcopy", 'import failed: /usr/bin/scp: stat local "/var/tmp/pveupload-0a1b": No such file or directory'],
    ["qmstart", "storage 'disks' is not online"],
  ])("keeps its clone for the retry when a %s fails with: %s", async (type, text) => {
    failTasks(type, text);
    const error = await proxmox.create("n1", withDisk).catch((thrown) => thrown);
    expect([error.driverCode, error.message]).toEqual([undefined, expect.stringContaining(text)]);
    const [clone] = pve.named("n1");
    pve.beforeTask = () => {};
    await proxmox.create("n1", withDisk);
    expect(clone.status).toBe("running");
  });

  it.each([
    ["kvm: cannot set up guest memory 'pc.ram': Cannot allocate memory", "out-of-capacity", /guest memory/],
    ["  WARNING: You have not turned on protection against thin pools running out of space.", "rejected", /code 1$/],
  ])("judges a failed start by what its log says, here %j", async (line, code, message) => {
    failTasks("qmstart", `${line}\nstart failed: QEMU exited with code 1`);
    await expect(proxmox.create("n1")).rejects.toMatchObject(refusal(code, message));
  });

  it("goes on when the disk is larger already than its settings say", async () => {
    failTasks("resize", "shrinking disks is not supported");
    await proxmox.create("n1", withDisk);
    expect(pve.named("n1")).toMatchObject([{ status: "running" }]);
  });

  it("is rejected at once for a device that no token may clone", async () => {
    template().hostpci0 = "0000:3b:00.0,pcie=1";
    await expect(proxmox.create("n1")).rejects.toMatchObject(refusal("rejected", /only root .* resource mapping/));
  });

  it("gives a static address to the clone's own card, and lists it from the mark", async () => {
    await proxmox.create("n1", { address: { ip: "2001:db8::5", prefixLength: 64, nameservers: [] } });
    expect([...pve.isos.values()][0].toString()).toMatch(/macaddress: "bc:24:11:00:00:0a"[^]*"2001:db8::5\/64"/);
    expect(await proxmox.list()).toMatchObject([{ name: "n1", addresses: ["2001:db8::5"] }]);
    // A release that knows no addresses wants the mark alone on its line.
    expect(pve.named("n1")[0].config.description).toMatch(/^kubellows owner=prod group=workers name=n1 vmid=\d+$/m);
  });
});

describe("delete", () => {
  const destroys = () => pve.requests.filter((request) => /^DELETE .*qemu/.test(request));

  it("destroys one VM at a time on a storage, so that none leaves its disk", async () => {
    const names = ["n1", "n2", "n3"];
    for (const name of names) await proxmox.create(name);
    let free = () => {};
    pve.freeing = new Promise<void>((resolve) => (free = resolve));
    const deletes = Promise.all(names.map((name) => proxmox.delete(name)));
    const polls = () => pve.requests.filter((request) => request.includes("qmdestroy")).length;
    await eventually(() => expect([pve.isos.size, polls() > 3]).toEqual([0, true]));
    expect(destroys()).toHaveLength(1);
    free();
    await deletes;
    expect([pve.vms.size, pve.leftovers.size]).toEqual([1, 0]);
  });

  it("frees a disk that a destroy has left, or names it if the token may not", async () => {
    await proxmox.create("n1");
    const { id } = await proxmox.create("n2");
    pve.storageIsLocked = true;
    await proxmox.delete("n1");
    expect([pve.leftovers.size, proxmox.lines]).toEqual([0, []]);
    pve.before = (request) => {
      if (/^DELETE .*storage\/disks/.test(request))
        throw new Refusal(403, "Permission check failed (/storage/disks, Datastore.Allocate)");
    };
    await proxmox.delete("n2");
    expect(JSON.stringify(proxmox.lines)).toContain(`run pvesm free disks:vm-${id}-disk-0 on pve1`);
    expect(proxmox.lines).toMatchObject([{ error: expect.stringContaining("Datastore.Allocate") }]);
  });

  it("waits until HA has stopped the VM", async () => {
    await proxmox.create("n1");
    pve.named("n1")[0].haDelay = 3;
    await proxmox.delete("n1");
    expect([pve.vms.size, destroys().length]).toEqual([1, 1]);
  });
});

describe("restart", () => {
  it.each([
    ["running", {}, ["reset"]],
    ["off", { status: "stopped" }, ["start"]],
    ["paused by an I/O error", { qmpstatus: "io-error" }, ["stop", "start"]],
  ])("brings back a machine that is %s", async (_state, change, steps) => {
    await proxmox.create("n1");
    Object.assign(pve.named("n1")[0], change);
    pve.requests.length = 0;
    await proxmox.restart("n1");
    expect(pve.requests.flatMap((request) => /^POST .*\/(\w+)$/.exec(request)?.[1] ?? [])).toEqual(steps);
  });

  it("leaves alone a machine that is being backed up, or is someone else's", async () => {
    await proxmox.create("n1");
    pve.named("n1")[0].config.lock = "backup";
    pve.add(120, "database");
    pve.requests.length = 0;
    await expect(proxmox.restart("n1")).rejects.toMatchObject(refusal("unavailable", /locked \(backup\)/));
    await expect(proxmox.restart("database")).rejects.toMatchObject({ driverCode: "conflict" });
    expect(pve.requests.filter((request) => !request.startsWith("GET"))).toEqual([]);
  });
});
