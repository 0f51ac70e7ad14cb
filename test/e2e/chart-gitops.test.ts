import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { parse, parseAllDocuments } from "yaml";
import { configFromValues } from "../../src/config/chart/config-from-values.js";
import { loadConfig } from "../../src/config/load-config.js";
import { packagePath } from "../../src/support/package-path.js";
import { CHART, helm, renderChart } from "../support/helm.js";
import { havePrograms } from "../support/programs.js";
import { directoryWith, DRIVER_MODULE } from "../unit/config/fixtures.js";

const example = parse(readFileSync(packagePath("examples/manifests/values.yaml"), "utf8"));
const render = (...values: object[]) => renderChart(example, ...values);

// Scalars that YAML 1.1, which Helm reads, and YAML 1.2 do not agree on, and a default that is taken away.
const VALUES = `
image: { repository: a }
tls: { source: existing }
driverFiles: { d.mjs: '${DRIVER_MODULE}' }
files: { join.sh: "join {{ kubellows.name }}" }
config:
  clusterName: prod
  kubernetes: { statusResources: off }
  logLevel: null
  drivers:
    lab:
      use: ./d.mjs
      options: { a: no, b: 0755, c: 22.10, d: 1_000, e: 2024-01-02, f: 12:30, g: "no", h: 1e3, i: 0x1F, j: 12345678901 }
  groups:
    - &first { id: a, driver: lab, maxSize: 10, userData: { file: ./join.sh }, template: { capacity: { cpu: 4, memory: 16Gi } } }
    - { <<: *first, id: b, paused: yes }
`;

(havePrograms("helm") ? describe : describe.skip)("the chart under helm template", () => {
  test("gives the pod the configuration that validate --values checks", async () => {
    const directory = directoryWith({
      "values.yaml": VALUES,
      "d.mjs": DRIVER_MODULE,
      "join.sh": "join {{ kubellows.name }}",
    });
    const text = await helm([
      "template",
      CHART,
      "--show-only=templates/config.yaml",
      `--values=${directory}/values.yaml`,
    ]);
    writeFileSync(join(directory, "k.yaml"), parseAllDocuments(text)[0].toJS().stringData["kubellows.yaml"]);
    const inPod = await loadConfig(join(directory, "k.yaml"), { isReload: true });
    const checked = await configFromValues([{ name: "values.yaml", text: VALUES }], { secretsDirectory: directory });
    const essence = ({ drivers, groups, kubernetes, state, http, logLevel }: typeof inPod) =>
      JSON.parse(JSON.stringify([drivers[0].options, groups, kubernetes?.statusResources, state, http, logLevel]));
    expect(essence(checked)).toEqual(essence(inPod));
    expect(inPod.drivers[0].options).toMatchObject({ a: false, b: 493, g: "no" });
  });

  test("renders the same twice, and gives every change to the pod's files a new version", async () => {
    const versionOf = async (values: object) => {
      const { metadata, stringData } = (await render(values)).find("Secret", "kubellows-config");
      expect(parse(stringData["kubellows.yaml"]).configVersion).toBe(
        metadata.annotations["kubellows.dev/config-version"],
      );
      return metadata.annotations["kubellows.dev/config-version"];
    };
    expect((await render()).text).toBe((await render()).text);
    const changes = [{}, { config: { logLevel: "debug" } }, { files: { a: "1" } }, { driverFiles: { a: "1" } }];
    expect(new Set(await Promise.all(changes.map(versionOf))).size).toBe(4);
    expect(await versionOf({ config: { configVersion: "1234567" } })).toBe("1234567");
  });

  test("stops the old pods first when told to, since it cannot see whether they heed the Lease", async () => {
    const strategyOf = async (values: object) => (await render(values)).find("Deployment").spec.strategy;
    expect(await strategyOf({})).toMatchObject({ type: "RollingUpdate" });
    expect(await strategyOf({ recreate: true })).toEqual({ type: "Recreate" });
  });

  test("has cert-manager issue the read-only certificate that the pod mounts, and never makes the autoscaler one", async () => {
    const { find } = await render({ tls: { source: "cert-manager" } });
    const { commonName, secretName } = find("Certificate", "kubellows-reader").spec;
    expect(parse(find("Secret", "kubellows-config").stringData["kubellows.yaml"]).server.readOnlyClients).toEqual([
      commonName,
    ]);
    expect(JSON.stringify(find("Deployment"))).toContain(`"${secretName}"`);
    await expect(render({ autoscaler: { clientName: commonName } })).rejects.toThrow(/a read-only client/);
  });

  test("gives doctor the certificate of an autoscaler in another namespace, without its key", async () => {
    const { find } = await render({ autoscaler: { namespace: "other" }, tls: { source: "generated" } });
    const { "tls.key": key, ...certificates } = find("Secret", "kubellows-client-tls").data;
    expect(find("ConfigMap", "kubellows-client-cert").binaryData).toEqual(certificates);
    expect(JSON.stringify(find("Deployment"))).toContain('"kubellows-client-cert"');
  });

  test("mounts an /etc/passwd for another user id, unless the values bring one", async () => {
    const passwdOf = async (values: object) =>
      (await render(values)).find("ConfigMap", "kubellows-passwd")?.data.passwd;
    const other = { securityContext: { runAsUser: 1000660000 } };
    expect(await passwdOf({})).toBeUndefined();
    expect(await passwdOf(other)).toContain("kubellows:x:1000660000:");
    expect(await passwdOf({ ...other, extraVolumeMounts: [{ name: "a", mountPath: "/etc/passwd" }] })).toBeUndefined();
  });
});
