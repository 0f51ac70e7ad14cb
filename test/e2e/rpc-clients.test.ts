import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { describe, expect, it } from "@jest/globals";
import { GetResponse, StatusService } from "../../src/generated/kubellows/v1/status.js";
import { packagePath } from "../../src/support/package-path.js";
import { writeMutualTls } from "../support/certificates.js";
import { havePrograms } from "../support/programs.js";
import { PROVIDER_SERVICE, providerMethods } from "../support/provider-client.js";
import { groupView, memberView, serveViews } from "../support/rpc-server.js";
import { scratchDirectory } from "../support/scratch.js";

const run = async (program: string, ...args: string[]) => (await promisify(execFile)(program, args)).stdout;

(havePrograms("grpcurl") ? describe : describe.skip)("grpcurl, by reflection alone", () => {
  const get = (_call: unknown, respond: (error: null, reply: GetResponse) => void) =>
    respond(null, GetResponse.fromPartial({ groups: [{ id: "workers" }] }));
  const serve = () => serveViews(undefined, { services: [{ definition: StatusService, implementation: { get } }] });

  it("lists and describes every service", async () => {
    const { address } = await serve();
    const services = (await run("grpcurl", "-plaintext", address, "list")).trim().split("\n");
    expect(services).toEqual([PROVIDER_SERVICE, "grpc.health.v1.Health", "kubellows.v1.Status"]);
    const described = await run("grpcurl", "-plaintext", address, "describe");
    for (const method of [...Object.keys(providerMethods), "Check", "Get"])
      expect(described).toContain(`rpc ${method} (`);
    const request = PROVIDER_SERVICE.replace("CloudProvider", "PricingPodPriceRequest");
    expect(await run("grpcurl", "-plaintext", address, "describe", request)).toContain("bytes pod_bytes = 4");
  });

  it("calls every service", async () => {
    const { address, groups } = await serve();
    const call = async (method: string, request = {}) =>
      JSON.parse(await run("grpcurl", "-plaintext", "-d", JSON.stringify(request), address, method));
    expect(await call("grpc.health.v1.Health/Check")).toEqual({ status: "SERVING" });
    expect(await call("kubellows.v1.Status/Get")).toMatchObject({ groups: [{ id: "workers" }] });
    expect(await call(`${PROVIDER_SERVICE}/NodeGroupTemplateNodeInfo`, { id: "workers" })).toMatchObject({
      nodeInfo: { status: { capacity: { memory: { string: "16Gi" } } } },
    });
    await call(`${PROVIDER_SERVICE}/NodeGroupIncreaseSize`, { id: "workers", delta: 2 });
    expect(groups.changes).toEqual([["increaseSize", "workers", 2]]);
  });

  it("prints the GPU types", async () => {
    const { template } = groupView().config;
    const { address } = await serveViews([
      groupView({ template: { ...template, labels: { "example.com/gpu": "a100" } } }),
    ]);
    const printed = await run("grpcurl", "-plaintext", address, `${PROVIDER_SERVICE}/GetAvailableGPUTypes`);
    expect(printed).toContain('"a100"');
    expect(printed).not.toContain("@error");
  });

  it("works over mutual TLS, and only with a certificate", async () => {
    const { server: tls, client } = await writeMutualTls(scratchDirectory());
    const { address } = await serveViews(undefined, { server: { tls } });
    const identity = ["-cert", client.cert, "-key", client.key];
    expect(await run("grpcurl", "-cacert", client.ca, ...identity, address, "list")).toContain(PROVIDER_SERVICE);
    await expect(run("grpcurl", "-connect-timeout", "2", "-cacert", client.ca, address, "list")).rejects.toThrow();
  });
});

describe("the example client", () => {
  it("grows a group and lists its instances", async () => {
    const { address, groups } = await serveViews([groupView({}, { members: [memberView("a")] })]);
    const script = packagePath("examples/client/client.mjs");
    expect(await run(process.execPath, script, "--address", address, "--grow", "workers", "--by", "2")).toBe(
      "workers, target size 1\n  the whole line\n  lab://a instanceRunning\n",
    );
    expect(groups.changes).toEqual([["increaseSize", "workers", 2]]);
  });
});
