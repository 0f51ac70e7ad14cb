#!/bin/sh
# A machine is a folder here. Put your own tool's commands in place of ls, mkdir and rm.
# The operation is the last argument, the request is on standard input, and standard error goes to the log.
set -eu

request=$(cat)
field() { printf '%s' "$request" | jq -er "$1"; }
fail() {
  jq -n --arg code "$1" --arg message "$2" '{ error: { $code, $message } }'
  exit 1
}
# With no tags, the name's prefix is the owner mark.
is_ours() { case $1 in "$prefix"*) ;; *) return 1 ;; esac; }

prefix=$(field .group.namePrefix)
machines=$KUBELLOWS_DRIVER_DIRECTORY/machines
mkdir -p "$machines"

case $1 in
list)
  # Not in a pipe: there, a failure would turn into an empty listing.
  names=$(ls "$machines")
  jq -n --arg names "$names" --arg prefix "$prefix" \
    '{ machines: [$names | split("\n")[] | select(startswith($prefix)) | { name: ., state: "running" }] }'
  ;;
create)
  name=$(field .name)
  is_ours "$name" || fail conflict "$name is not a name of this group"
  # A repeat is a success, even when the quota is used up.
  if [ ! -d "$machines/$name" ] && [ "$(ls "$machines" | wc -l)" -ge "$QUOTA" ]; then
    fail out-of-capacity "all $QUOTA machines are in use"
  fi
  mkdir -p "$machines/$name"
  field .group.machine.image >"$machines/$name/image"
  ;;
delete)
  name=$(field .machine.name)
  if is_ours "$name"; then rm -rf "${machines:?}/$name"; fi
  ;;
*)
  fail rejected "unknown operation: $1"
  ;;
esac
