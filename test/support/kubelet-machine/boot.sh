#!/bin/bash
# boot.sh NAME: a machine's init. When it ends, the kernel ends every other process of the machine.
set -eu
[[ $$ == 1 ]] || { echo "boot.sh changes mounts and the network: run it only through power-on.sh" >&2; exit 2; }
echo "$1" >/proc/sys/kernel/hostname

mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
while IFS=: read -r _ controllers _; do
  [[ $controllers ]] || continue
  mkdir "/sys/fs/cgroup/${controllers#name=}"
  mount -t cgroup -o "${controllers/name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
done </proc/self/cgroup

mount -t tmpfs tmpfs /run
for folder in /var/lib /var/log; do
  mkdir -p "disk$folder"
  mount --bind "disk$folder" "$folder"
done
mkdir /run/etc /run/etc-work
mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc-work overlay /etc
mount --bind /dev/null /dev/kmsg

# No namespace covers these, so a kubelet would set them for the whole host. It gets plain files in their place.
while read -r setting value; do
  echo "$value" >"/run/${setting//\//.}"
  mount --bind "/run/${setting//\//.}" "/proc/sys/$setting"
done <<SETTINGS
kernel/keys/root_maxbytes 25000000
kernel/keys/root_maxkeys 1000000
kernel/panic 10
kernel/panic_on_oops 1
vm/overcommit_memory 1
vm/panic_on_oom 0
SETTINGS
cat /proc/sys/kernel/random/uuid >/run/boot-id
mount --bind /run/boot-id /proc/sys/kernel/random/boot_id
mount --make-rshared /

if [[ ${SHARED_NETWORK:-} ]]; then
  # Standard input is the power cord.
  cat <&0 &
else
  ip link set lo up
  ip link add eth0 type bridge
  ip address add 192.0.2.2/24 dev eth0
  ip link set eth0 up
  "$NODE" "$(dirname "$0")/uplink.mjs" &
fi

containerd --config "$IMAGE/containerd.toml" >containerd.log 2>&1 &
(
  until ctr version >/dev/null 2>&1; do sleep 0.1; done
  ctr --namespace k8s.io images import "$IMAGE/busybox.tar"
  exec ./user-data
) &
wait -n
