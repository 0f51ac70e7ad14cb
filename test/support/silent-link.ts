import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";

/**
 * A way to a loopback address that can go silent, as in a partition: nothing arrives, not even a reset. Once it heals,
 * what was sent meanwhile arrives late, as TCP would have it.
 */
export async function startSilentLink(target: string) {
  const silent = { requests: false, replies: false };
  const held: (() => unknown)[] = [];
  const carry = (from: Socket, to: Socket, way: keyof typeof silent) => {
    const send = (step: () => unknown) => (silent[way] ? held.push(step) : step());
    from.on("data", (bytes) => send(() => to.write(bytes)));
    from.on("error", () => {}).on("close", () => send(() => to.end()));
  };
  const server = createServer((client) => {
    const upstream = connect(Number(target.split(":")[1]), "127.0.0.1");
    carry(client, upstream, "requests");
    carry(upstream, client, "replies");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** With `requests` left open, a change is made and its caller never hears of it. */
    silence: (ways: Partial<typeof silent>) => void Object.assign(silent, ways),
    heal() {
      Object.assign(silent, { requests: false, replies: false });
      for (const step of held.splice(0)) step();
      server.close();
    },
  };
}
