import { createSocket } from "node:dgram";
import { once } from "node:events";
import { isIPv6 } from "node:net";
import { formatAddress } from "../../../support/format-address.js";
import { messageOf } from "../../../support/text.js";
import type { Endpoint } from "../../kit/bare-metal/endpoint.js";
import { DriverError } from "../../driver-error.js";

/** Six bytes of 0xff and the MAC address sixteen times, in one UDP datagram. */
export async function sendMagicPacket(mac: string, target: Endpoint, signal: AbortSignal): Promise<void> {
  const packet = Buffer.from("ff".repeat(6) + mac.replaceAll(":", "").repeat(16), "hex");
  const socket = createSocket(isIPv6(target.host) ? "udp6" : "udp4");
  try {
    await once(socket.bind(), "listening", { signal });
    socket.setBroadcast(true);
    // Connecting does the name lookup, so that nothing is left to send after an abort.
    socket.connect(target.port, target.host);
    await once(socket, "connect", { signal });
    await new Promise<void>((resolve, reject) => {
      socket.on("error", reject).send(packet, (error) => (error ? reject(error) : resolve()));
    });
  } catch (cause) {
    const message = `cannot send the magic packet to ${formatAddress(target)}: ${messageOf(cause)}`;
    throw new DriverError("unavailable", message, { cause });
  } finally {
    socket.on("error", () => {}).close();
  }
}
