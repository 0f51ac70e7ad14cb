import { z } from "zod";
import { machineDigest, type Mark } from "../../kit/hypervisor/ownership.js";
import { ApiError, type Api } from "./api.js";
import type { ProxmoxOptions } from "./schemas.js";

/** Sees VMs and containers that the token cannot, but reserves nothing. */
export async function isVmIdFree(api: Api, vmid: number): Promise<boolean> {
  try {
    await api.get(z.unknown(), "/cluster/nextid", { vmid });
    return true;
  } catch (error) {
    if (error instanceof ApiError && error.status === 400) return false;
    throw error;
  }
}

/**
 * The first free id from a point that the name decides. So two creates of one name collide instead of both
 * succeeding, two names rarely do, and a provider id rarely comes back as it would with the lowest free id.
 */
export async function freeVmId(
  api: Api,
  mark: Mark,
  { min, max }: ProxmoxOptions["vmIds"],
  avoid: ReadonlySet<number>,
): Promise<number | undefined> {
  const count = max - min + 1;
  const start = machineDigest(mark).readUInt32BE();
  for (let step = 0; step < count; step++) {
    const vmid = min + ((start + step) % count);
    if (!avoid.has(vmid) && (await isVmIdFree(api, vmid))) return vmid;
  }
  return undefined;
}
