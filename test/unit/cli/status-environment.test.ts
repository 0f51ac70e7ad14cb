import { beforeAll, describe, expect, it } from "@jest/globals";
import { writeKeyPair, writeMutualTls } from "../../support/certificates.js";
import { runKubellows, startKubellows } from "../../support/kubellows-process.js";
import { scratchDirectory } from "../../support/scratch.js";

describe("status with the variables that the chart sets", () => {
  let env: NodeJS.ProcessEnv;
  let address: string;

  beforeAll(async () => {
    const directory = scratchDirectory();
    const { authority, server, client } = await writeMutualTls(directory, "viewer");
    writeKeyPair(directory, "server", await authority.issue({ altNames: ["kubellows.lab.svc"] }));
    ({ address } = await startKubellows({
      server: { tls: server, allowedClients: ["cluster-autoscaler"], readOnlyClients: ["viewer"] },
      drivers: { lab: { use: "simulated" } },
      groups: [{ id: "workers", driver: "lab", maxSize: 1, template: { capacity: { cpu: 1, memory: "4Gi" } } }],
    }));
    env = {
      KUBELLOWS_ADDRESS: address.replace("127.0.0.1", "0.0.0.0"),
      KUBELLOWS_SERVER_NAME: "kubellows.lab.svc",
      KUBELLOWS_CACERT: client.ca,
      KUBELLOWS_CERT: client.cert,
      KUBELLOWS_KEY: client.key,
    };
  });

  it("needs no flag, even if the server's certificate names only its Service", async () => {
    expect(await runKubellows(["status"], env)).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining("workers"),
    });
  });

  it("checks the certificate against an address that is given", async () => {
    const run = await runKubellows(["status", "--address", address], env);
    expect(run).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("does not match") });
  });

  it("names the Secret when the certificate is not mounted", async () => {
    const run = await runKubellows(["status"], { ...env, KUBELLOWS_CERT: `${scratchDirectory()}/tls.crt` });
    expect(run).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("reader-tls") });
  });
});
