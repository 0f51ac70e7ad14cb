import { once } from "node:events";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";
import { text } from "node:stream/consumers";
import { afterEach, describe, expect, it } from "@jest/globals";
import { startForwarder } from "../../../src/rpc/transport/forwarder.js";
import { recordingLog } from "../../support/log.js";
import { freePort } from "../../support/programs.js";

const cleanups: (() => unknown)[] = [];
afterEach(() => Promise.all(cleanups.splice(0).map((cleanup) => cleanup())));

/** Answers each chunk with its own name and the chunk. */
async function leader(name: string) {
  const server = createServer((socket) => {
    socket.on("error", () => {}).on("data", (chunk) => socket.write(`${name}:${chunk}`));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  cleanups.push(() => server.close());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

async function standby(target?: string, port = 0) {
  const state = { target };
  const { log, lines } = recordingLog();
  const forwarder = await startForwarder({ address: { host: "127.0.0.1", port }, target: () => state.target, log });
  cleanups.push(forwarder.stop);
  const dial = () => connect(forwarder.port, "127.0.0.1").on("error", () => {});
  return { forwarder, state, lines, dial };
}

async function ask(socket: Socket) {
  socket.write("hello");
  return String(await once(socket, "data"));
}

const closing = (socket: Socket) => new Promise((resolve) => socket.resume().once("close", resolve));

describe("the forwarder", () => {
  it("delivers the leader's answer to a client that has finished sending", async () => {
    const { dial } = await standby(await leader("a"));
    expect(await text(dial().end("hello"))).toBe("a:hello");
  });

  it("closes connections while there is no leader", async () => {
    const { dial } = await standby();
    expect(await text(dial())).toBe("");
  });

  it("closes a connection that it cannot pass on, and says why", async () => {
    const { dial, state, lines } = await standby(`127.0.0.1:${await freePort()}`);
    await closing(dial());
    state.target = "nonsense";
    await closing(dial());
    expect(lines).toMatchObject([{ error: expect.stringContaining("ECONNREFUSED") }, { leader: "nonsense" }]);
  });

  it("drops connections to a former leader only", async () => {
    const { dial, state, forwarder } = await standby(await leader("a"));
    const first = dial();
    expect(await ask(first)).toBe("a:hello");
    state.target = await leader("b");
    const second = dial();
    expect(await ask(second)).toBe("b:hello");
    forwarder.retarget();
    await closing(first);
    expect(await ask(second)).toBe("b:hello");
  });

  it("recovers from being pointed at itself", async () => {
    const { dial, state, forwarder } = await standby();
    state.target = `127.0.0.1:${forwarder.port}`;
    await closing(dial());
    state.target = await leader("a");
    expect(await ask(dial())).toBe("a:hello");
  });

  it("frees its port and drops every connection when stopped", async () => {
    const { dial, forwarder } = await standby(await leader("a"));
    const client = dial();
    await ask(client);
    await Promise.all([forwarder.stop(), closing(client)]);
    expect((await standby(undefined, forwarder.port)).forwarder.port).toBe(forwarder.port);
  });
});
