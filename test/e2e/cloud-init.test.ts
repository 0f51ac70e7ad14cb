import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { join } from "node:path";
import { describe, expect, it } from "@jest/globals";
import { loadConfig } from "../../src/config/load-config.js";
import driver from "../../src/drivers/built-in/libvirt/index.js";
import { networkConfigOf } from "../../src/drivers/kit/hypervisor/network-config.js";
import { packagePath } from "../../src/support/package-path.js";
import { eventually } from "../support/eventually.js";
import { openHypervisor } from "../support/hypervisor.js";
import { haveLibvirt, startLibvirtd } from "../support/libvirtd.js";
import { havePrograms } from "../support/programs.js";
import { scratchDirectory } from "../support/scratch.js";
import { read } from "../unit/config/fixtures.js";

/** What test/support/build-cloud-init-guest.sh has built. */
const GUEST = process.env.KUBELLOWS_TEST_GUEST;

const V4 = { ip: "192.0.2.20", prefixLength: 24, gateway: "192.0.2.1", nameservers: ["192.0.2.2"] };
const V6 = { ip: "2001:db8::20", prefixLength: 64, gateway: "fe80::1", nameservers: ["2001:db8::53"] };

/** Runs cloud-init in a new folder that has the text as `input`, and gives all that it printed or wrote there. */
function cloudInit(args: string, input: string) {
  const cwd = scratchDirectory();
  writeFileSync(join(cwd, "input"), input);
  const printed = execFileSync("cloud-init", args.split(" "), { cwd, encoding: "utf8", stdio: "pipe" });
  const written = readdirSync(cwd, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && entry.name !== "input")
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8"));
  return [printed, ...written].join("\n");
}

(havePrograms("cloud-init") ? describe : describe.skip)("cloud-init's own tools", () => {
  it.each(["kubeadm", "rke2"])("accept the user data of the %s example", async (example) => {
    const [group] = (await loadConfig(packagePath(`examples/joining/${example}/kubellows.yaml`))).groups;
    const userData = group.userData!.render({ name: "worker-1", joinToken: "abcdef.0123456789abcdef" });
    expect(cloudInit("schema --config-file input", userData)).toContain("Valid");
    expect(() => cloudInit("schema --config-file input", userData.replace("permissions", "rights"))).toThrow("rights");
  });

  describe.each([V4, V6])("turn the network-config for $ip", (address) => {
    it.each([
      ["netplan", "ubuntu"],
      ["eni", "debian"],
      ["sysconfig", "rhel"],
      ["network-manager", "rhel"],
    ])("into a configuration for %s", (renderer, distro) => {
      const config = networkConfigOf({ name: "m1", address }, undefined, "52:54:00:12:34:56")!;
      const output = cloudInit(`devel net-convert -p input -k yaml -d out -D ${distro} -O ${renderer}`, config);
      for (const value of [address.ip, address.gateway, ...address.nameservers]) expect(output).toContain(value);
    });
  });
});

const USER_DATA = `#cloud-config
runcmd:
  - |
    exec >/dev/ttyS1
    echo "hostname=$(hostname) user-data={{ kubellows.name }},{{ kubellows.ip }}"
    ip -brief address
    ip -4 route show default
    ip -6 route show default
    grep nameserver /run/systemd/resolve/resolv.conf
    echo finished
`;

(GUEST && haveLibvirt() ? it : it.skip).each([V4, V6])(
  "a guest with cloud-init takes its host name, its user data and the address $ip",
  async (address) => {
    const host = await startLibvirtd();
    // The card's cable ends here, so the guest can reach nothing.
    const cable = createServer((socket) => socket.on("error", () => {}).resume()).listen(0, "127.0.0.1");
    await once(cable, "listening");
    try {
      for (const file of ["disk.qcow2", "vmlinuz", "initrd"]) copyFileSync(join(GUEST!, file), join(host.pool, file));
      await host.virsh("pool-refresh", "default");
      const report = join(host.home, "report");
      const domainXml = `<domain type="qemu">
        <os><type>hvm</type><kernel>${host.pool}/vmlinuz</kernel><initrd>${host.pool}/initrd</initrd>
          <cmdline>console=ttyS0 no_timer_check systemd.mask=systemd-networkd-wait-online.service</cmdline></os>
        <features><acpi/></features>
        <devices>
          <interface type="client"><source address="127.0.0.1" port="${(cable.address() as AddressInfo).port}"/><model type="virtio"/></interface>
          <serial type="file"><source path="${host.home}/console"/></serial>
          <serial type="file"><source path="${report}"/></serial>
          <rng model="virtio"><backend model="random">/dev/urandom</backend></rng>
        </devices>
      </domain>`;
      const { ip, ...network } = address;
      const [group] = (await read({ group: { userData: USER_DATA, addresses: { ranges: [ip], ...network } } })).groups;
      const libvirt = await openHypervisor(
        driver,
        { hosts: [{ uri: host.uri }] },
        { baseImage: "disk.qcow2", networks: [], domainXml },
      );
      const userData = group.userData!.render({ name: "worker-1", address });
      await libvirt.create("worker-1", { address, userData, capacity: { cpu: "1", memory: "512Mi" } });

      await eventually(() => expect(readFileSync(report, "utf8")).toContain("finished"), { timeoutMs: 540_000 });
      const output = readFileSync(report, "utf8");
      expect(output).toContain(`hostname=worker-1 user-data=worker-1,${ip}`);
      expect(output).toMatch(new RegExp(`UP +${ip}/${address.prefixLength}`));
      expect(output).toContain(`default via ${address.gateway}`);
      expect(output).toContain(`nameserver ${address.nameservers[0]}`);
    } finally {
      await host.stop();
      cable.close();
    }
  },
  600_000,
);
