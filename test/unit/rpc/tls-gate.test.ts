import { mkdirSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { status } from "@grpc/grpc-js";
import { describe, expect, it } from "@jest/globals";
import type { TlsConfig } from "../../../src/config/types.js";
import { startForwarder } from "../../../src/rpc/transport/forwarder.js";
import { writeKeyPair, writeMutualTls } from "../../support/certificates.js";
import { eventually } from "../../support/eventually.js";
import { silentLog } from "../../support/log.js";
import { providerClient, type ProviderClient } from "../../support/provider-client.js";
import { serveViews } from "../../support/rpc-server.js";
import { scratchDirectory } from "../../support/scratch.js";

const PATHS = [
  "NodeGroups",
  "/grpc.health.v1.Health/Check",
  "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
];

async function expectNothingFor(client: ProviderClient) {
  for (const path of PATHS) {
    await expect(client.callRaw(path, Buffer.alloc(0))).rejects.toMatchObject({ code: status.UNAVAILABLE });
  }
}

async function serveTls(allowedClients: string[] = []) {
  const directory = scratchDirectory();
  const tls = await writeMutualTls(directory);
  return { directory, tls, ...(await serveViews(undefined, { server: { tls: tls.server, allowedClients } })) };
}

const cutShort = (path: string) => writeFileSync(path, readFileSync(path, "utf8").slice(0, 150));
const BREAKAGES: [string, (paths: TlsConfig, other: TlsConfig) => void, RegExp][] = [
  ["a half-written certificate", ({ cert }) => cutShort(cert), /server\.tls\.cert .* not a whole certificate/],
  ["a missing key", ({ key }) => rmSync(key), /server\.tls\.key .* cannot be read/],
  ["another certificate's key", ({ key }, other) => renameSync(other.key, key), /server\.tls\.key .* not the key of/],
  ["an empty CA", ({ clientCa }) => writeFileSync(clientCa, ""), /server\.tls\.clientCa .* holds none/],
  [
    "a CA bundle that is cut short",
    ({ clientCa }, other) =>
      writeFileSync(clientCa, `${readFileSync(other.clientCa)}\n${readFileSync(clientCa).subarray(0, 150)}`),
    /server\.tls\.clientCa .* not a whole certificate/,
  ],
];

describe("mutual TLS", () => {
  it("serves a client of its CA, and audits it by name", async () => {
    const { connect, tls, lines } = await serveTls();
    await connect(tls.client).increaseSize("workers", 1);
    expect(lines).toMatchObject([{ audit: true, client: "cluster-autoscaler" }]);
  });

  it("gives nothing to plaintext, to no certificate, to an expired one or to another CA's", async () => {
    const { connect, tls, directory, lines } = await serveTls();
    const other = await writeMutualTls(scratchDirectory());
    const expired = writeKeyPair(directory, "old", await tls.authority.issue({ notAfter: new Date(Date.now() - 1e6) }));
    const { ca } = tls.client;
    for (const client of [undefined, { ca }, { ...expired, ca }, { ...other.client, ca }]) {
      await expectNothingFor(connect(client));
    }
    await eventually(() => expect(lines).toContainEqual(expect.objectContaining({ reason: "CERT_HAS_EXPIRED" })));
  });

  it("admits only the allowed names, common or alternative, to any service", async () => {
    const { connect, tls, directory, lines } = await serveTls(["cluster-autoscaler", "ops.test", "spiffe://lab/ops"]);
    const named = async (...altNames: string[]) =>
      connect({
        ...tls.client,
        ...writeKeyPair(directory, "named", await tls.authority.issue({ commonName: "x", altNames })),
      });
    await connect(tls.client).refresh();
    await (await named("other.test", "ops.test")).refresh();
    await (await named("spiffe://lab/ops")).refresh();
    await expectNothingFor(await named("other.test"));
    expect(lines).toMatchObject([{ level: "warn", reason: expect.stringContaining("allowedClients: x, other.test") }]);
    await expectNothingFor(await named("other.test, DNS:ops.test"));
  });

  it("drops a connected client whose name leaves the list, and admits it when it returns", async () => {
    const { connect, tls, serverConfig, clock } = await serveTls(["cluster-autoscaler"]);
    const client = connect(tls.client);
    await client.refresh();
    serverConfig.allowedClients = ["someone-else"];
    await clock.advance(1000);
    await expectNothingFor(client);
    serverConfig.allowedClients = ["cluster-autoscaler"];
    await eventually(() => client.refresh());
  });

  it("follows a Secret's symlink swap to a new CA, and keeps open connections", async () => {
    const mount = scratchDirectory();
    const publish = async (version: string, notAfter: Date) => {
      mkdirSync(join(mount, version));
      const tls = await writeMutualTls(join(mount, version));
      writeKeyPair(join(mount, version), "server", await tls.authority.issue({ notAfter }));
      symlinkSync(version, join(mount, "..next"));
      renameSync(join(mount, "..next"), join(mount, "..data"));
      return tls.client;
    };
    const [cert, key, clientCa] = ["server.crt", "server.key", "ca.crt"].map((name) => {
      symlinkSync(join("..data", name), join(mount, name));
      return join(mount, name);
    });
    const year = new Date().getFullYear();
    const [soon, later] = [new Date(year + 2, 0), new Date(year + 3, 0)];
    const before = await publish("v1", soon);
    const { connect, clock, certificates } = await serveViews(undefined, { server: { tls: { cert, key, clientCa } } });
    const open = connect(before);
    await open.refresh();
    expect(certificates?.expiresAt()).toBe(soon.getTime());

    const after = await publish("v2", later);
    await clock.advance(1000);
    await eventually(() => expect(certificates?.expiresAt()).toBe(later.getTime()));
    await connect(after).refresh();
    await open.refresh();
    await expectNothingFor(connect({ ...before, ca: after.ca }));
  });

  it.each(BREAKAGES)("keeps the last good set after %s, and will not start with it", async (_what, damage, message) => {
    const { connect, tls, clock, lines } = await serveTls();
    const ca = join(scratchDirectory(), "ca.crt");
    writeFileSync(ca, tls.authority.cert);
    damage(tls.server, (await writeMutualTls(scratchDirectory())).server);
    await clock.advance(1000);
    await eventually(() => expect(lines).toMatchObject([{ level: "error", error: expect.stringMatching(message) }]));
    await connect({ ...tls.client, ca }).refresh();
    await expect(serveViews([], { server: { tls: tls.server } })).rejects.toThrow(message);
  });

  it("does not trade its certificate for an expired one", async () => {
    const { connect, tls, directory, clock, lines } = await serveTls();
    writeKeyPair(directory, "server", await tls.authority.issue({ notAfter: new Date(Date.now() - 1e6) }));
    await clock.advance(1000);
    await eventually(() => expect(lines).toMatchObject([{ error: expect.stringContaining("has expired") }]));
    await connect(tls.client).refresh();
  });

  it("runs end to end through a standby", async () => {
    const { tls, address, lines } = await serveTls();
    const standby = await startForwarder({
      address: { host: "127.0.0.1", port: 0 },
      target: () => address,
      log: silentLog,
    });
    const client = providerClient(`127.0.0.1:${standby.port}`, tls.client);
    await client.increaseSize("workers", 1).finally(() => Promise.all([client.close(), standby.stop()]));
    expect(lines).toMatchObject([{ audit: true, client: "cluster-autoscaler" }]);
  });
});
