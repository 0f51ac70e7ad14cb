import { z } from "zod";
import { DriverError } from "../../driver-error.js";
import type { Api } from "./api.js";
import { vmPath, type Vm } from "./read-cluster.js";

const statusSchema = z.object({ status: z.string(), qmpstatus: z.string().optional(), lock: z.string().optional() });

export async function startVm(api: Api, vm: Vm): Promise<void> {
  await api.run("POST", `${vmPath(vm)}/status/start`).catch((error: Error) => {
    if (!/already running/.test(error.message)) throw error;
  });
}

/** For a VM under HA the task only queues a request, and ends long before the VM does. */
export async function stopVm(api: Api, vm: Vm): Promise<void> {
  await api.run("POST", `${vmPath(vm)}/status/stop`);
  await api.poll(`VM ${vm.vmid}`, async () => (await readStatus(api, vm)).status === "stopped" || undefined);
}

export async function restartVm(api: Api, vm: Vm): Promise<void> {
  const { status, qmpstatus = status, lock } = await readStatus(api, vm);
  if (lock) throw lockedError(vm, lock);
  if (qmpstatus === "running") return api.run("POST", `${vmPath(vm)}/status/reset`);
  // A guest that is paused, as after an I/O error, would stay paused through a reset.
  if (status === "running") await stopVm(api, vm);
  await startVm(api, vm);
}

export function lockedError({ vmid }: Vm, lock: string): DriverError {
  return new DriverError(
    "unavailable",
    `VM ${vmid} is locked (${lock}); if no task is at work on it, run qm unlock ${vmid}`,
  );
}

function readStatus(api: Api, vm: Vm): Promise<z.output<typeof statusSchema>> {
  return api.get(statusSchema, `${vmPath(vm)}/status/current`);
}
