#!/usr/bin/env bash
# build-cloud-init-guest.sh DEBIAN KERNEL OUT: a guest with Debian's systemd, netplan and cloud-init. Needs root.
# DEBIAN is a debootstrapped root and KERNEL an unpacked cloud kernel package. OUT gets disk.qcow2, vmlinuz and initrd.
set -euo pipefail
debian=${1:?} kernel=${2:?} out=${3:?}
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root

cp -a "$debian" "$root"
# Nothing that is installed may start here: cloud-init is for the guest alone.
install -m 755 <(printf '#!/bin/sh\nexit 101\n') "$root/usr/sbin/policy-rc.d"
DEBIAN_FRONTEND=noninteractive unshare --pid --fork --uts --mount-proc="$root/proc" chroot "$root" sh -ec '
  apt-get update -qq
  apt-get install -qq -y --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \
    cloud-init dbus iproute2 kmod netplan.io systemd-resolved systemd-sysv udev >/dev/null
  apt-get clean'
cp -a "$kernel/lib/modules" "$root/usr/lib/"
chroot "$root" depmod "$(ls "$kernel/lib/modules")"
echo 'datasource_list: [NoCloud]' >"$root/etc/cloud/cloud.cfg.d/99-nocloud.cfg"
echo unconfigured >"$root/etc/hostname"
: >"$root/etc/machine-id"

# The kernel has ext4 built in, but not virtio.
mkdir -p "$work/initrd/root" "$work/initrd/dev" "$out"
modules="virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci virtio_blk"
for module in $modules; do find "$kernel" -name "$module.ko" -exec cp {} "$work/initrd" \;; done
cp "$(command -v busybox)" "$work/initrd/busybox"
install -m 755 /dev/stdin "$work/initrd/init" <<INIT
#!/busybox sh
/busybox mount -t devtmpfs dev /dev
for module in $modules; do /busybox insmod /\$module.ko; done
until /busybox mount -t ext4 /dev/vda /root; do /busybox sleep 1; done
exec /busybox switch_root /root /sbin/init
INIT
(cd "$work/initrd" && ls | busybox cpio -o -H newc >"$work/initrd.cpio")
install -m 644 "$work/initrd.cpio" "$out/initrd"
install -m 644 "$kernel"/boot/vmlinuz-* "$out/vmlinuz"
mke2fs -q -t ext4 -d "$root" "$work/disk.raw" 1500M
qemu-img convert -O qcow2 "$work/disk.raw" "$out/disk.qcow2"
