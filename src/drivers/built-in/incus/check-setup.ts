import { z } from "zod";
import { DriverError } from "../../driver-error.js";
import { path } from "../../kit/api-request.js";
import { ignoreNotFound } from "./api-error.js";
import type { IncusApi } from "./api.js";
import { devicesOf, isFingerprint } from "./instance-spec.js";
import { expectProject, type Context } from "./instances.js";

const serverSchema = z.object({
  environment: z.object({ driver: z.string().default(""), server_clustered: z.boolean().default(false) }),
});
const imageSchema = z.object({ type: z.string().nullish() });

/** Throws `rejected` for what would make every create of the group fail. */
export async function checkSetup(api: IncusApi, context: Context): Promise<void> {
  const { signal, group } = context;
  const { image, imageServer, type, target, network, storagePool } = group.machine;
  const refuse = (message: string): never => {
    throw new DriverError("rejected", message);
  };
  const need = async <Value>(at: string, schema: z.ZodType<Value>, what: string): Promise<Value> =>
    (await api.get(at, schema, signal).catch(ignoreNotFound)) ?? refuse(`there is no ${what}`);

  await expectProject(api, signal);
  const { driver, server_clustered: isClustered } = (await api.get("", serverSchema, signal)).environment;
  if (target && !isClustered) refuse("machine.target is set, but the server is not part of a cluster");
  if (target?.startsWith("@"))
    await need(path`/cluster/groups/${target.slice(1)}`, z.object({}), `cluster group ${target}`);
  else if (target) await need(path`/cluster/members/${target}`, z.object({}), `cluster member ${target}`);
  if (network) await need(path`/networks/${network}`, z.object({}), `network ${network}`);
  if (storagePool) await need(path`/storage-pools/${storagePool}`, z.object({}), `storage pool ${storagePool}`);
  await devicesOf(api, context);

  if (!imageServer) {
    const hint = image.includes(":") ? ". For a remote image, leave out its prefix and set machine.imageServer" : "";
    const at = isFingerprint(image) ? path`/images/${image}` : path`/images/aliases/${image}`;
    const found = await need(at, imageSchema, `image ${image} in the project ${api.project}${hint}`);
    if (found.type && found.type !== type)
      refuse(`the image ${image} is for a ${found.type}, but machine.type is ${type}`);
  }
  // In a cluster, other members may be able to.
  if (type === "virtual-machine" && !isClustered && !driver.includes("qemu")) {
    refuse("the server cannot run virtual machines: it has no KVM or no QEMU");
  }
}
