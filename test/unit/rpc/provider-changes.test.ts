import { once } from "node:events";
import { status } from "@grpc/grpc-js";
import { describe, expect, it } from "@jest/globals";
import { Refusal } from "../../../src/groups/refusal.js";
import { eventually } from "../../support/eventually.js";
import { fakeNode, PROVIDER_SERVICE } from "../../support/provider-client.js";
import { serveViews } from "../../support/rpc-server.js";

describe("changes", () => {
  it("passes deltas on as they are", async () => {
    const { client, groups } = await serveViews();
    await client.increaseSize("workers", 3);
    await client.increaseSize("other", 0);
    await client.decreaseTargetSize("workers", -2);
    expect(groups.changes).toEqual([
      ["increaseSize", "workers", 3],
      ["increaseSize", "other", 0],
      ["decreaseTargetSize", "workers", -2],
    ]);
  });

  it("marks a node as fake by the annotation's presence, whatever its value", async () => {
    const { client, groups } = await serveViews();
    await client.deleteNodes("workers", [
      fakeNode("a"),
      fakeNode("b", ""),
      { providerID: "c", annotations: { x: "y" } },
    ]);
    expect(groups.changes[0][2]).toEqual([
      { providerId: "a", name: "a", fake: true },
      { providerId: "b", name: "b", fake: true },
      { providerId: "c", name: "", fake: false },
    ]);
  });

  it("refuses 12 MB of empty nodes by their number", async () => {
    const { client, groups } = await serveViews();
    await expect(client.callRaw("NodeGroupDeleteNodes", Buffer.alloc(12e6, "0a00", "hex"))).rejects.toMatchObject({
      code: status.INVALID_ARGUMENT,
      details: "the request names 6000000 nodes, and the limit is 10000 at once",
    });
    expect(groups.changes).toEqual([]);
  });

  it("deletes nothing when a node is damaged part of the way through", async () => {
    const { client, groups } = await serveViews();
    const request = Buffer.from("0a040a016100" + "120177", "hex");
    await expect(client.callRaw("NodeGroupDeleteNodes", request)).rejects.toMatchObject({
      code: status.INVALID_ARGUMENT,
    });
    expect(groups.changes).toEqual([]);
  });

  it.each([
    [new Refusal("invalid", "no hunter22"), status.INVALID_ARGUMENT],
    [new Refusal("not-found", "no hunter22"), status.NOT_FOUND],
    [new Refusal("precondition", "no hunter22"), status.FAILED_PRECONDITION],
    [new Refusal("unavailable", "no hunter22"), status.UNAVAILABLE],
    [new TypeError("no hunter22"), status.INTERNAL],
  ])("gives %p the code %i, redacted, and one audit line", async (error, code) => {
    const { client, groups, redactor, lines } = await serveViews();
    redactor.add("hunter22");
    groups.onChange = () => Promise.reject(error);
    await expect(client.increaseSize("workers", 1)).rejects.toMatchObject({ code, details: "no [redacted]" });
    expect(lines).toMatchObject([{ audit: true, delta: 1, outcome: status[code], reason: "no [redacted]" }]);
    expect(JSON.stringify(lines)).not.toContain("hunter22");
  });

  it("audits who asked for what, and the outcome", async () => {
    const { client, lines } = await serveViews();
    await client.deleteNodes("workers", [fakeNode("lab://a")]);
    expect(lines).toMatchObject([
      {
        level: "info",
        audit: true,
        method: "NodeGroupDeleteNodes",
        peer: expect.stringMatching(/^127\.0\.0\.1:\d+$/),
        group: "workers",
        nodes: [{ providerId: "lab://a", fake: true }],
        outcome: "OK",
      },
    ]);
  });

  it("leaves the signal alone once a change is answered", async () => {
    const { client, groups } = await serveViews();
    let signal: AbortSignal | undefined;
    groups.onChange = async (context) => void (signal = context.signal);
    await client.increaseSize("workers", 1);
    await client.nodeGroups();
    expect(signal?.aborted).toBe(false);
  });

  it.each(["is cancelled", "passes its deadline"])("aborts a waiting change whose call %s", async (how) => {
    const { client, groups, lines } = await serveViews();
    groups.onChange = async ({ signal }) => {
      await once(signal as AbortSignal, "abort");
      signal?.throwIfAborted();
    };
    await client.refresh();
    const same = (bytes: Buffer) => bytes;
    const path = `/${PROVIDER_SERVICE}/NodeGroupIncreaseSize`;
    const deadline = how === "is cancelled" ? Infinity : Date.now() + 1500;
    const call = client.grpc.makeUnaryRequest(path, same, same, Buffer.from([8, 1]), { deadline }, () => {});
    await eventually(() => expect(groups.changes).toHaveLength(1));
    if (how === "is cancelled") call.cancel();
    await eventually(() => expect(lines).toMatchObject([{ audit: true, outcome: "CANCELLED", callerGone: true }]));
  });
});
