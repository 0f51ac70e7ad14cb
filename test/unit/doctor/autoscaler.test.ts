import { expect, it } from "@jest/globals";
import { autoscalersIn, sourcesOf } from "../../../src/doctor/autoscaler.js";
import { readCopy } from "../../../src/doctor/autoscaler-copies.js";
import { checkContact, checkCsiNodes, checkRecovery } from "../../../src/doctor/check-autoscaler.js";
import { checkAutoscalerCertificates, checkExpiry, checkServerNames } from "../../../src/doctor/check-certificates.js";
import { checkCloudConfig } from "../../../src/doctor/check-cloud-config.js";
import { checkGroupOptions, checkProvisionTime } from "../../../src/doctor/check-settings.js";
import { parseCloudConfig } from "../../../src/doctor/cloud-config.js";
import type { Result } from "../../../src/doctor/result.js";
import { certificateAuthority } from "../../support/certificates.js";
import { groupConfig } from "../../support/group-config.js";
import { directoryWith } from "../config/fixtures.js";

const said = (results: Result[]) => results.map(({ status, text }) => `${status} ${text}`).join("\n");

it.each<[string, boolean, RegExp]>([
  ["{ address: 'k:1', cert: a, key: b, cacert: c }", true, /^ok/],
  ["address: k:1", false, /^ok/],
  ["{ address: 'k:1', cacert: c }", true, /^problem .*cacert without cert/],
  ["{ address: 'k:1', cacert: c }", false, /^warning .*cacert without cert/],
  ["address: k:1", true, /^problem .*no cert/],
  ["{ address: 'k:1', cert: a, key: b }", true, /^problem .*no cacert/],
  ["{ address: 'k:1', cert: a, key: b, cacert: c }", false, /^problem .*serves plaintext/],
  ["address: dns:///k:1", false, /^problem .*not host:port/],
  ["address: localhost:9", false, /^warning .*port 9/],
  ["[secret", false, /^problem it is not a YAML map$/],
])("judges the cloud config %s against a server whose TLS is %s", (text, hasTls, expected) => {
  const tls = hasTls ? { cert: "", key: "", clientCa: "" } : undefined;
  expect(said(checkCloudConfig(parseCloudConfig(text), { address: { host: "0.0.0.0", port: 1 }, tls }))).toMatch(
    expected,
  );
});

it("judges overrides by the autoscaler's version, and repeats the configuration's warning without one", () => {
  const settings = {
    groups: [groupConfig({ autoscaling: {} })],
    warnings: ["k.yaml:1:1: groups[0].autoscaling: risky"],
  };
  const statuses = [26, 27, 28, 34, 35, undefined].map((minor) => checkGroupOptions(settings, minor)[0].status);
  expect(statuses).toEqual(["ok", "problem", "problem", "ok", "warning", "warning"]);
  expect(said(checkGroupOptions({ groups: [groupConfig()], warnings: [] }, 35))).toMatch(/^ok/);
});

it("compares provisionTimeout with the autoscaler's limit", () => {
  const settings = { groups: [groupConfig()], warnings: [] };
  const statuses = [900_000, 840_000, undefined].map((limit) => checkProvisionTime(settings, limit)[0].status);
  expect(statuses).toEqual(["ok", "warning", "skipped"]);
});

it("reads the version, flags and mounts of an autoscaler, and passes over other providers", () => {
  const spec = (provider: string) => ({
    containers: [
      {
        name: "main",
        image: "example.com:5000/autoscaler:v1.35.2@sha256:00",
        command: ["sh", "-c", `run --cloud-provider ${provider} --max-node-provision-time='5m'`],
        volumeMounts: [{ name: "v", mountPath: "/etc/cloud.yaml", subPath: "file" }],
      },
    ],
    volumes: [{ name: "v", secret: { secretName: "s", items: [{ key: "k", path: "file" }] } }],
  });
  const [found] = autoscalersIn("Pod a/b", "a", spec("externalgrpc"));
  expect(found).toMatchObject({ minor: 35, provisionTimeMs: 300_000 });
  expect(sourcesOf("/etc/cloud.yaml", found)).toEqual([{ resource: "secrets", name: "s", key: "k" }]);
  expect(sourcesOf("/etc/other", found)).toEqual([]);
  expect(autoscalersIn("Pod a/b", "a", spec("aws"))).toEqual([]);
});

