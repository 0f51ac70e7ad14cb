#!/bin/bash
# power-on.sh NAME: runs boot.sh in cgroups and namespaces of its own, and removes the cgroups once that has ended.
# With SHARED_NETWORK set, it stays in the caller's network namespace, which must be a private one.
set -eu
name=$1
cgroups=()

halt() {
  for cgroup in "${cgroups[@]}"; do
    # A cgroup stays busy for a moment after its last process has gone.
    for _ in {1..100}; do
      find "$cgroup" -depth -type d -delete 2>/dev/null && break
      sleep 0.1
    done
  done
  touch halted
}
trap halt EXIT

while IFS=: read -r _ controllers path; do
  [[ $controllers ]] || continue
  # Below the caller's own, whose limits then still hold.
  parent=/sys/fs/cgroup/${controllers#name=}${path%/}
  mkdir "$parent/$name"
  cgroups+=("$parent/$name")
  case $controllers in
    cpuset) for file in cpuset.cpus cpuset.mems; do cat "$parent/$file" >"$parent/$name/$file"; done ;;
    memory) echo 2G >"$parent/$name/memory.limit_in_bytes" ;;
  esac
done </proc/self/cgroup
printf '%s\n' "${cgroups[@]}" >cgroups

(
  for cgroup in "${cgroups[@]}"; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done
  [[ ${SHARED_NETWORK:-} ]] || own_network=--net
  exec unshare --cgroup --ipc ${own_network:-} --uts --mount --propagation private --pid --fork --kill-child --mount-proc \
    bash "$(dirname "$0")/boot.sh" "$name"
)
