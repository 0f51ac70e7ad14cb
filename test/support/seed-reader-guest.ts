import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findProgram, havePrograms } from "./programs.js";

/** A folder into which Debian's cloud kernel package was unpacked with `dpkg-deb -x`. */
const KERNEL_ROOT = process.env.KUBELLOWS_TEST_KERNEL;

// Each after those that it depends on.
const MODULES =
  "virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci virtio_blk scsi_common scsi_mod virtio_scsi cdrom sr_mod isofs nls_utf8";

const INIT = `#!/busybox sh
/busybox mkdir -p /bin /dev /proc /sys /seed
/busybox --install -s /bin
mount -t devtmpfs dev /dev; mount -t proc proc /proc; mount -t sysfs sys /sys
for module in ${MODULES}; do [ -e /$module.ko ] && insmod /$module.ko; done
until [ -e /dev/sr0 ] && [ -e /dev/vda ]; do sleep 0.1; done
mount -t iso9660 -o ro /dev/sr0 /seed
echo "label=$(blkid /dev/sr0 || dd if=/dev/sr0 bs=1 skip=32808 count=6 2>/dev/null)"
echo "uuid=$(cat /sys/class/dmi/id/product_uuid)"
echo "cpus=$(nproc) sectors=$(cat /sys/block/vda/size)"
cat /seed/meta-data
sha256sum /seed/user-data
echo finished
exec sleep 600
`;

export function haveGuestKernel() {
  if (!KERNEL_ROOT && process.env.KUBELLOWS_REQUIRE_PROGRAMS) throw new Error("KUBELLOWS_TEST_KERNEL is not set");
  return Boolean(KERNEL_ROOT) && havePrograms("busybox");
}

/** Builds a guest that prints what it finds on its seed, and gives the `domainXml` that boots it. */
export function seedReaderGuest(directory: string) {
  const root = join(directory, "initramfs");
  mkdirSync(root);
  const files = readdirSync(KERNEL_ROOT!, { recursive: true, encoding: "utf8" });
  for (const module of MODULES.split(" ")) {
    const file = files.find((path) => path.endsWith(`/${module}.ko`));
    if (file) copyFileSync(join(KERNEL_ROOT!, file), join(root, `${module}.ko`));
  }
  copyFileSync(findProgram("busybox")!, join(root, "busybox"));
  writeFileSync(join(root, "init"), INIT, { mode: 0o755 });
  const [kernel, initrd, consoleLog] = ["vmlinuz", "initrd", "console.log"].map((name) => join(directory, name));
  copyFileSync(
    join(
      KERNEL_ROOT!,
      files.find((path) => path.startsWith("boot/vmlinuz"))!,
    ),
    kernel,
  );
  const input = readdirSync(root).join("\n");
  writeFileSync(
    initrd,
    execFileSync("busybox", ["cpio", "-o", "-H", "newc"], { cwd: root, input, maxBuffer: 2 ** 26, stdio: "pipe" }),
  );
  for (const file of [kernel, initrd]) chmodSync(file, 0o644);
  const domainXml = `<domain type="qemu">
    <os><type>hvm</type><kernel>${kernel}</kernel><initrd>${initrd}</initrd><cmdline>console=ttyS0 quiet no_timer_check</cmdline></os>
    <features><acpi/></features>
    <devices><serial type="file"><source path="${consoleLog}"/></serial></devices>
  </domain>`;
  return { domainXml, consoleLog };
}
