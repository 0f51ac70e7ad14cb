import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, it } from "@jest/globals";
import driver from "../../../src/drivers/built-in/libvirt/index.js";
import { testDriver } from "../../../src/testing/index.js";
import { eventually } from "../../support/eventually.js";
import { openHypervisor, refusal, spareAddresses } from "../../support/hypervisor.js";
import { startKubellows } from "../../support/kubellows-process.js";
import { haveLibvirt, startLibvirtd, type Libvirtd } from "../../support/libvirtd.js";
import { findProgram, havePrograms } from "../../support/programs.js";
import { scratchDirectory } from "../../support/scratch.js";
import { haveGuestKernel, seedReaderGuest } from "../../support/seed-reader-guest.js";

// Emulated, because CI has no KVM. With nothing to boot, a guest idles in its firmware.
const domainXml = '<domain type="qemu"><os><type>hvm</type></os></domain>';
const machine = { baseImage: "base.qcow2", networks: [], domainXml };

(haveLibvirt() && havePrograms("bsdtar") ? describe : describe.skip)("the libvirt driver on a real libvirtd", () => {
  const realPath = process.env.PATH;
  let a: Libvirtd;
  let b: Libvirtd;

  beforeAll(async () => {
    [a, b] = await Promise.all([startLibvirtd(), startLibvirtd()]);
  });
  afterEach(async () => {
    process.env.PATH = realPath;
    await Promise.all([a.reset(), b.reset()]);
  });
  afterAll(() => Promise.all([a.stop(), b.stop()]));

  const open = (hosts: object[] = [{ uri: a.uri }], options = {}) =>
    openHypervisor(driver, { hosts, ...options }, machine);
  const seedOf = (name: string) =>
    join(
      a.pool,
      a.files().find((file) => file.startsWith(name) && file.endsWith(".iso"))!,
    );
  const addVolume = (name: string, ...extra: string[]) =>
    a.virsh("vol-create-as", "default", name, "16M", "--format", "qcow2", ...extra);
  const disk = (file: string, dev: string, extra = "") =>
    `<disk type="file" device="disk"><driver type="raw"/><source file="${a.pool}/${file}"/><target dev="${dev}"/>${extra}</disk>`;
  const defineByHand = (name: string, devices = "", extra = "", os = "") =>
    a.define(
      `<domain type="qemu"><name>${name}</name>${extra}<memory unit="MiB">32</memory><os><type>hvm</type>${os}</os><devices>${devices}</devices></domain>`,
    );

  /** A host on which machines have so much memory to share. */
  async function withRoom(host: Libvirtd, mebibytes: number) {
    const totalKib = Number(/Memory size: +(\d+)/.exec(await host.virsh("nodeinfo"))![1]);
    return { uri: host.uri, reservedMemory: `${totalKib - mebibytes * 1024}Ki` };
  }

  /** Puts a script before the real virsh, in which $3 is the command and $REAL the real program. */
  function interposeVirsh(script: string) {
    process.env.PATH = realPath;
    const folder = scratchDirectory();
    writeFileSync(join(folder, "virsh"), `#!/bin/sh\nREAL=${findProgram("virsh")}\n${script}\nexec $REAL "$@"\n`, {
      mode: 0o755,
    });
    process.env.PATH = folder + delimiter + realPath;
  }

  it("passes the conformance kit on two hosts, and leaves no volume", async () => {
    const capacity = { cpu: "1", memory: "64Mi" };
    const template = { capacity, allocatable: capacity, labels: {}, taints: [] };
    await testDriver({
      driver,
      options: { hosts: [{ uri: a.uri }, { uri: b.uri }] },
      machine,
      template,
      strict: true,
      machines: 4,
      addresses: spareAddresses(4),
    });
    for (const host of [a, b]) expect([await host.domains(), host.files()]).toEqual([[], ["base.qcow2"]]);
  }, 180_000);

  (haveGuestKernel() ? it : it.skip)(
    "boots a guest of the template's size, which reads its seed",
    async () => {
      const guest = seedReaderGuest(a.home);
      const libvirt = await open();
      const userData = `#cloud-config\n# grüße\n${"# padding\n".repeat(600)}`;
      const scope = {
        machine: { domainXml: guest.domainXml },
        capacity: { cpu: "1500m", memory: "256Mi", "ephemeral-storage": "1Gi" },
      };
      await libvirt.create("node-1", { ...scope, userData });
      const output = await eventually(
        () => {
          const text = readFileSync(guest.consoleLog, "utf8");
          expect(text).toContain("finished");
          return text;
        },
        { timeoutMs: 120_000 },
      );
      const [listed] = await libvirt.list(scope);
      expect(output).toMatch(/label=.*cidata/);
      expect(output).toContain(`uuid=${listed.systemUuid}`);
      expect(output).toContain(`cpus=2 sectors=${2 ** 30 / 512}`);
      expect(output).toContain('local-hostname: "node-1"');
      expect(output).toContain(createHash("sha256").update(userData).digest("hex"));
    },
    180_000,
  );

  it("completes, after a restart, a create that was killed at any step", async () => {
    const steps = ["autostart", "define", "start", "vol-create", "vol-upload"];
    for (const step of steps) {
      // The upload is the one step that can be half done.
      const cut = step === "vol-upload" ? 'truncate -s 20000 "${6#--file=}"; ' : "";
      interposeVirsh(`if [ "$3" = ${step} ]; then ${cut}$REAL "$@"; kill -9 $$; fi`);
      await expect((await open()).create(step, { userData: step })).rejects.toThrow("killed");
      process.env.PATH = realPath;

      const libvirt = await open();
      expect(await libvirt.list()).toContainEqual(expect.objectContaining({ name: step }));
      await libvirt.create(step, { userData: step });
      expect(await libvirt.list()).toContainEqual(expect.objectContaining({ name: step, state: "running" }));
      expect(execFileSync("bsdtar", ["-xOf", seedOf(step), "user-data"], { encoding: "utf8" })).toBe(step);
    }
    expect([await a.domains(), a.files().length]).toEqual([steps, 1 + 2 * steps.length]);
  }, 120_000);

  it("serves a scale-up across a crash in mid-create, a release and a scale-down", async () => {
    const state = { directory: scratchDirectory() };
    const serve = (release: string[] = []) =>
      startKubellows({
        state,
        drivers: { rack: { use: "libvirt", pollInterval: "1s", options: { hosts: [{ uri: a.uri }] } } },
        groups: [
          {
            id: "workers",
            driver: "rack",
            maxSize: 2,
            machine: { ...machine, release },
            template: { capacity: { cpu: 1, memory: "64Mi" } },
          },
        ],
      });
    interposeVirsh('[ "$3" = start ] && { kill -9 $PPID; exit 1; }');
    const crashing = await serve();
    await eventually(async () => expect(await crashing.client.targetSize("workers")).toBe(0));
    await crashing.client.increaseSize("workers", 2);
    await crashing.exited;
    process.env.PATH = realPath;

    const restarted = await serve();
    const running = { status: { instanceState: "instanceRunning" } };
    await eventually(
      async () => expect(await restarted.client.instances("workers")).toMatchObject([running, running]),
      { timeoutMs: 90_000 },
    );
    await restarted.stop();
    const [released] = await a.domains();

    const { client, stop } = await serve([released]);
    await eventually(async () => expect(await client.targetSize("workers")).toBe(1));
    await client.deleteNodes("workers", [{ providerID: (await client.instances("workers"))[0].id }]);
    await eventually(async () => expect([await a.domains(), a.files().length]).toEqual([[released], 3]));
    await stop();
  }, 180_000);

  it("leaves no volume of an unfinished create, an interrupted delete or a domain undefined by hand", async () => {
    const libvirt = await open();
    interposeVirsh('[ "$3" = start ] && kill -9 $$; [ "$3" = vol-delete ] && { $REAL "$@"; kill -9 $$; }');
    for (const name of ["node-1", "node-2"]) await expect(libvirt.create(name)).rejects.toThrow("killed");
    await expect(libvirt.delete("node-1")).rejects.toThrow("killed");
    process.env.PATH = realPath;
    await a.virsh("undefine", "node-2");
    expect(await libvirt.list()).toMatchObject([{ name: "node-1", state: "stopped" }]);

    for (const name of ["node-1", "node-2"]) await libvirt.delete(name);
    expect([await a.domains(), a.files()]).toEqual([[], ["base.qcow2"]]);
  });

  it("starts the default domain, once KVM is swapped for emulation", async () => {
    interposeVirsh(`[ "$3" = define ] && sed -i 's/"kvm"/"qemu"/; s/host-passthrough/maximum/' "\${4#--file=}"`);
    const libvirt = await open();
    await libvirt.create("node-1", { machine: { domainXml: undefined } });
    expect(await a.virsh("dominfo", "node-1")).toMatch(/State: +running[^]*Autostart: +enable/);
    expect(await a.virsh("dumpxml", "node-1")).toMatch(/<video>\s*<model type='vga'/);
  });

  it("keeps user data off command lines and out of files that others can read", async () => {
    const record = join(scratchDirectory(), "calls");
    interposeVirsh(`echo "$@" >> ${record}; [ "$3" = vol-upload ] && stat -c mode=%a "\${6#--file=}" >> ${record}`);
    const libvirt = await open();
    await libvirt.create("node-1", { userData: "top-secret" });
    expect(readFileSync(record, "utf8")).toContain("mode=600");
    expect(readFileSync(record, "utf8")).not.toContain("top-secret");
    expect(statSync(seedOf("node-1")).mode & 0o777).toBe(0o600);
    expect(readdirSync(libvirt.directory)).toEqual(["last-seen.json"]);
    expect(readFileSync(join(libvirt.directory, "last-seen.json"), "utf8")).not.toContain("top-secret");
  });

  it("spreads overlapping creates by free memory, and is out of capacity when the hosts are full", async () => {
    const libvirt = await open([await withRoom(a, 150), await withRoom(b, 100)]);
    const results = await Promise.allSettled(["n1", "n2", "n3", "n4"].map((name) => libvirt.create(name)));
    expect(results.filter(({ status }) => status === "rejected")).toMatchObject([
      { reason: refusal("out-of-capacity", /no host has 64Mi of memory free/) },
    ]);
    expect([(await a.domains()).length, (await b.domains()).length]).toEqual([2, 1]);
    expect([a.files().length, b.files().length]).toEqual([5, 3]);
  });

  it("takes back a create that the host has no disk space for, or cannot start", async () => {
    const libvirt = await open();
    const noNetwork = { machine: { networks: [{ network: "absent" }] } };
    await expect(libvirt.create("node-1", noNetwork)).rejects.toMatchObject(refusal("rejected", /absent/));
    const noAddress = { machine: { networkConfig: "{{ kubellows.ip }}" } };
    await expect(libvirt.create("node-3", noAddress)).rejects.toMatchObject(refusal("rejected", /kubellows.ip/));
    interposeVirsh('[ "$3" = vol-upload ] && { echo "error: No space left on device" >&2; exit 1; }');
    await expect(libvirt.create("node-2")).rejects.toMatchObject(refusal("out-of-capacity", /No space left/));
    expect([await a.domains(), a.files()]).toEqual([[], ["base.qcow2"]]);
  });

  it("moves on to the next host when the roomiest has no disk space", async () => {
    const libvirt = await open([await withRoom(a, 200), await withRoom(b, 100)]);
    interposeVirsh(
      `[ "$2 $3" = "--connect=${a.uri} vol-upload" ] && { echo "error: No space left on device" >&2; exit 1; }`,
    );
    await libvirt.create("node-1");
    expect([await a.domains(), a.files(), await b.domains()]).toEqual([[], ["base.qcow2"], ["node-1"]]);
  });

  it("makes one machine when two processes create one name at once", async () => {
    const [one, other] = [await open(), await open()];
    await Promise.allSettled([one.create("node-1"), other.create("node-1")]);
    await one.create("node-1");
    expect(await one.list()).toMatchObject([{ name: "node-1", state: "running" }]);
    expect(a.files()).toHaveLength(3);
  });

  it("neither hides, copies nor claims to delete a machine whose host has never answered", async () => {
    await (await open([{ uri: a.uri, cordoned: true }, { uri: b.uri }])).create("node-1");
    await b.halt();
    const libvirt = await open([{ uri: a.uri }, { uri: b.uri }]);
    const unreachable = {
      driverCode: "unavailable",
      message: expect.stringContaining(`cannot reach libvirt at ${b.uri}`),
    };
    await expect(libvirt.list()).rejects.toMatchObject(unreachable);
    await expect(libvirt.create("node-1")).rejects.toMatchObject(unreachable);
    await expect(libvirt.delete("node-1")).rejects.toMatchObject(unreachable);

    await b.start();
    await eventually(async () => expect(await libvirt.list()).toMatchObject([{ name: "node-1", state: "running" }]));
    await libvirt.create("node-1");
    expect([await a.domains(), await b.domains()]).toEqual([[], ["node-1"]]);
  });

  it("lists a silent host's machines as unknown, even after a restart, while the other host goes on", async () => {
    const hosts = [await withRoom(a, 100), await withRoom(b, 200)];
    const first = await open(hosts);
    const address = { ip: "192.0.2.20", prefixLength: 24, nameservers: [] };
    const { id } = await first.create("node-1", { address });
    await b.halt();
    const libvirt = await openHypervisor(driver, { hosts }, machine, first.directory);
    const reason = /cannot reach libvirt at/;
    const error = { code: "unreachable", message: expect.stringMatching(reason) };
    const unknown = { name: "node-1", id, systemUuid: id, state: "unknown", error, addresses: ["192.0.2.20"] };
    expect(await libvirt.list()).toEqual([unknown]);
    for (const call of [libvirt.create, libvirt.delete, libvirt.restart]) {
      await expect(call("node-1")).rejects.toMatchObject(refusal("unavailable", reason));
    }
    await libvirt.create("node-2");
    expect(await libvirt.list()).toMatchObject([{ name: "node-2", state: "running" }, unknown]);
    await libvirt.delete("node-2");
    expect(await libvirt.list()).toEqual([unknown]);

    await b.start();
    await eventually(async () => expect(await libvirt.list()).toMatchObject([{ name: "node-1", state: "running" }]));
  }, 120_000);

  it("does not call a machine gone that may have migrated to a silent host, nor wait for that host", async () => {
    const libvirt = await open([{ uri: a.uri }, { uri: b.uri, cordoned: true }]);
    await libvirt.create("node-1");
    await b.halt();
    await a.virsh("destroy node-1; undefine node-1");
    for (let listing = 0; listing < 2; listing++)
      expect(await libvirt.list()).toMatchObject([{ name: "node-1", state: "unknown" }]);
    const record = join(scratchDirectory(), "calls");
    interposeVirsh(`echo "$2" >> ${record}`);
    await libvirt.create("node-2");
    expect(readFileSync(record, "utf8")).not.toContain(b.uri);
  });

  it("restarts a machine that is paused, saved or off, and a transient one without losing it", async () => {
    const libvirt = await open();
    const { id } = await libvirt.create("node-1");
    for (const halt of ["suspend", "managedsave", "destroy"]) {
      await a.virsh(halt, "node-1");
      await libvirt.restart("node-1");
      expect(await libvirt.list()).toMatchObject([{ id, state: "running" }]);
      expect(await a.virsh("domstate", "--reason", "node-1")).not.toContain("restored");
    }
    await a.virsh("undefine", "node-1");
    await libvirt.restart("node-1");
    expect(await libvirt.list()).toMatchObject([{ id, state: "running" }]);
    await expect(libvirt.restart("node-2")).rejects.toMatchObject(refusal("rejected", /no machine named node-2/));
  }, 120_000);

  it("deletes the files that external snapshots put on top of a machine's disk", async () => {
    const libvirt = await open();
    await libvirt.create("node-1");
    await a.virsh("snapshot-create-as", "node-1", "one", "--disk-only", `--diskspec=vda,file=${a.pool}/backup.qcow2`);
    await a.virsh("snapshot-create-as", "node-1", "two", "--disk-only");
    expect(a.files()).toHaveLength(5);
    await libvirt.delete("node-1");
    expect([await a.domains(), a.files()]).toEqual([[], ["base.qcow2"]]);
  });

  it("makes machines of the template's size, each with its own identity, from the XML of a running guest", async () => {
    await addVolume("golden.img");
    const uuid = "0f0e0d0c-0b0a-4908-8706-050403020100";
    await defineByHand(
      "golden",
      `${disk("golden.img", "vda", '<boot order="1"/>')}<disk device="cdrom"><target dev="sda" bus="sata"/></disk>
      <interface type="user"><mac address="52:54:00:00:00:01"/><boot order="2"/></interface>`,
      `<uuid>${uuid}</uuid><genid/><vcpu current="1">4</vcpu><cpu><topology sockets="1" cores="2" threads="2"/></cpu>
      <sysinfo type="smbios"><system><entry name="uuid">${uuid}</entry></system></sysinfo>`,
    );
    await a.virsh("start", "golden");
    const scope = {
      machine: { domainXml: await a.virsh("dumpxml", "golden") },
      capacity: { cpu: "2", memory: "64Mi" },
    };
    const libvirt = await open();
    await libvirt.create("node-1", { ...scope, address: { ip: "192.0.2.20", prefixLength: 24, nameservers: [] } });

    const xml = await a.virsh("dumpxml", "node-1");
    expect(await a.virsh("dominfo", "node-1")).toMatch(/running\nCPU\(s\): +2\n[^]*Used memory: +65536 KiB/);
    expect(xml).not.toMatch(/golden|52:54:00:00:00:01|0f0e0d0c/);
    expect(xml).toMatch(/<target dev='vda' bus='virtio'\/>\s*<boot order='1'/);
    const networkConfig = execFileSync("bsdtar", ["-xOf", seedOf("node-1"), "network-config"], { encoding: "utf8" });
    expect(networkConfig).toContain(`macaddress: "${/<mac address='(.*?)'/.exec(xml)![1]}"`);
  });

  it("takes back a machine whose NUMA cells give it another size than the template's", async () => {
    const cells = '</os><cpu><numa><cell id="0" cpus="0" memory="128" unit="MiB"/></numa></cpu>';
    const scope = { machine: { domainXml: domainXml.replace("</os>", cells) } };
    await expect((await open()).create("node-1", scope)).rejects.toMatchObject(
      refusal("rejected", /128Mi of memory, not 64Mi/),
    );
    expect([await a.domains(), a.files()]).toEqual([[], ["base.qcow2"]]);
  });

  it("keeps a machine whose start met a busy libvirt, and is out of capacity when its device is taken", async () => {
    const failStart = (text: string) => interposeVirsh(`[ "$3" = start ] && { echo "error: ${text}" >&2; exit 1; }`);
    const libvirt = await open();
    failStart(
      "Timed out during operation: cannot acquire state change lock (held by monitor=remoteDispatchDomainCreate)",
    );
    await expect(libvirt.create("node-1")).rejects.toMatchObject(refusal("unavailable", /state change lock/));
    failStart("Requested operation is not valid: PCI device 0000:3b:00.0 is in use by driver QEMU, domain gpu-1");
    await expect(libvirt.create("node-2")).rejects.toMatchObject(refusal("out-of-capacity", /is in use/));
    expect(await a.domains()).toEqual(["node-1"]);
  });

  it("names a host that does not answer in time", async () => {
    interposeVirsh("exec sleep 60");
    const libvirt = await open(undefined, { readTimeout: "100ms" });
    await expect(libvirt.list()).rejects.toMatchObject(
      refusal("unavailable", /libvirt-sock did not answer within 100ms/),
    );
  });

  it("lists more domains than one virsh command line can ask about", async () => {
    const names = Array.from({ length: 1000 }, (_, n) => `old-${n}`);
    const domains = names.map((name, n) => {
      const uuid = `00000000-0000-4000-8000-${String(n).padStart(12, "0")}`;
      return `<domain type="test"><name>${name}</name><uuid>${uuid}</uuid><memory>1024</memory><os><type>hvm</type></os></domain>`;
    });
    // virsh's built-in mock hypervisor, which starts no processes.
    const file = join(scratchDirectory(), "host.xml");
    writeFileSync(file, `<node>${domains.join("")}</node>`);
    const libvirt = await open([{ uri: `test://${file}`, cordoned: true }]);
    expect((await libvirt.list({ machine: { adopt: names } })).map(({ name }) => name).sort()).toEqual(names.sort());
  }, 120_000);

  it("fails a listing in which a domain could not be read", async () => {
    await defineByHand("other");
    interposeVirsh(`case "$3" in *dumpxml*) exec $REAL "$1" "$2" "$(echo "$3" | sed s/dumpxml/domjobabort/)";; esac`);
    await expect((await open()).list()).rejects.toThrow("exists but could not be read");
  });

  it("says that virsh is missing", async () => {
    process.env.PATH = scratchDirectory();
    await expect((await open()).list()).rejects.toThrow("cannot run virsh: it is not installed, or not on PATH");
  });

  it("reports a missing base image or pool once, and still lists and deletes machines", async () => {
    const libvirt = await open();
    await libvirt.create("node-1");
    const scope = { machine: { baseImage: "gone.qcow2" } };
    const missing = refusal("rejected", /the base image gone.qcow2 is not in the pool default/);
    await expect(libvirt.list(scope)).rejects.toMatchObject(missing);
    expect(await libvirt.list(scope)).toMatchObject([{ name: "node-1" }]);
    await expect(libvirt.create("node-2", scope)).rejects.toMatchObject(missing);

    const moved = { machine: { pool: "other" } };
    await expect(libvirt.list(moved)).rejects.toThrow("the storage pool other does not exist");
    await libvirt.delete("node-1", moved);
    expect([await a.domains(), a.files()]).toEqual([[], ["base.qcow2"]]);
  });

  it("keeps markup, quotes and virsh syntax in names as text", async () => {
    const baseImage = `--a b'; undefine victim; "<&amp;>\\é.qcow2`;
    await defineByHand("victim", "", "<description>&lt;/domain&gt;\n&lt;domain&gt;running</description>");
    const odd = `x'; undefine victim; echo "<&>`;
    for (const file of [baseImage, `${odd}.img`]) writeFileSync(join(a.pool, file), Buffer.alloc(2 ** 20));
    await a.virsh("pool-refresh", "default");
    const escaped = odd.replace("&", "&amp;").replace("<", "&lt;").replace('"', "&quot;");
    await defineByHand(escaped, disk(`${escaped}.img`, "vda"));
    const libvirt = await open();
    const scope = { owner: `o"><a b='&amp;`, machine: { baseImage, adopt: [odd] } };

    await libvirt.create("node-1", scope);
    expect((await libvirt.list(scope)).map(({ name }) => name).sort()).toEqual(["node-1", odd]);
    await expect(libvirt.create("../x; y", scope)).rejects.toMatchObject(refusal("rejected", /not a DNS label/));
    for (const name of ["node-1", odd, "--all"]) await libvirt.delete(name, scope);
    expect([await a.domains(), a.files()]).toEqual([["victim"], [baseImage, "base.qcow2"]]);
  });

  it("deletes an adopted machine's own disks, and no base image, shared or visiting one", async () => {
    const kept = ["claim-7.img", "old-backing.img", "old-shareable.img", "old-used.img"];
    for (const name of ["system.img", "old-data.img", ...kept]) await addVolume(name);
    await addVolume("clone.img", "--backing-vol", "old-backing.img", "--backing-vol-format", "qcow2");
    const disks = ["system.img", "old-data.img", ...kept].map((file, index) =>
      disk(file, `vd${"abcdef"[index]}`, file === "old-shareable.img" ? "<shareable/>" : ""),
    );
    await defineByHand("old", disks.join(""));
    await defineByHand("neighbour", disk("old-used.img", "vda"));
    await defineByHand("golden", disk("base.qcow2", "vda"));
    const libvirt = await open();
    const scope = { machine: { adopt: ["old", "golden", "absent"] } };

    const listed = await libvirt.list(scope);
    expect(listed.find(({ name }) => name === "old")).toMatchObject({ systemUuid: await a.virsh("domuuid", "old") });
    expect(listed).toHaveLength(2);
    await expect(libvirt.delete("old", { ...scope, id: "an-earlier-machine" })).rejects.toMatchObject({
      driverCode: "conflict",
    });
    for (const { name, id } of listed) await libvirt.delete(name, { ...scope, id });
    expect([await a.domains(), a.files()]).toEqual([["neighbour"], ["base.qcow2", ...kept, "clone.img"].sort()]);
    expect(JSON.stringify(libvirt.lines)).toContain("claim-7.img");
  });

  it("keeps the first disk of an adopted machine that boots from the network, and no disk that it made", async () => {
    for (const name of ["claim-7.img", "claim-8.img"]) await addVolume(name);
    await defineByHand("pxe", disk("claim-7.img", "vda"), "", '<boot dev="network"/>');
    await defineByHand("ipxe", `${disk("claim-8.img", "vda")}<interface type="user"><boot order="1"/></interface>`);
    const libvirt = await open();
    const scope = {
      machine: { adopt: ["pxe", "ipxe"], domainXml: domainXml.replace("</os>", '<boot dev="network"/></os>') },
    };
    await libvirt.create("node-1", scope);

    for (const name of ["pxe", "ipxe", "node-1"]) await libvirt.delete(name, scope);
    expect([await a.domains(), a.files()]).toEqual([[], ["base.qcow2", "claim-7.img", "claim-8.img"]]);
    expect(JSON.stringify(libvirt.lines)).toMatch(/claim-7.img.*claim-8.img/);
  });

  it("touches no machine that is released, another's, or a copy of its own", async () => {
    const libvirt = await open();
    const { id } = await libvirt.create("node-1");
    const xml = await a.virsh("dumpxml", "--inactive", "node-1");
    await a.define(xml.replace("<name>node-1<", "<name>copy<").replace(`<uuid>${id}</uuid>`, ""));
    const released = { machine: { release: ["node-1"] } };
    const stranger = { owner: "staging", machine: { adopt: ["node-1"] } };

    expect(await libvirt.list(released)).toMatchObject([{ name: "node-1", disabled: true }]);
    expect(await libvirt.list(stranger)).toEqual([]);
    await expect(libvirt.delete("node-1", released)).rejects.toMatchObject(refusal("conflict", /machine.release/));
    await expect(libvirt.delete("node-1", stranger)).rejects.toMatchObject(refusal("conflict", /workers of prod/));
    await expect(libvirt.delete("copy")).rejects.toMatchObject(refusal("conflict", /not created by kubellows/));
    await expect(libvirt.create("copy")).rejects.toMatchObject({ driverCode: "conflict" });
    expect(await libvirt.list()).toEqual([{ name: "node-1", id, systemUuid: id, state: "running" }]);
    expect([await a.domains(), a.files().length]).toEqual([["copy", "node-1"], 3]);

    await a.virsh("metadata", "node-1", "https://kubellows.dev/libvirt/v1", "--remove", "--live", "--config");
    expect(await libvirt.list()).toEqual([]);
  });
});
