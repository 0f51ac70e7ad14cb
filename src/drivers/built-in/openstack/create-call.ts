import type { CreateRequest } from "../../contract.js";
import { DriverError } from "../../driver-error.js";
import type { Mark } from "../../kit/hypervisor/ownership.js";
import type { ApiCall } from "./api.js";
import { volumeGibOf } from "./check-size.js";
import type { Resources } from "./resources.js";
import type { OpenstackMachine } from "./schemas.js";
import { metadataOf } from "./server.js";

// Nova allows 65,535 characters of base64.
const MOST_USER_DATA_BYTES = 49_149;

/** Nova makes the ports and the volume itself, and so removes them with the server, however far it got. */
export function createCall(
  request: CreateRequest,
  mark: Mark,
  machine: OpenstackMachine,
  resources: Resources,
): ApiCall {
  const { name, userData = "", address } = request;
  const { image, flavor, networks, securityGroups, serverGroup } = resources;
  const bytes = Buffer.from(userData);
  if (bytes.length > MOST_USER_DATA_BYTES) {
    throw new DriverError("rejected", `userData has ${bytes.length} bytes, and Nova takes ${MOST_USER_DATA_BYTES}`);
  }
  const { bootVolume } = machine;
  const volume = bootVolume && {
    boot_index: 0,
    source_type: "image",
    uuid: image.id,
    destination_type: "volume",
    volume_size: volumeGibOf(bootVolume.size),
    volume_type: bootVolume.type,
    delete_on_termination: true,
  };
  const server = {
    name,
    metadata: metadataOf(mark),
    flavorRef: flavor.id,
    ...(volume ? { block_device_mapping_v2: [volume] } : { imageRef: image.id }),
    networks: networks.map(({ id }, index) => ({ uuid: id, fixed_ip: index === 0 ? address?.ip : undefined })),
    // The key is `name`, but it takes an id too.
    security_groups: securityGroups.length > 0 ? securityGroups.map(({ id }) => ({ name: id })) : undefined,
    availability_zone: machine.availabilityZone,
    key_name: machine.keyPair,
    config_drive: machine.configDrive,
    user_data: bytes.toString("base64") || undefined,
  };
  const body = { server, "os:scheduler_hints": serverGroup && { group: serverGroup.id } };
  return { method: "POST", service: "compute", path: "/servers", body, secrets: [userData] };
}
