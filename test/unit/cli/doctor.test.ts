import { readdirSync } from "node:fs";
import { dirname } from "node:path";
import { expect, it } from "@jest/globals";
import { FakeApiServer } from "../../support/fake-api-server.js";
import { runKubellows, startKubellows, writeConfig } from "../../support/kubellows-process.js";
import { freePort } from "../../support/programs.js";
import { directoryWith } from "../config/fixtures.js";

const groups = [{ id: "workers", driver: "lab", maxSize: 3, template: { capacity: { cpu: 4, memory: "16Gi" } } }];
const healthy = { drivers: { lab: { use: "simulated" } }, groups };
const doctor = (file: string, ...flags: string[]) =>
  runKubellows(["doctor", "--config", file, ...flags], { TOKEN: "hunter2-token" });
const withList = (list: string, settings = {}) =>
  writeConfig(
    { drivers: { lab: { use: "./d.mjs", options: { token: { env: "TOKEN" } } } }, groups, ...settings },
    directoryWith({
      "d.mjs": `export default { kind: "machines", open: (o) => ({ list: ${list}, create() {}, delete() {} }) };`,
    }),
  );

it("exits 0 on a healthy configuration with no cluster, and leaves no file", async () => {
  const file = writeConfig(healthy);
  expect(await doctor(file)).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("0 problems, 0 warnings") });
  expect(readdirSync(dirname(file))).toEqual(["kubellows.json"]);
});

it("asks a running server when the autoscaler last called", async () => {
  const file = writeConfig({ ...healthy, server: { address: `127.0.0.1:${await freePort()}` } });
  const server = await startKubellows(file);
  await server.client.refresh();
  expect((await doctor(file)).stdout).toMatch(/ok +refresh +the autoscaler called/);
  await server.stop();
  expect(await doctor(file)).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/skipped +refresh +cannot ask/),
  });
});

it("exits 2 on a bad configuration or flag", async () => {
  expect((await doctor(writeConfig({}))).exitCode).toBe(2);
  expect((await doctor(writeConfig(healthy), "--autoscaler-version", "latest")).exitCode).toBe(2);
});

it("prints a driver's refusal without secrets or escape codes", async () => {
  const { exitCode, stdout } = await doctor(withList(`() => { throw new Error("\\x1b[31mbad " + o.token); }`));
  expect([exitCode, stdout]).toEqual([1, expect.stringContaining("cannot list workers: bad [redacted]\n")]);
});

it("ends when neither the driver nor the API server answers", async () => {
  const api = await FakeApiServer.start();
  api.intercept = () => true;
  const file = withList("() => new Promise(() => {})", { kubernetes: { kubeconfig: api.kubeconfig } });
  const { exitCode, stdout } = await doctor(file, "--timeout", "1s").finally(api.stop);
  expect(exitCode).toBe(1);
  expect(stdout).toMatch(/problem +drivers .*did not finish within 1s[^]*problem +cluster .*no answer within 1s/);
});
