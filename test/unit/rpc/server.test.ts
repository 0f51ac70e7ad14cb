import { once } from "node:events";
import { connect as connectHttp2 } from "node:http2";
import { connect } from "node:net";
import { status } from "@grpc/grpc-js";
import { describe, expect, it } from "@jest/globals";
import { service as health } from "grpc-health-check";
import { eventually } from "../../support/eventually.js";
import { PROVIDER_SERVICE, type ProviderClient } from "../../support/provider-client.js";
import { groupView, serveViews } from "../../support/rpc-server.js";

async function healthOf(client: ProviderClient, service: string) {
  const { path, requestSerialize, responseDeserialize } = health.Check;
  return (responseDeserialize(await client.callRaw(path, requestSerialize({ service }))) as { status: string }).status;
}

describe("the server", () => {
  it("is healthy, and CloudProvider is once a group has loaded", async () => {
    const { client, groups } = await serveViews([groupView({}, { notLoaded: "waiting" })]);
    expect([await healthOf(client, ""), await healthOf(client, PROVIDER_SERVICE)]).toEqual(["SERVING", "NOT_SERVING"]);
    groups.show(groupView());
    expect(await healthOf(client, PROVIDER_SERVICE)).toBe("SERVING");
  });

  it("answers no read from the moment that it is not in charge", async () => {
    let inCharge = true;
    const { client } = await serveViews(undefined, { isInCharge: () => inCharge });
    expect(await client.targetSize("workers")).toBe(0);
    inCharge = false;
    for (const read of [() => client.targetSize("workers"), () => client.nodeGroups(), () => client.refresh()]) {
      await expect(read()).rejects.toMatchObject({
        code: status.UNAVAILABLE,
        details: "this replica is no longer the leader",
      });
    }
  });

  it("guards the other services against bad bytes and their own faults", async () => {
    const definition = { check: { ...health.Check, path: "/test.Other/Check" } };
    const implementation = { check: () => Promise.reject(new Error("bad hunter22")) };
    const { client, redactor } = await serveViews(undefined, { services: [{ definition, implementation }] });
    redactor.add("hunter22");
    const check = (...bytes: number[]) => client.callRaw("/test.Other/Check", Buffer.from(bytes));
    await expect(check()).rejects.toMatchObject({ code: status.INTERNAL, details: "bad [redacted]" });
    await expect(check(255)).rejects.toMatchObject({ code: status.INVALID_ARGUMENT });
    expect(await healthOf(client, "test.Other")).toBe("SERVING");
  });

  it("asks for one recorder a method, and gives it each call's code and time", async () => {
    const methods: string[] = [];
    const calls: unknown[] = [];
    const observeCall = (method: string) => {
      methods.push(method);
      return (code: number, seconds: number) => void calls.push([method, code, seconds > 0]);
    };
    const { client } = await serveViews(undefined, { observeCall });
    await client.increaseSize("workers", 1);
    await expect(client.targetSize("other")).rejects.toThrow();
    expect(methods).toHaveLength(15);
    expect(calls).toEqual([
      ["NodeGroupIncreaseSize", status.OK, true],
      ["NodeGroupTargetSize", status.NOT_FOUND, true],
    ]);
  });

  it("names a port that is in use", async () => {
    const { server, address } = await serveViews();
    await expect(serveViews([], { server: { address: { host: "127.0.0.1", port: server.port } } })).rejects.toThrow(
      `cannot listen on ${address} (server.address): the port is already in use`,
    );
  });

  it("refuses a message over the limit", async () => {
    const { client } = await serveViews(undefined, { server: { maxMessageBytes: 1024 } });
    await expect(client.targetSize("x".repeat(2000))).rejects.toMatchObject({ code: status.RESOURCE_EXHAUSTED });
    expect(await client.targetSize("workers")).toBe(0);
  });

  it("announces its stream limit, and closes an idle connection", async () => {
    const { address } = await serveViews(undefined, { server: { maxStreams: 7, idleTimeoutMs: 300 } });
    const session = connectHttp2(`http://${address}`);
    const closed = once(session, "close");
    expect(await once(session, "remoteSettings")).toMatchObject([{ maxConcurrentStreams: 7 }]);
    await closed;
  });
});

describe("stopping", () => {
  it("finishes a change in flight, and takes no new connection", async () => {
    const { client, connect, groups, server } = await serveViews();
    let finish = () => {};
    groups.onChange = () => new Promise((resolve) => (finish = resolve));
    const change = client.increaseSize("workers", 1);
    await eventually(() => expect(groups.changes).toHaveLength(1));
    const stopped = server.stop();
    await expect(connect().refresh()).rejects.toMatchObject({ code: status.UNAVAILABLE });
    finish();
    await expect(change).resolves.toEqual({});
    await stopped;
  });

  it("ends an open stream at once", async () => {
    const { client, server } = await serveViews();
    const { path, requestSerialize, responseDeserialize } = health.Watch;
    const watch = client.grpc.makeServerStreamRequest(path, requestSerialize, responseDeserialize, { service: "" });
    expect(await once(watch, "data")).toEqual([{ status: "SERVING" }]);
    const ended = once(watch, "error");
    await server.stop();
    expect(await ended).toMatchObject([{ code: status.UNAVAILABLE, details: "the server is stopping" }]);
  });

  it("drops a stuck call and a silent connection after a few seconds", async () => {
    const { client, groups, server, clock } = await serveViews();
    groups.onChange = () => new Promise(() => {});
    const outcome = client.increaseSize("workers", 1).catch((error: unknown) => error);
    const silent = connect({ host: "127.0.0.1", port: server.port, allowHalfOpen: true }).on("error", () => {});
    await once(silent, "data");
    await eventually(() => expect(groups.changes).toHaveLength(1));
    await Promise.all([server.stop(), clock.advance(3000)]);
    expect(await outcome).toHaveProperty("code");
    silent.destroy();
  });
});
