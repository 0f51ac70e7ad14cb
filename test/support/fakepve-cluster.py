"""Serves fakepve on a free loopback port, as a two-node cluster whose token has only the documented privileges."""

import asyncio
import sys

from fakepve import FakePve

TOKEN = "kubellows@pve!scaler"
VM_PRIVILEGES = (
    "VM.Allocate VM.Audit VM.PowerMgmt VM.Config.CDROM VM.Config.Cloudinit VM.Config.CPU "
    "VM.Config.Disk VM.Config.Memory VM.Config.Options"
)


async def serve(cert, key):
    pve = FakePve(host="127.0.0.1", port=0)
    # Tasks outlast the request that starts them.
    pve.time_scale = 0.01
    pve.add_node("pve2")
    pve.storages["local-lvm"]["shared"] = 1
    pve.pools["k8s"] = set()
    disk = {"boot": "order=scsi0", "scsi0": "local-lvm:base-9000-disk-0,size=2G", "memory": 512, "protection": 1}
    pve.add_vm(9000, "debian", status="stopped", template=True, config=disk)
    pve.add_vm(120, "old", status="running", pool="k8s", config={"scsi0": "local-lvm:vm-120-disk-0,size=2G"})

    pve.apitokens.update({TOKEN: "secret", "kubellows@pve!blind": "secret", "root@pam!observer": "secret"})
    for path, privileges in {
        "/pool/k8s": VM_PRIVILEGES,
        "/vms/9000": "VM.Audit VM.Clone",
        "/nodes": "Sys.Audit",
        "/storage/local-lvm": "Datastore.Audit Datastore.AllocateSpace",
        "/storage/local": "Datastore.Audit Datastore.Allocate Datastore.AllocateTemplate",
    }.items():
        pve.grant(TOKEN, path, *privileges.split())

    await pve.start(cert, key)
    print(pve.url, flush=True)
    # Ends with the test, which holds the other end of standard input.
    await asyncio.to_thread(sys.stdin.read)


asyncio.run(serve(*sys.argv[1:]))
