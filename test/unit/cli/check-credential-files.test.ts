import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "@jest/globals";
import { writeMutualTls } from "../../support/certificates.js";
import { runKubellows, writeConfig } from "../../support/kubellows-process.js";
import { scratchDirectory } from "../../support/scratch.js";

const settings = {
  drivers: { lab: { use: "simulated" } },
  groups: [{ id: "workers", driver: "lab", maxSize: 3, template: { capacity: { cpu: 4, memory: "16Gi" } } }],
};

describe.each(["validate", "serve", "serve --dry-run"])("kubellows %s", (command) => {
  const run = (more: object) =>
    runKubellows([...command.split(" "), "--config", writeConfig({ ...settings, ...more })]);

  it("exits 2 for a key of another certificate", async () => {
    const { server, client } = await writeMutualTls(scratchDirectory());
    copyFileSync(client.key, server.key);
    expect(await run({ server: { tls: server } })).toEqual({
      exitCode: 2,
      stdout: "",
      stderr: expect.stringContaining(`server.tls.key (${server.key}) is not the key of ${server.cert}\n`),
    });
  });

  it("exits 2 for a CA and a kubeconfig that do not parse, and names both", async () => {
    const { server } = await writeMutualTls(scratchDirectory());
    const kubeconfig = join(scratchDirectory(), "kubeconfig");
    for (const file of [server.clientCa, kubeconfig]) writeFileSync(file, "half");
    const { exitCode, stderr } = await run({ server: { tls: server }, kubernetes: { kubeconfig } });
    expect(exitCode).toBe(2);
    expect(stderr).toContain(`server.tls.clientCa (${server.clientCa}) is not a whole certificate in PEM`);
    expect(stderr).toContain(`kubernetes.kubeconfig (${kubeconfig}) cannot be used: the file is not a kubeconfig`);
  });
});

it("validates good TLS files, and inCluster outside of a pod", async () => {
  const { server } = await writeMutualTls(scratchDirectory());
  const file = writeConfig({ ...settings, server: { tls: server }, kubernetes: { inCluster: true } });
  expect((await runKubellows(["validate", "--config", file])).exitCode).toBe(0);
});

it("leaves a bad certificate to doctor as a finding", async () => {
  const { server } = await writeMutualTls(scratchDirectory());
  writeFileSync(server.cert, "half");
  const file = writeConfig({ ...settings, server: { tls: server } });
  expect(await runKubellows(["doctor", "--config", file])).toMatchObject({
    exitCode: 1,
    stdout: expect.stringMatching(/problem +certificates +server\.tls\.cert/),
  });
});
