import { afterAll, beforeAll, beforeEach, describe, expect, it, jest } from "@jest/globals";
import { parse } from "yaml";
import driver from "../../../src/drivers/built-in/vsphere/index.js";
import { MARK_KEY } from "../../../src/drivers/built-in/vsphere/inventory.js";
import { machineUuidOf } from "../../../src/drivers/kit/hypervisor/ownership.js";
import { logIn } from "../../../src/drivers/built-in/vsphere/session.js";
import { driverCodeOf } from "../../../src/drivers/driver-error.js";
import { namePrefixOf } from "../../../src/drivers/runtime/driver-group.js";
import { testDriver } from "../../../src/testing/index.js";
import { describeScalingScenarios, testCrashInMidCreate } from "../../support/backend-scenarios.js";
import { eventually } from "../../support/eventually.js";
import { openHypervisor, refusal } from "../../support/hypervisor.js";
import { havePrograms } from "../../support/programs.js";
import { startVcenterSimulator, VSPHERE_MACHINE, type VcenterSimulator } from "../../support/vcenter-simulator.js";

jest.setTimeout(300_000);

const address = { ip: "192.0.2.10", prefixLength: 24, gateway: "192.0.2.1", nameservers: ["192.0.2.2"] };
const decoded = (base64: string) => Buffer.from(base64, "base64").toString();

