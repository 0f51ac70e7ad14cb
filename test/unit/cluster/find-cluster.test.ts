import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { findCluster } from "../../../src/cluster/api/find-cluster.js";
import { proxyFor } from "../../../src/cluster/api/proxy.js";
import { writeKubeconfig } from "../../support/fake-api-server.js";
import { scratchDirectory } from "../../support/scratch.js";

// Nothing here makes a call. The forms that connect are run through kubectl too, in e2e/cluster/kubeconfigs.test.ts.

describe("finding the cluster", () => {
  const POD = { KUBERNETES_SERVICE_HOST: "fd00::1", KUBERNETES_SERVICE_PORT: "443", HTTPS_PROXY: "proxy.invalid" };
  function serviceAccount() {
    const directory = scratchDirectory();
    for (const name of ["token", "ca.crt", "namespace"]) writeFileSync(join(directory, name), `the-${name}\n`);
    return directory;
  }

  test("with no kubeconfig says where it looked, and does not try localhost", async () => {
    const HOME = scratchDirectory();
    await expect(findCluster({}, { HOME })).rejects.toThrow(`there is no kubeconfig at ${HOME}/.kube/config`);
  });

  test("in a pod uses its ServiceAccount and namespace, and no proxy", async () => {
    const { access, namespace } = await findCluster({}, POD, serviceAccount());
    expect(access).toMatchObject({ server: "https://[fd00::1]/", proxyUrl: undefined });
    expect(await access.credentials()).toMatchObject({ authorization: "Bearer the-token" });
    expect(namespace).toBe("the-namespace");
  });

  test("in a pod prefers a kubeconfig, and does not fall back from one that was asked for", async () => {
    const env = { ...POD, KUBECONFIG: writeKubeconfig({ server: "https://a.invalid" }) };
    expect((await findCluster({}, env, serviceAccount())).access.server).toBe("https://a.invalid/");
    await expect(findCluster({ context: "b" }, env, serviceAccount())).rejects.toThrow("there is no context named b");
    const kubeconfig = join(scratchDirectory(), "lost");
    await expect(findCluster({ kubeconfig }, env, serviceAccount())).rejects.toThrow("there is no such file");
  });
});

test.each([
  ["https://api.example.test", "example.test", false],
  ["https://example.test", "other.test, EXAMPLE.test", false],
  ["https://example.test", ".example.test", true],
  ["https://api.example.test", "*.example.test", false],
  ["https://myexample.test", "example.test", true],
  ["https://example.test:6443", "example.test:6443", false],
  ["https://example.test", "example.test:6443", true],
  ["https://192.0.2.7:6443", "192.0.2.0/24", false],
  ["https://192.0.2.7:6443", "192.0.3.0/24,192.0.2.0/99,2.7,", true],
  ["https://[2001:db8::1]:6443", "2001:db8:0::1", false],
  ["https://[2001:db8::1]:6443", "[2001:db8::1]:6443", false],
  ["https://[2001:db8::1]", "2001:db8::/32", false],
  ["https://example.test", "*", false],
  ["https://127.0.0.2", "", false],
  ["http://example.test", "", false],
])("%s with HTTPS_PROXY, and NO_PROXY=%s, goes through the proxy: %s", (server, NO_PROXY, isProxied) => {
  const proxy = proxyFor(new URL(server), undefined, { HTTPS_PROXY: "proxy.test:3128", NO_PROXY });
  expect(proxy).toBe(isProxied ? "http://proxy.test:3128" : undefined);
});
