#!/bin/bash
# build-image.sh STORE CONTEXT TAG: builds CONTEXT/Dockerfile as localhost/kubellows:TAG and prints the path of its archive.
# STORE keeps the base image and the layers between builds. No image registry is needed.
set -euo pipefail
store=$1 context=$2 image=localhost/kubellows:$3
# The overlay mounts end with this namespace, however the build ends.
[[ ${IN_OWN_NAMESPACE:-} ]] || IN_OWN_NAMESPACE=1 exec unshare --mount --propagation private bash "$0" "$@"
export BUILDAH_ISOLATION=chroot
buildah() { command buildah --storage-driver=overlay --root="$store/root" --runroot="$store/run" "$@"; }

# Debian with this machine's Node, in place of node:bookworm-slim.
make_base() {
  local container root
  container=$(buildah from scratch)
  root=$(buildah mount "$container")
  if [[ ${KUBELLOWS_TEST_DEBIAN:-} ]]; then
    cp -a "$KUBELLOWS_TEST_DEBIAN/." "$root"
  else
    debootstrap --variant=minbase --include=libatomic1 bookworm "$root"
  fi
  # What Debian's slim image leaves out too.
  rm -rf "$root"/var/cache/apt/{archives/*.deb,*.bin} "$root"/var/lib/apt/lists/* "$root"/usr/share/{doc,info,locale,man}/*
  cp -L "$(command -v node)" "$root/usr/local/bin/node"
  mkdir -p "$root/usr/local/lib/node_modules"
  cp -a "$(dirname "$(realpath "$(command -v npm)")")/.." "$root/usr/local/lib/node_modules/npm"
  ln -s ../lib/node_modules/npm/bin/npm-cli.js "$root/usr/local/bin/npm"
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
  if [[ ${NODE_EXTRA_CA_CERTS:-} ]]; then
    install -m 644 "$NODE_EXTRA_CA_CERTS" "$root/etc/extra-ca.crt"
    buildah config --env NODE_EXTRA_CA_CERTS=/etc/extra-ca.crt "$container"
  fi
  buildah commit --quiet --rm "$container" localhost/base
}

{
  buildah inspect --type image localhost/base >/dev/null 2>&1 || make_base
  buildah build --layers --pull-never --build-arg BASE_IMAGE=localhost/base --tag "$image" "$context"
  archive=$store/$3-$(buildah images --quiet "$image").tar
  if [[ ! -e $archive ]]; then
    rm -f "$store/$3"-*.tar "$archive.partial"
    buildah push --quiet "$image" "docker-archive:$archive.partial:$image"
    mv "$archive.partial" "$archive"
  fi
} >&2
echo "$archive"
