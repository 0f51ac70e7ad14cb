import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "@jest/globals";
import { parse, parseAllDocuments } from "yaml";
import { packagePath } from "../../src/support/package-path.js";
import { CHART, helm, renderChart } from "../support/helm.js";
import { havePrograms } from "../support/programs.js";
import { scratchDirectory } from "../support/scratch.js";

const read = (path: string) => readFileSync(packagePath(path), "utf8");
const example = parse(read("examples/manifests/values.yaml"));
const render = (...values: object[]) => renderChart(example, ...values);
const withGroup = (changes: object) => ({ config: { groups: [{ ...example.config.groups[0], ...changes }] } });
const monitored = { serviceMonitor: { enabled: true }, prometheusRule: { enabled: true } };

(havePrograms("helm") ? describe : describe.skip)("the chart, rendered", () => {
  test("passes Helm's lint, and has the package's version", async () => {
    expect(await helm(["lint", "--strict", CHART], { values: [example] })).toContain("0 chart(s) failed");
    const { version } = JSON.parse(read("package.json"));
    expect(parse(read("charts/kubellows/Chart.yaml"))).toMatchObject({ version, appVersion: version });
  });

  test("equals the plain manifests, which hold no key", async () => {
    const { objects } = await render();
    const manifests = parseAllDocuments(read("examples/manifests/kubellows.yaml")).map((each) => each.toJS());
    expect(manifests).toEqual(objects);
    const secrets = manifests.filter(({ kind }) => kind === "Secret");
    expect(secrets.map(({ data, stringData }) => Object.keys({ ...data, ...stringData }))).toEqual([
      ["kubellows.yaml"],
    ]);
  });

  test("has a schema that admits every key of the configuration", () => {
    interface Schema {
      properties?: Record<string, Schema>;
      items?: Schema;
      additionalProperties?: Schema;
    }
    const missing = (ours: Schema | undefined, theirs: Schema | undefined): string[] => {
      if (typeof ours !== "object" || typeof theirs !== "object") return [];
      const properties = Object.entries((ours.properties && theirs.properties) ?? {});
      return [
        ...properties.flatMap(([key, inner]) =>
          ours.properties?.[key] ? missing(ours.properties[key], inner) : [key],
        ),
        ...missing(ours.items, theirs.items),
        ...missing(ours.additionalProperties, theirs.additionalProperties),
      ];
    };
    const ours = JSON.parse(read("charts/kubellows/values.schema.json")).properties.config;
    expect(missing(ours, JSON.parse(read("schemas/config.schema.json")))).toEqual([]);
  });

  test("passes user data and passwords through unchanged, and only into a Secret", async () => {
    const userData = '#cloud-config\n---\nname: {{ kubellows.name }} {{ .Release.Name }}\n\n\t"é" marker-1  \n\n';
    const drivers = { lab: { options: { password: "marker-2" } } };
    const { objects, find } = await render(withGroup({ userData }), { config: { drivers }, files: { a: "marker-3" } });
    const secret = find("Secret", "kubellows-config");
    expect(parse(secret.stringData["kubellows.yaml"])).toMatchObject({ groups: [{ userData }], drivers });
    expect(atob(secret.data.a)).toBe("marker-3");
    expect(JSON.stringify(objects.filter((object) => object !== secret))).not.toContain("marker-");
  });

  test("restarts the pods only for what does not reload", async () => {
    const podOf = async (values: object) => (await render(values)).find("Deployment").spec.template;
    const plain = await podOf({});
    const reloading = { config: { logLevel: "debug", server: { allowedClients: ["me"] } }, files: { a: "b" } };
    expect(await podOf({ ...reloading, config: { ...reloading.config, ...withGroup({ maxSize: 3 }).config } })).toEqual(
      plain,
    );
    for (const config of [
      { clusterName: "other" },
      { server: { idleTimeout: "1h" } },
      { kubernetes: { watchPods: false } },
    ]) {
      expect(await podOf({ config })).not.toEqual(plain);
    }
    expect(await podOf({ driverFiles: { "a.mjs": "1" } })).not.toEqual(await podOf({ driverFiles: { "a.mjs": "2" } }));
  });

  test.each([
    ["user data that needs no token", withGroup({ userData: "{{ kubellows.name }}" }), false],
    ["user data with a token", withGroup({ userData: "{{ kubellows.joinToken }}" }), true],
    ["being told to", { rbac: { joinTokens: true } }, true],
    ["being told not to", { rbac: { joinTokens: false }, files: { a: "{{ kubellows.joinToken }}" } }, false],
  ])("decides on rights to Secrets from %s", async (_, values, granted) => {
    const { objects } = await render(values);
    expect(objects.some(({ metadata }) => metadata.namespace === "kube-system")).toBe(granted);
  });

  test("admits only the autoscaler and the replicas to gRPC, and no one to a status page", async () => {
    const { find } = await render({ autoscaler: { namespace: "kube-system" }, config: { http: { status: true } } });
    const { additionalLabels } = parse(read("charts/kubellows/autoscaler-values.yaml"));
    const autoscaler = {
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "kube-system" } },
      podSelector: { matchLabels: additionalLabels },
    };
    const replicas = { podSelector: find("Deployment").spec.selector };
    expect(find("NetworkPolicy").spec.ingress).toEqual([{ ports: [{ port: "grpc" }], from: [autoscaler, replicas] }]);
  });

  test("puts the client's files in the autoscaler's namespace", async () => {
    const { objects } = await render({ autoscaler: { namespace: "other" }, tls: { source: "generated" } });
    const names = objects.flatMap(({ metadata }) => (metadata.namespace === "other" ? [metadata.name] : []));
    expect(names.sort()).toEqual(["kubellows-client-tls", "kubellows-cloud-config"]);
  });

  test("asks cert-manager for the Secrets that are mounted, under the names that are checked", async () => {
    const { find } = await render({ tls: { source: "cert-manager" }, autoscaler: { clientName: "ca-1" } });
    const [server, client] = ["server", "client"].map((side) => find("Certificate", `kubellows-${side}`).spec);
    const { address } = parse(find("ConfigMap", "kubellows-cloud-config").data["cloud-config.yaml"]);
    const { allowedClients } = parse(find("Secret", "kubellows-config").stringData["kubellows.yaml"]).server;
    expect(server.dnsNames).toContain(address.split(":")[0]);
    expect(allowedClients).toEqual([client.commonName]);
    expect(JSON.stringify(find("Deployment"))).toContain(`"${server.secretName}"`);
    expect(read("charts/kubellows/autoscaler-values.yaml")).toContain(`name: ${client.secretName}\n`);
    expect(client.issuerRef).toEqual(server.issuerRef);
    const ca = find("Certificate", "kubellows-ca").spec;
    expect(find("Issuer", server.issuerRef.name).spec.ca.secretName).toBe(ca.secretName);
    expect(find("Issuer", ca.issuerRef.name).spec).toEqual({ selfSigned: {} });
  });

  const single = { replicas: 1, config: { kubernetes: { leaderElection: false } } };
  test.each<[string, object[], RegExp]>([
    ["no image", [{ image: { repository: "" } }], /image.repository is required/],
    ["no groups", [{ config: { groups: [] } }], /config.groups are required/],
    ["a misspelt value", [{ replicaCount: 3 }], /replicaCount/],
    ["a misspelt key of a group", [withGroup({ maxsize: 3 })], /maxsize/],
    ["an unknown driver", [withGroup({ driver: "lob" })], /names the driver lob/],
    ["a label that Helm read as a number", [withGroup({ template: { capacity: {}, labels: { v: 1.1 } } })], /labels.v/],
    ["plaintext", [{ config: { server: { insecure: true } } }], /remove config.server.insecure/],
    ["a loopback address", [{ config: { server: { address: "127.0.0.1:8086" } } }], /server.address/],
    ["two replicas with no election", [single, { replicas: 2 }], /replicas must be 1/],
    ["state that would go with the pod", [single, { config: { state: { directory: "/tmp/s" } } }], /extraVolumeMounts/],
    ["two files of one name", [{ files: { a: "1" }, driverFiles: { a: "2" } }], /the name a .* is taken/],
    ["an issuer out of reach", [{ tls: { source: "cert-manager" }, autoscaler: { namespace: "b" } }], /ClusterIssuer/],
  ])("refuses %s", async (_, values, message) => {
    await expect(render(...values)).rejects.toThrow(message);
  });

  (havePrograms("promtool") ? test : test.skip)("has alerts that fire on trouble and are quiet otherwise", async () => {
    const { spec } = (await render(monitored)).find("PrometheusRule");
    const directory = scratchDirectory();
    const cases = read("test/fixtures/alerts.test.yaml");
    writeFileSync(join(directory, "rules.yaml"), JSON.stringify(spec));
    writeFileSync(join(directory, "cases.yaml"), cases);
    const promtool = (...args: string[]) => promisify(execFile)("promtool", args, { cwd: directory });
    expect((await promtool("check", "rules", "rules.yaml")).stdout).toContain("SUCCESS");
    const outcome = await promtool("test", "rules", "cases.yaml").catch((error) => error);
    expect(outcome.stdout + outcome.stderr).toContain("SUCCESS");
    for (const { alert } of spec.groups[0].rules) expect(cases).toContain(`"${alert}"`);
  });
});
