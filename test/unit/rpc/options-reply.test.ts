import { once } from "node:events";
import { connect, constants } from "node:http2";
import { readFileSync } from "node:fs";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { status } from "@grpc/grpc-js";
import { describe, expect, it } from "@jest/globals";
import type { AutoscalingOverrides } from "../../../src/config/types.js";
import { LAST_KNOWN_OPTION } from "../../../src/rpc/provider/options-reply.js";
import { packagePath } from "../../../src/support/package-path.js";
import { PROVIDER_SERVICE, providerMethods } from "../../support/provider-client.js";
import { groupView, serveViews } from "../../support/rpc-server.js";

const common = { scaleDownUtilizationThreshold: 0.6, scaleDownGpuUtilizationThreshold: 0.7 };
const former = (unneeded: number, unready: number, provision: number) => ({
  scaleDownUnneededTime: { duration: unneeded * 1e9 },
  scaleDownUnreadyTime: { duration: unready * 1e9 },
  MaxNodeProvisionTime: { duration: provision * 1e9 },
});
const current = (unneeded: number, unready: number, provision: number) => ({
  scaleDownUnneededDuration: { seconds: unneeded, nanos: 0 },
  scaleDownUnreadyDuration: { seconds: unready, nanos: 0 },
  MaxNodeProvisionDuration: { seconds: provision, nanos: 0 },
});

async function serveOverrides(autoscaling?: AutoscalingOverrides) {
  const served = await serveViews([groupView({ autoscaling })]);
  const options = async (defaults?: object) =>
    (await served.client.call("NodeGroupGetOptions", { id: "workers", defaults })).nodeGroupAutoscalingOptions;
  return { ...served, options };
}