it("judges certificates by their dates, names and issuers", async () => {
  const [ca, other] = [await certificateAuthority(), await certificateAuthority()];
  const own = { cert: (await ca.issue({ commonName: "cn", altNames: ["k.svc", "10.0.0.1"] })).cert, clientCa: ca.cert };
  const statuses = [0, 360, 366, -2].map((days) => checkExpiry(own, Date.now() + days * 86_400_000)[0].status);
  expect(statuses).toEqual(["ok", "warning", "problem", "problem"]);

  expect(said(checkServerNames(own.cert, ["k.svc", "10.0.0.1"], "::"))).toMatch(/^ok/);
  expect(said(checkServerNames(own.cert, ["cn"], "::"))).toMatch(/^problem .*not valid for cn/);
  expect(said(checkServerNames(own.cert, [], "127.0.0.1"))).toMatch(/^warning/);
  expect(said(checkServerNames(own.cert, [], "::"))).toMatch(/^skipped .*--server-name/);

  const judge = async (issuer: typeof ca, name: string) => {
    const value = { cert: (await issuer.issue({ commonName: name })).cert, cacert: issuer.cert };
    return said(checkAutoscalerCertificates({ value }, own, { allowedClients: ["autoscaler"] }, Date.now()));
  };
  expect(await judge(ca, "autoscaler")).toMatch(/^ok/);
  expect(await judge(ca, "stranger")).toMatch(/^problem .*allowedClients/);
  expect(await judge(other, "autoscaler")).toMatch(/^problem .*clientCa\nproblem .*cacert$/);
});

function autoscalerWith(flags: string, container = {}, volumes: object[] = []) {
  const command = ["ca", "--cloud-provider=externalgrpc", flags];
  const livenessProbe = { httpGet: { path: "/health-check", port: 8085 } };
  const containers = [{ name: "ca", image: "ca:v1.36.1", command, livenessProbe, ...container }];
  return autoscalersIn("Pod a/ca", "a", { containers, volumes: volumes as [] })[0];
}

it.each<[string, object, string, RegExp]>([
  ["--max-failing-time=1m", {}, "0.0.0.0", /^ok/],
  ["", {}, "0.0.0.0", /^warning .*max-failing-time is 15m/],
  ["--max-failing-time=1m", { livenessProbe: undefined }, "0.0.0.0", /^warning .*no liveness probe/],
  ["", {}, "127.0.0.1", /^ok/],
])("judges whether an autoscaler with %j and %j leaves a silent replica on %s", (flags, container, host, expected) => {
  expect(said(checkRecovery(autoscalerWith(flags, container), { address: { host, port: 1 } }))).toMatch(expected);
});

it.each<[boolean, number, RegExp]>([
  [true, 4, /^ok .* 4s ago/],
  [false, 20, /^skipped no call yet/],
  [true, 300, /^problem no Refresh .* for 5m/],
  [false, 300, /^problem no Refresh/],
])(
  "judges an autoscaler that has called (%s) and been silent for %d seconds",
  (hasRefreshed, silentSeconds, expected) => {
    expect(said(checkContact({ value: { hasRefreshed, silentSeconds } }))).toMatch(expected);
  },
);

it.each<[string, string, RegExp]>([
  ["", "ca:v1.36.1", /^warning n1: no CSINode/],
  ["--enable-csi-node-aware-scheduling --v=2", "ca:v1.36.1", /^problem n1: no CSINode/],
  ["", "ca:v1.37.0", /^problem/],
  ["--enable-csi-node-aware-scheduling=false", "ca:v1.37.0", /^warning/],
])("names a Node with no CSINode, given %j on %s", (flags, image, expected) => {
  expect(said(checkCsiNodes({ value: ["n1"] }, autoscalerWith(flags, { image })))).toMatch(expected);
});

it("reads the chart's copy of a file only for an autoscaler that mounts its source, or that was not found", async () => {
  const copies = directoryWith({ "ours/tls.crt": "copy" });
  const mounting = (secretName: string) =>
    autoscalerWith("", { volumeMounts: [{ name: "v", mountPath: "/c" }] }, [{ name: "v", secret: { secretName } }]);
  expect(await readCopy(copies, "/c/tls.crt", mounting("ours"))).toBe("copy");
  expect(await readCopy(copies, "/c/tls.crt", undefined)).toBe("copy");
  await expect(readCopy(copies, "/c/tls.crt", mounting("theirs"))).rejects.toThrow(/no copy/);
});
