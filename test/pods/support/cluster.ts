import { randomUUID } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@jest/globals";
import type { V1Pod } from "@kubernetes/client-node";
import { packagePath } from "../../../src/support/package-path.js";
import { certificateAuthority } from "../../support/certificates.js";
import { haveControlPlane } from "../../support/control-plane.js";
import { eventually } from "../../support/eventually.js";
import {
  canRunKubelets,
  KUBELET_CONFIG,
  writeBusyboxImage,
  writeRuntimeConfig,
} from "../../support/kubelet-machines.js";
import { havePrograms } from "../../support/programs.js";
import { scratchDirectory } from "../../support/scratch.js";
import type { Image } from "./images.js";
import { GATEWAY, SERVICE_RANGE, startNetwork } from "./network.js";

export const SLOW = 900_000;
export const patiently = <T>(check: () => T | Promise<T>) =>
  eventually(check, { timeoutMs: 240_000, intervalMs: 1000 });

export function canRunPods() {
  const programs = ["buildah", "debootstrap", "helm", "kube-proxy", "iptables", "conntrack", "dnsmasq", "openssl"];
  return canRunKubelets() && haveControlPlane() && havePrograms(...programs);
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/** A control plane, kube-proxy, DNS and two real kubelets that have these images, all in one private network. */
export async function startCluster(images: Image[]) {
  const directory = scratchDirectory();
  const write = (name: string, contents: string | object) => {
    const text = typeof contents === "string" ? contents : JSON.stringify(contents);
    writeFileSync(join(directory, name), text, { mode: 0o700 });
    return join(directory, name);
  };
  const network = await startNetwork(directory);
  const { run, start } = network;
  const kubectl = (...args: string[]) => run(["kubectl", ...args]);
  const get = async (...args: string[]) => JSON.parse(await kubectl("get", ...args, "--output=json"));

  const authority = await certificateAuthority();
  const pair = await authority.issue({ altNames: [GATEWAY, "10.96.0.1"] });
  const [ca, cert, key, token] = [
    write("ca.crt", authority.cert),
    write("tls.crt", pair.cert),
    write("tls.key", pair.key),
    randomUUID(),
  ];
  const kubeconfig = write("kubeconfig", {
    apiVersion: "v1",
    kind: "Config",
    "current-context": "test",
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    clusters: [{ name: "test", cluster: { server: `https://${GATEWAY}:6443`, "certificate-authority": ca } }],
    users: [{ name: "test", user: { token } }],
  });

  let nodesSoFar = 0;
  /** Boots a machine whose kubelet joins. Resolves to a function that cuts its power. */
  async function startNode(name: string, kubeletFlags = "", held: Image[] = []) {
    const number = 10 + ++nodesSoFar;
    const [address, home] = [`192.0.2.${number}`, join(directory, name)];
    mkdirSync(home);
    writeBusyboxImage(home);
    writeRuntimeConfig(home, { subnet: `10.244.${number}.0/24`, routes: [{ dst: "0.0.0.0/0" }] });
    const config = write(`${name}/kubelet.json`, {
      ...KUBELET_CONFIG,
      // For exec and logs. Only this network reaches it.
      enableServer: true,
      address,
      healthzPort: 0,
      authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
      authorization: { mode: "AlwaysAllow" },
      clusterDNS: [GATEWAY],
      clusterDomain: "cluster.local",
      // How soon a Secret's new contents reach a pod.
      syncFrequency: "5s",
    });
    const imports = held.map(
      ({ archive, name, alias }) =>
        `ctr -n k8s.io images import ${archive} && ctr -n k8s.io images tag ${name} ${alias}`,
    );
    const kubelet = `exec kubelet --config=${config} --kubeconfig=${kubeconfig} --node-ip=${address} ${kubeletFlags}`;
    write(`${name}/user-data`, ["#!/bin/sh -e", ...imports, kubelet].join("\n"));
    await run(["ip", "address", "add", `${address}/24`, "dev", "lan"]);
    const powerOn = ["bash", packagePath("test/support/kubelet-machine/power-on.sh"), name];
    return network.startTied(name, powerOn, { cwd: home, variables: { IMAGE: home, SHARED_NETWORK: "1" } });
  }

  /** Rethrows an error along with what the cluster can tell. */
  async function withReport(error: unknown): Promise<never> {
    const asked = await network.shell(`
      kubectl get nodes,pods -A -o wide 2>&1 || true
      kubectl get events -A --field-selector type=Warning 2>&1 | tail -n 20 || true
      for pod in $(kubectl -n kubellows get pods -o name); do kubectl -n kubellows logs --tail=25 "$pod" 2>&1 || true; done`);
    const logs = readdirSync(directory).filter((file) => file.endsWith(".log"));
    const ends = logs.map((file) => `${file}: ${readFileSync(join(directory, file), "utf8").slice(-600)}`);
    throw new Error([String((error as Error).stack), asked, ...ends].join("\n\n"));
  }

  try {
    start("etcd", `--data-dir=${directory}/etcd`, "--unsafe-no-fsync");
    start(
      "kube-apiserver",
      ...["--etcd-servers=http://127.0.0.1:2379", `--bind-address=${GATEWAY}`, `--advertise-address=${GATEWAY}`],
      ...[`--tls-cert-file=${cert}`, `--tls-private-key-file=${key}`, "--authorization-mode=RBAC"],
      `--token-auth-file=${write("tokens.csv", `${token},admin,admin,system:masters\n`)}`,
      ...["--service-account-issuer=https://kubernetes.default.svc", `--service-account-key-file=${cert}`],
      ...[`--service-account-signing-key-file=${key}`, `--service-cluster-ip-range=${SERVICE_RANGE}`],
      "--kubelet-preferred-address-types=InternalIP",
    );
    await patiently(() => kubectl("get", "--raw=/readyz"));
    const common = [`--kubeconfig=${kubeconfig}`, "--secure-port=0", "--leader-elect=false"];
    start("kube-scheduler", ...common);
    start(
      "kube-controller-manager",
      ...[...common, `--service-account-private-key-file=${key}`, `--root-ca-file=${ca}`],
      `--flex-volume-plugin-dir=${directory}/volume-plugins`,
    );
    mkdirSync(join(directory, "hosts"));
    start(
      "dnsmasq",
      ...["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/", "--bind-interfaces"],
      ...[`--hostsdir=${directory}/hosts`, `--listen-address=${GATEWAY}`],
    );
    // A Node's name is also that of its cgroups, which the whole host shares.
    const names = ["a", "b"].map((letter) => `node-${letter}-${token.slice(0, 6)}`);
    for (const name of names) await startNode(name, "", images);
    await patiently(() => kubectl("wait", "--for=condition=Ready", ...names.map((name) => `node/${name}`)));
    start(
      "kube-proxy",
      ...[
        `--kubeconfig=${kubeconfig}`,
        `--hostname-override=${names[0]}`,
        "--proxy-mode=iptables",
        "--cluster-cidr=10.244.0.0/16",
      ],
      // These keep it from changing settings of the host.
      ...[
        "--conntrack-max-per-core=0",
        "--conntrack-tcp-timeout-established=0",
        "--conntrack-tcp-timeout-close-wait=0",
      ],
      ...["--iptables-localhost-nodeports=false", "--oom-score-adj=0"],
    );
    await patiently(() => network.shell("iptables-save -t nat | grep default/kubernetes"));
    await kubectl("create", "namespace", "kubellows");
    await kubectl("label", "namespace", "kubellows", "pod-security.kubernetes.io/enforce=restricted");
  } catch (error) {
    await withReport(error).finally(network.stop);
  }

  const pods = async (selector: string, namespace = "kubellows"): Promise<V1Pod[]> =>
    (await get("pods", "-n", namespace, "-l", selector)).items.filter((pod: V1Pod) => !pod.metadata?.deletionTimestamp);

  return {
    ...network,
    directory,
    kubectl,
    get,
    pods,
    startNode,
    withReport,
    apply: (...items: object[]) =>
      run(["kubectl", "apply", "-f", "-"], { input: JSON.stringify({ apiVersion: "v1", kind: "List", items }) }),
    exec: (pod: string, ...command: string[]) => kubectl("-n", "kubellows", "exec", pod, "--", ...command),
    /** Does for kubellows' Service what a cluster's DNS does by itself. */
    async publishService() {
      const { spec } = await get("service/kubellows", "-n", "kubellows");
      write("hosts/kubellows", `${spec.clusterIP} kubellows.kubellows.svc.cluster.local\n`);
    },
    /** Waits until there are two replicas, both ready, and one of them holds the Lease. */
    replicas: (clusterName = "prod") =>
      patiently(async () => {
        const found = await pods("app.kubernetes.io/name=kubellows");
        expect(found.map(({ status }) => status?.containerStatuses?.[0].ready)).toEqual([true, true]);
        const holder: string = (await get(`lease/kubellows-${clusterName}`, "-n", "kubellows")).spec.holderIdentity;
        const both = found.map(({ metadata, status }) => ({ name: metadata?.name ?? "", ip: status?.podIP ?? "" }));
        const [leader, standby] = holder.startsWith(both[0].name) ? both : both.reverse();
        expect(holder).toContain(leader.name);
        return { leader, standby };
      }),
  };
}
