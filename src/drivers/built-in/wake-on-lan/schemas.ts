import { z } from "zod";
import { endpointSchema, isHost, portSchema } from "../../kit/bare-metal/endpoint.js";
import {
  hostFields,
  passwordSchema,
  poolMachineSchema,
  poolOptionFields,
  positiveDuration,
} from "../../kit/bare-metal/pool-schemas.js";
import { commandSchema } from "./host-command.js";

const broadcastSchema = endpointSchema("192.168.1.255:9", 9);

const loginFields = {
  username: z
    .string()
    .regex(/^\w[\w.@-]*$/, "may hold only letters, digits, '_', '.', '@' and '-', and cannot start with punctuation")
    .optional(),
  password: passwordSchema.optional(),
};

const probeSchema = z
  .strictObject({
    command: commandSchema.optional(),
    port: portSchema.optional(),
    timeout: positiveDuration("4s"),
    refused: z.enum(["running", "stopped"]).default("running"),
    witness: endpointSchema("192.168.1.1:53").optional(),
  })
  .refine(({ command, port }) => (command === undefined) !== (port === undefined), "needs either port or command");

export const optionsSchema = z
  .strictObject({
    broadcast: broadcastSchema.prefault("255.255.255.255"),
    powerOff: commandSchema,
    forceOff: commandSchema.optional(),
    probe: probeSchema,
    ...loginFields,
    // The probe sees a host only once it has booted.
    ...poolOptionFields("4m"),
  })
  .refine(({ probe, hostTimeout }) => probe.port === undefined || probe.timeout < hostTimeout, {
    path: ["probe", "timeout"],
    error: "must be less than hostTimeout, or a host that is off could never be told from one that cannot be read",
    when: ({ issues }) => issues.length === 0,
  });

const hostSchema = z.strictObject({
  ...hostFields,
  address: z.string().refine(isHost, "must be the host's own IP address or name, with no port"),
  mac: z
    .string()
    .regex(/^[\da-f]{2}([:-][\da-f]{2}){5}$/i, "must be a MAC address, such as 52:54:00:12:34:56")
    .transform((mac) => mac.toLowerCase().replaceAll("-", ":")),
  broadcast: broadcastSchema.optional(),
  probePort: portSchema.optional(),
  ...loginFields,
});

export const machineSchema = poolMachineSchema(hostSchema, ({ address, probePort, mac }) => ({
  address: `${address.toLowerCase()} ${probePort}`,
  mac,
}));

export type WakeOnLanOptions = z.output<typeof optionsSchema>;
export type WakeOnLanHost = z.output<typeof hostSchema>;
