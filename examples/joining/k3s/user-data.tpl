#!/bin/sh
set -eu

export INSTALL_K3S_VERSION=v1.34.1+k3s1
export K3S_URL=https://192.0.2.10:6443
ca_hash=0000000000000000000000000000000000000000000000000000000000000000
# With the hash in it, the agent checks the server before it sends the token.
export K3S_TOKEN="K10${ca_hash}::{{ kubellows.joinToken }}"

# One flag for each, so that an empty list gives none.
set -- --node-name "{{ kubellows.name }}"
for label in $(echo "{{ kubellows.labels }}" | tr , " "); do set -- "$@" --node-label "$label"; done
for taint in $(echo "{{ kubellows.taints }}" | tr , " "); do set -- "$@" --node-taint "$taint"; done

installer=$(curl --fail --silent --show-error --location --retry 5 https://get.k3s.io)
printf '%s\n' "$installer" | sh -s - agent "$@"
