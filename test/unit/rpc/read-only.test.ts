import { status, type ServiceDefinition } from "@grpc/grpc-js";
import { describe, expect, it } from "@jest/globals";
import { StatusService } from "../../../src/generated/kubellows/v1/status.js";
import { AutoscalerContact } from "../../../src/rpc/autoscaler-contact.js";
import { writeKeyPair, writeMutualTls } from "../../support/certificates.js";
import { FakeClock } from "../../support/fake-clock.js";
import { providerMethods } from "../../support/provider-client.js";
import { serveViews } from "../../support/rpc-server.js";
import { scratchDirectory } from "../../support/scratch.js";

const CHANGES = ["NodeGroupDecreaseTargetSize", "NodeGroupDeleteNodes", "NodeGroupIncreaseSize"];
const NOTHING = Buffer.alloc(0);
const denied = { code: status.PERMISSION_DENIED };

/** A service that answers NOT_FOUND to every call that reaches it. */
function serviceWith(...paths: string[]) {
  const same = (bytes: Buffer) => bytes;
  const codec = {
    requestSerialize: same,
    requestDeserialize: same,
    responseSerialize: same,
    responseDeserialize: same,
  };
  const methods = paths.map((path) => [path, { ...codec, path, requestStream: false, responseStream: false }]);
  const answer = (_: unknown, respond: (error: object) => void) => respond({ code: status.NOT_FOUND });
  return {
    definition: Object.fromEntries(methods) as ServiceDefinition,
    implementation: Object.fromEntries(paths.map((path) => [path, answer])),
  };
}

async function serve(options: Parameters<typeof serveViews>[1] = {}, allowedClients = ["cluster-autoscaler"]) {
  const directory = scratchDirectory();
  const tls = await writeMutualTls(directory);
  const server = { tls: tls.server, allowedClients, readOnlyClients: ["viewer"] };
  const served = await serveViews(undefined, { ...options, server });
  const as = async (commonName: string, ...altNames: string[]) => {
    const pair = writeKeyPair(directory, commonName, await tls.authority.issue({ commonName, altNames }));
    return served.connect({ ...tls.client, ...pair });
  };
  return { ...served, as };
}

describe("a client in server.readOnlyClients", () => {
  it.each([[["cluster-autoscaler"]], [[]], [["viewer"]]])(
    "is denied the three changes and no other CloudProvider call, with allowedClients %j",
    async (allowedClients) => {
      const { as, groups } = await serve({}, allowedClients);
      const viewer = await as("viewer");
      const deniedMethods = [];
      for (const method of Object.keys(providerMethods)) {
        const { code } = await viewer.call(method, { id: "workers", delta: 1 }).catch((error) => error);
        if (code === status.PERMISSION_DENIED) deniedMethods.push(method);
      }
      expect(deniedMethods.sort()).toEqual(CHANGES);
      expect(await viewer.nodeGroups()).toHaveLength(1);
      expect(groups.changes).toEqual([]);
    },
  );

  it("reaches every Status call, health and reflection, but not a call that was added without a thought for it", async () => {
    const statusPaths = Object.values(StatusService).map(({ path }) => path);
    const added = ["/kubellows.v1.Status/Destroy", "/kubellows.v1.Admin/Get"];
    const { as } = await serve({ services: [serviceWith(...statusPaths, ...added)] });
    const [viewer, autoscaler] = [await as("viewer"), await as("cluster-autoscaler")];
    const reached = { code: status.NOT_FOUND };
    for (const path of statusPaths) {
      expect([path, await viewer.callRaw(path, NOTHING).catch((error) => error)]).toMatchObject([path, reached]);
    }
    await viewer.callRaw("/grpc.health.v1.Health/Check", NOTHING);
    const listServices = Buffer.from([0x3a, 0]);
    for (const version of ["v1", "v1alpha"]) {
      const reply = await viewer.callRaw(
        `/grpc.reflection.${version}.ServerReflection/ServerReflectionInfo`,
        listServices,
      );
      expect(reply.toString()).toContain("kubellows.v1.Status");
    }
    for (const path of added) {
      await expect(viewer.callRaw(path, NOTHING)).rejects.toMatchObject(denied);
      await expect(autoscaler.callRaw(path, NOTHING)).rejects.toMatchObject(reached);
    }
  });

  it("stays read-only beside an allowed name, and its attempt is in the audit log", async () => {
    const { as, lines } = await serve();
    await expect((await as("cluster-autoscaler", "viewer")).increaseSize("workers", 1)).rejects.toMatchObject(denied);
    expect(lines).toContainEqual(
      expect.objectContaining({ audit: true, method: "NodeGroupIncreaseSize", outcome: "PERMISSION_DENIED" }),
    );
  });

  it("loses the right to change on its open connection when a reload lists it", async () => {
    const { as, serverConfig, groups } = await serve();
    const client = await as("cluster-autoscaler");
    await client.increaseSize("workers", 1);
    serverConfig.readOnlyClients = ["cluster-autoscaler"];
    await expect(client.increaseSize("workers", 1)).rejects.toMatchObject(denied);
    expect(groups.changes).toHaveLength(1);
  });

  it("does not pass for the autoscaler with a Refresh", async () => {
    const clock = new FakeClock(Date.now());
    const contact = new AutoscalerContact(clock);
    const { as } = await serve({ contact });
    await clock.advance(200_000);
    await (await as("viewer")).refresh();
    expect([contact.hasRefreshed, contact.silentSeconds]).toEqual([false, 200]);
    await (await as("cluster-autoscaler")).refresh();
    expect([contact.hasRefreshed, contact.silentSeconds]).toEqual([true, 0]);
  });
});
