import type { CreateRequest } from "../../contract.js";
import { isoImage } from "./iso-image.js";

/** The disc from which cloud-init and Talos take a machine's hostname, user data and network-config. */
export function noCloudSeed({ name, userData }: CreateRequest, networkConfig?: string): Buffer {
  // Quoted, or YAML would read a name such as 1e3 as a number.
  const quoted = JSON.stringify(name);
  return isoImage("cidata", {
    "meta-data": `instance-id: ${quoted}\nlocal-hostname: ${quoted}\nhostname: ${quoted}\n`,
    // cloud-init ignores a seed that lacks this file.
    "user-data": userData ?? "#cloud-config\n",
    ...(networkConfig === undefined ? {} : { "network-config": networkConfig }),
  });
}