describe("NodeGroupGetOptions", () => {
  it("sends no options for a group with no overrides", async () => {
    const { options, lines } = await serveOverrides();
    expect(await options({ ...common, ...current(1, 2, 3) })).toBeNull();
    expect(lines).toEqual([]);
  });

  it.each([
    ["1.31", former(61, 0, 901)],
    ["1.34.5", { ...former(61, 0, 901), ...current(61, 0, 901) }],
    ["1.36", current(61, 0, 901)],
  ])("keeps every default of %s that is not overridden, in both forms", async (_version, durations) => {
    const { options } = await serveOverrides({ scaleDownUtilizationThreshold: 0.4 });
    const switches = { ignoreDaemonSetsUtilization: true, zeroOrMaxNodeScaling: false };
    expect(await options({ ...common, ...durations, ...switches })).toEqual({
      ...{ ...common, ...switches, scaleDownUtilizationThreshold: 0.4 },
      ...{ ...former(61, 0, 901), ...current(61, 0, 901) },
    });
  });

  it("applies every override, zero and false too", async () => {
    const direct = { scaleDownUtilizationThreshold: 0, scaleDownGpuUtilizationThreshold: 0.1 };
    const { options } = await serveOverrides({
      ...direct,
      scaleDownUnneededTimeMs: 0,
      scaleDownUnreadyTimeMs: 5000,
      maxNodeProvisionTimeMs: 1500,
      ignoreDaemonSetsUtilization: false,
    });
    expect(await options({ ...common, ...current(1, 2, 3), ignoreDaemonSetsUtilization: true })).toMatchObject({
      ...{ ...direct, ...former(0, 5, 1.5), ...current(0, 5, 1), ignoreDaemonSetsUtilization: false },
      MaxNodeProvisionDuration: { seconds: 1, nanos: 5e8 },
    });
  });

  it("gives back the fields that a later autoscaler adds to the defaults, of every wire type", async () => {
    const { client } = await serveOverrides({ scaleDownUtilizationThreshold: 0.4 });
    const added = new BinaryWriter()
      .tag(11, WireType.LengthDelimited)
      .bytes(Uint8Array.of(8, 90))
      .tag(12, WireType.Varint)
      .bool(true)
      .tag(300, WireType.Bit64)
      .double(0.25)
      .tag(14, WireType.Bit32)
      .float(2)
      .finish();
    const defaults = new BinaryWriter().raw(added).tag(2, WireType.Bit64).double(0.7).finish();
    const request = new BinaryWriter()
      .tag(1, WireType.LengthDelimited)
      .string("workers")
      .tag(2, WireType.LengthDelimited)
      .bytes(defaults);
    const reply = await client.callRaw("NodeGroupGetOptions", Buffer.from(request.finish()));
    expect(reply.subarray(-added.length)).toEqual(Buffer.from(added));
    expect(providerMethods.NodeGroupGetOptions.responseDeserialize(reply)).toMatchObject({
      nodeGroupAutoscalingOptions: { scaleDownUtilizationThreshold: 0.4, scaleDownGpuUtilizationThreshold: 0.7 },
    });
  });

  it("takes exactly the fields of the schema for known", () => {
    const schema = readFileSync(packagePath("proto/externalgrpc.proto"), "utf8");
    const numbers = /message NodeGroupAutoscalingOptions \{[^}]*/.exec(schema)![0].match(/\d+(?=;)/g);
    expect(numbers?.map(Number)).toEqual(Array.from({ length: LAST_KNOWN_OPTION }, (_, index) => index + 1));
  });

  it("with shortOptionsReply, is UNIMPLEMENTED only with no overrides and from 1.34.2 on, and counts as OK", async () => {
    const codes: number[] = [];
    const views = [groupView(), groupView({ id: "tuned", autoscaling: { scaleDownUtilizationThreshold: 0.4 } })];
    const observeCall = () => (code: number) => void codes.push(code);
    const { client } = await serveViews(views, { server: { shortOptionsReply: true }, observeCall });
    const outcome = (id: string, defaults?: object) =>
      client.call("NodeGroupGetOptions", { id, defaults }).then(
        (reply) => (reply.nodeGroupAutoscalingOptions ? "options" : "empty"),
        ({ code }) => status[code],
      );
    expect(await outcome("workers", current(0, 0, 0))).toBe("UNIMPLEMENTED");
    expect(await outcome("workers", former(1, 2, 3))).toBe("empty");
    expect(await outcome("workers", { ...former(1, 2, 3), ...current(1, 2, 3) })).toBe("UNIMPLEMENTED");
    expect(await outcome("workers")).toBe("empty");
    expect(await outcome("tuned", current(1, 2, 3))).toBe("options");
    expect(await outcome("unknown", current(1, 2, 3))).toBe("NOT_FOUND");
    expect(codes).toEqual([...Array(5).fill(status.OK), status.NOT_FOUND]);
  });

  it("sends that UNIMPLEMENTED as a single frame", async () => {
    const { address } = await serveViews([groupView()], { server: { shortOptionsReply: true } });
    const session = connect(`http://${address}`);
    const path = `/${PROVIDER_SERVICE}/NodeGroupGetOptions`;
    const stream = session.request({ ":method": "POST", ":path": path, "content-type": "application/grpc" });
    const request = providerMethods.NodeGroupGetOptions.requestSerialize({ id: "workers", defaults: current(1, 2, 3) });
    stream.end(Buffer.concat([Buffer.of(0, 0, 0, 0, request.length), request]));
    const [headers, flags] = await once(stream, "response");
    session.destroy();
    expect([headers["grpc-status"], flags & constants.NGHTTP2_FLAG_END_STREAM]).toEqual(["12", 1]);
  });

  it("keeps a default of years exact", async () => {
    const { options } = await serveOverrides({ scaleDownUtilizationThreshold: 0.4 });
    expect(await options({ scaleDownUnreadyTime: { duration: "315360000000000001" } })).toMatchObject({
      scaleDownUnreadyDuration: { seconds: 315_360_000, nanos: 1 },
    });
  });

  it("fills in the autoscaler's stock values, not zeros, for absent defaults", async () => {
    const { options } = await serveOverrides({ scaleDownUtilizationThreshold: 0.4 });
    expect(await options()).toMatchObject({ scaleDownGpuUtilizationThreshold: 0.5, ...current(600, 1200, 900) });
  });

  it("follows a change in the defaults or in the overrides", async () => {
    const { options, groups } = await serveOverrides({ scaleDownUnneededTimeMs: 9000 });
    expect(await options(current(1, 2, 3))).toMatchObject(current(9, 2, 3));
    expect(await options(current(1, 2, 4))).toMatchObject(current(9, 2, 4));
    groups.show(groupView({ autoscaling: { scaleDownUnneededTimeMs: 8000 } }));
    expect(await options(current(1, 2, 4))).toMatchObject(current(8, 2, 4));
  });

  it.each([
    ["1.36", current(1, 2, 3), [/no start-up grace/]],
    ["1.28", { ...former(1, 2, 3), MaxNodeProvisionTime: null }, [/delete the new instances/]],
    ["1.31", former(1, 2, 3), []],
  ])("warns once of what %s loses by overrides, if anything", async (_version, durations, warnings) => {
    const { options, lines } = await serveOverrides({ scaleDownUtilizationThreshold: 0.4 });
    await options(durations);
    await options({ ...durations, ...common });
    expect(lines.map((line) => line.msg)).toEqual(warnings.map((warning) => expect.stringMatching(warning)));
  });
});