(havePrograms("vcenter-simulator") ? describe : describe.skip)("the vsphere driver on govmomi's simulator", () => {
  let vcenter: VcenterSimulator;
  beforeAll(async () => void (vcenter = await startVcenterSimulator()));
  beforeEach(() => vcenter.behave());
  afterAll(() => vcenter.stop());

  const open = (options = {}) => openHypervisor(driver, { ...vcenter.options, ...options }, VSPHERE_MACHINE);
  const callsOf = async (method: string) => (await vcenter.calls()).filter((call) => call === method).length;

  it.each([true, false])(
    "passes the conformance kit in pages of two with fullClone %s, and leaves no file",
    async (fullClone) => {
      const before = await vcenter.files();
      const machine = { ...VSPHERE_MACHINE, fullClone };
      await testDriver({
        driver,
        options: vcenter.options,
        machine,
        userData: "#cloud-config\n",
        addresses: [address],
        machines: 5,
        strict: true,
      });
      expect(await callsOf("ContinueRetrievePropertiesEx")).toBeGreaterThan(0);
      expect(await callsOf("Logout")).toBeGreaterThan(0);
      expect(await vcenter.files()).toEqual(before);
    },
  );

  describe("a clone", () => {
    it("has the group's size, its datastore, user data and address, and the cloud controller's id", async () => {
      const vsphere = await open();
      const userData = `#cloud-config\nruncmd: ['echo "<ü>" && true']\n`;
      const scope = {
        group: "sized",
        machine: { datastore: "DC0/datastore/LocalDS_1/", resourcePool: "/DC0/host/DC0_C0" },
        capacity: { cpu: "3", memory: "2Gi", "ephemeral-storage": "20Gi" },
      };
      const { id } = await vsphere.create("sized-1", { ...scope, userData, address });
      const [vm] = await vcenter.vmsNamed("sized-1");
      expect(vm).toMatchObject({
        id,
        cpus: 3,
        memoryMib: 2048,
        powerState: "poweredOn",
        disks: [{ capacityInKB: 20 * 2 ** 20 }],
      });
      expect(vm.path).toMatch(/^\[LocalDS_1\]/);
      expect(decoded(vm.extraConfig["guestinfo.userdata"])).toBe(userData);
      const metadata = JSON.parse(decoded(vm.extraConfig["guestinfo.metadata"]));
      expect(metadata).toMatchObject({ "local-hostname": "sized-1", "network.encoding": "base64" });
      expect(parse(decoded(metadata.network)).ethernets.eth0.addresses).toEqual(["192.0.2.10/24"]);
      expect(await vsphere.list(scope)).toEqual([
        {
          name: "sized-1",
          id,
          state: "running",
          providerId: `vsphere://${vm.uuid}`,
          systemUuid: vm.uuid,
          addresses: [address.ip],
        },
      ]);
    });

    it.each([
      ["VM Network", "VM Network"],
      ["DC0_DVPG1", "DC0_DVPG1"],
      // The simulator puts the card on the port group behind an opaque network.
      ["DC0_NSX0", "DC0_NSXPG0"],
    ])("has its one card on the network %s", async (network, joined) => {
      const vsphere = await open();
      await vsphere.create("wired", { machine: { network: `/DC0/network/${network}` } });
      const [vm] = await vcenter.vmsNamed("wired");
      await vsphere.delete("wired");
      expect(vm.cards).toMatchObject([{ connectable: { startConnected: true } }]);
      expect(vm.networks.at(-1)).toBe(joined);
    });

    it("gets its user data under the key that its system reads", async () => {
      const machine = { userDataKey: "guestinfo.talos.config" };
      await (await open()).create("talos", { group: "talos", machine, userData: "version: v1alpha1" });
      const [{ extraConfig }] = await vcenter.vmsNamed("talos");
      expect(decoded(extraConfig["guestinfo.talos.config"])).toBe("version: v1alpha1");
    });

    it("is finished by a retry if it was left off, and restarted whether it is on or off", async () => {
      const vsphere = await open();
      const powerOff = () => vcenter.control("power-off", { path: "/DC0/vm/k8s/sleepy" });
      const { id } = await vsphere.create("sleepy");
      for (const revive of [vsphere.create, vsphere.restart]) {
        await powerOff();
        expect(await vsphere.list()).toMatchObject([{ state: "stopped" }]);
        await revive("sleepy");
        expect(await vcenter.vmsNamed("sleepy")).toMatchObject([{ id, powerState: "poweredOn" }]);
      }
      await vsphere.restart("sleepy");
      expect(await callsOf("ResetVM_Task")).toBe(1);
      await vsphere.delete("sleepy");
    });

    it.each(["delete", "create"] as const)("that another process began is awaited by a %s", async (operation) => {
      await vcenter.behave({ holdClones: true });
      const controller = new AbortController();
      const abandoned = (await open()).create("slow", { signal: controller.signal }).catch(() => "aborted");
      await eventually(async () => expect(await callsOf("CloneVM_Task")).toBe(1));
      controller.abort();
      expect(await abandoned).toBe("aborted");

      const vsphere = await open();
      const reads = await callsOf("RetrievePropertiesEx");
      const later = vsphere[operation]("slow");
      await eventually(async () => expect(await callsOf("RetrievePropertiesEx")).toBeGreaterThan(reads + 5));
      await vcenter.behave();
      await later;
      expect(await vcenter.vmsNamed("slow")).toHaveLength(operation === "create" ? 1 : 0);
      await vsphere.delete("slow");
    });
  });

  describe("a machine", () => {
    it("stays a member when it is renamed and moved, and a copy of it is never touched", async () => {
      const vsphere = await open();
      const { id } = await vsphere.create("wanderer");
      await vcenter.control("copy", { path: "/DC0/vm/k8s/wanderer", to: "/DC0/vm" });
      await vcenter.control("rename", { path: "/DC0/vm/k8s/wanderer", to: "a <b> & c" });
      await vcenter.control("move", { path: "/DC0/vm/k8s/a <b> & c", to: "/DC0/vm/elsewhere" });
      expect(await vsphere.list()).toMatchObject([{ name: "wanderer", id, state: "running" }]);
      await vsphere.delete("wanderer");
      expect(await vcenter.vmsNamed("a <b> & c")).toEqual([]);

      const [copy] = await vcenter.vmsNamed("wanderer");
      expect(await vsphere.list()).toMatchObject([{ id: copy.id, state: "unknown" }]);
      await expect(vsphere.delete("wanderer", { id: copy.id })).rejects.toMatchObject({ driverCode: "conflict" });
      await vcenter.control("rename", { path: "/DC0/vm/wanderer", to: "backup" });
      expect(await vsphere.list()).toEqual([]);
    });

    it("is unknown while its host is away, and is not deleted then", async () => {
      const vsphere = await open();
      await vsphere.create("stranded");
      await vcenter.control("connection", { path: "/DC0/vm/k8s/stranded", to: "disconnected" });
      expect(await vsphere.list()).toMatchObject([
        { state: "unknown", error: { message: expect.stringMatching(/disconnected/) } },
      ]);
      await expect(vsphere.delete("stranded")).rejects.toMatchObject(refusal("unavailable", /disconnected/));
      await vcenter.control("connection", { path: "/DC0/vm/k8s/stranded", to: "connected" });
      await vsphere.delete("stranded");
    });

    it("is destroyed without the volume of a pod", async () => {
      const vsphere = await open();
      const before = await vcenter.files();
      await vsphere.create("stateful");
      await vcenter.control("attach-volume", { path: "/DC0/vm/k8s/stateful" });
      const volume = (await vcenter.files()).filter((file) => !before.includes(file) && !file.startsWith("stateful/"));
      expect(volume).not.toEqual([]);
      await vsphere.delete("stateful");
      expect(await vcenter.files()).toEqual([...before, ...volume].sort());
    });

    it("that was there before is adopted, released and deleted, but a template is not", async () => {
      const vsphere = await open();
      const adopted = { machine: { adopt: ["old", "debian"] } };
      const released = { machine: { adopt: ["old"], release: ["old"] } };
      const [{ id, uuid }] = await vcenter.vmsNamed("old");
      await expect(vsphere.delete("old", { id })).rejects.toMatchObject({ driverCode: "conflict" });
      await expect(vsphere.delete("old", released)).rejects.toMatchObject({ driverCode: "conflict" });
      await expect(vsphere.delete("debian", adopted)).rejects.toMatchObject(refusal("conflict", /is a template/));
      expect(await vsphere.list(released)).toMatchObject([{ name: "old", disabled: true }]);
      expect(await vsphere.list(adopted)).toMatchObject([{ name: "old", id, providerId: `vsphere://${uuid}` }]);
      await vsphere.delete("old", adopted);
      expect(await vcenter.vmsNamed("old")).toEqual([]);
    });

    it("cannot take the name of someone else's VM", async () => {
      const create = (await open()).create("database", { machine: { folder: "/DC0/vm" } });
      await expect(create).rejects.toMatchObject(refusal("conflict", /not created by kubellows/));
    });
  });

  it.each([
    ["a full datastore", { cloneFault: "NoDiskSpace" }, "out-of-capacity"],
    ["a pool at its limit", { cloneFault: "InsufficientCpuResourcesFault" }, "out-of-capacity"],
    ["a cluster with no room to power on", { powerOnFault: "InsufficientFailoverResourcesFault" }, "out-of-capacity"],
    ["a missing privilege", { cloneFault: "NoPermission" }, "rejected"],
    ["a host that does not answer", { cloneFault: "HostCommunication" }, undefined],
  ])("leaves nothing behind when a task fails for %s", async (_cause, behaviour, code) => {
    const before = await vcenter.files();
    await vcenter.behave(behaviour);
    const error = await (await open()).create("unlucky").catch((error: unknown) => error);
    expect(error).toMatchObject({ message: expect.stringContaining(Object.values(behaviour)[0]) });
    expect(driverCodeOf(error)).toBe(code);
    expect(await vcenter.files()).toEqual(before);
  });

  it("logs in again, once, whichever call meets the expired session", async () => {
    const vsphere = await open();
    await vsphere.create("lasting");
    await vcenter.control("expire-sessions");
    const listings = await Promise.all([vsphere.list(), vsphere.list(), vsphere.list()]);
    expect(listings).toMatchObject(Array(3).fill([{ name: "lasting" }]));
    expect(await callsOf("Login")).toBe(2);
    await vsphere.delete("lasting");

    await vcenter.behave({ holdClones: true });
    const created = vsphere.create("lasting");
    await eventually(async () => expect(await callsOf("CloneVM_Task")).toBe(1));
    await vcenter.control("expire-sessions");
    await eventually(async () => expect(await callsOf("Login")).toBe(1));
    await vcenter.behave();
    await created;
    await vcenter.control("expire-sessions");
    await vsphere.delete("lasting");
    expect(await vcenter.vmsNamed("lasting")).toEqual([]);
  });

  it.each([
    ["a wrong password", { password: "wrong" }, refusal("rejected", /refused the login of kubellows@vsphere.local/)],
    ["an unknown authority", { tls: {} }, refusal("unavailable", /cannot connect .*certificate.* as tls.ca/)],
    ["another certificate", { tls: { fingerprint: "00".repeat(32) } }, refusal("unavailable", /not the pinned one/)],
  ])("names %s in the first listing", async (_case, options, error) => {
    await expect((await open(options)).list()).rejects.toMatchObject(error);
  });

  it.each([
    [{ template: "/DC0/vm/<gone>" }, /machine.template: \/DC0\/vm\/<gone> does not exist/],
    [{ network: "/DC0/network/gone" }, /machine.network: .* does not exist/],
    [{ datastore: "/DC0/vm/k8s" }, /machine.datastore: .* is a Folder, not a Datastore/],
    [{ folder: "/DC0/host" }, /machine.folder: .* cannot hold VMs/],
    [{ template: "/DC0/vm/no-snapshot", fullClone: false }, /has no snapshot/],
    [{ disk: "50Gi", fullClone: false }, /needs 51200Mi, but a linked clone's disk cannot grow/],
  ])("names what is wrong with %j in the first listing and in each create", async (machine, message) => {
    const vsphere = await open();
    await expect(vsphere.list({ machine })).rejects.toMatchObject(refusal("rejected", message));
    await expect(vsphere.create("never", { machine })).rejects.toMatchObject(refusal("rejected", message));
    expect(await vsphere.list({ machine })).toEqual([]);
  });

  it("never takes a folder that it cannot see for an empty one", async () => {
    const vsphere = await open();
    const list = () => vsphere.list({ machine: { folder: "/DC0/vm/hidden" } });
    for (const listing of [list, list]) await expect(listing()).rejects.toThrow(/machine.folder/);
  });

  it.each([
    ["out of order", { memoryMB: "64", numCPUs: "1" }, /Unexpected element tag "numCPUs" in VirtualMachineConfigSpec/],
    ["unknown", { cpus: "1" }, /Unexpected element tag "cpus"/],
    ["missing", { deviceChange: { operation: "add" } }, /Required property device is missing/],
    ["of the wrong type", { deviceChange: { device: { "@xsi:type": "OptionValue" } } }, /cannot have the type/],
  ])(
    "is held to the API's own types by a simulator that refuses an element that is %s",
    async (_fault, spec, message) => {
      const signal = new AbortController().signal;
      const { session } = await logIn(vcenter.options, signal);
      const [{ id }] = await vcenter.vmsNamed("database");
      const call = { method: "ReconfigVM_Task", on: { type: "VirtualMachine", id }, parameters: { spec } };
      await expect(session.call(call, signal)).rejects.toThrow(message);
    },
  );

  const backend = () => ({
    driver: { use: "vsphere", options: vcenter.options },
    machine: VSPHERE_MACHINE,
    machines: async () =>
      (await vcenter.vms()).map(({ name, powerState, uuid }) => ({
        name,
        isRunning: powerState === "poweredOn",
        providerId: `vsphere://${uuid}`,
      })),
  });
  testCrashInMidCreate(backend, async () => {
    await vcenter.behave({ holdClones: true });
    return { isUnderWay: async () => (await callsOf("CloneVM_Task")) > 0, release: () => vcenter.behave() };
  });
  describeScalingScenarios(backend);

  // Last, because the machines stay.
  it("lists 1,000 machines in five requests", async () => {
    const vsphere = await open();
    const names = Array.from({ length: 1000 }, (_, index) => `${namePrefixOf("prod", "many")}${index}`);
    await vsphere.list({ group: "many" });
    const vms = names.map((name) => {
      const mark = { owner: "prod", group: "many", name };
      return { name, instanceUuid: machineUuidOf(mark), extraConfig: { [MARK_KEY]: JSON.stringify(mark) } };
    });
    await vcenter.control("add", { path: VSPHERE_MACHINE.folder, vms });
    await vcenter.behave({ pageSize: 0 });
    const listed = await vsphere.list({ group: "many" });
    expect(listed.map(({ name }) => name).sort()).toEqual(names.sort());
    expect(await vcenter.calls()).toHaveLength(5);
  });
});
