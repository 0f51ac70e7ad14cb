import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { V1Pod, V1PodSpec } from "@kubernetes/client-node";
import { parse } from "yaml";
import { ignoreNotFound } from "../../src/cluster/api/kube-error.js";
import type { ControlPlane } from "./control-plane.js";
import { spawnKubellows } from "./kubellows-process.js";
import { scratchDirectory } from "./scratch.js";

const NODE = "control-plane";
const MOUNT_PATH = "/etc/kubellows";

/** The files that the pod's first container would find in /etc/kubellows. */
export async function mountedFiles({ client }: ControlPlane, namespace: string, pod?: V1PodSpec) {
  const mount = pod?.containers[0].volumeMounts?.find(({ mountPath }) => mountPath === MOUNT_PATH);
  const files: Record<string, string> = {};
  for (const { secret, configMap } of pod?.volumes?.find(({ name }) => name === mount?.name)?.projected?.sources ??
    []) {
    const source = secret ?? configMap;
    const path = `/api/v1/namespaces/${namespace}/${secret ? "secrets" : "configmaps"}/${source?.name}`;
    const { data } = await client.request<{ data: Record<string, string> }>({ method: "GET", path });
    for (const { key, path } of source?.items ?? Object.keys(data).map((key) => ({ key, path: key }))) {
      files[path] = secret ? Buffer.from(data[key], "base64").toString() : data[key];
    }
  }
  return files;
}

/** Writes those of the files that differ, each in one step. */
export function writeFiles(directory: string, files: Record<string, string>) {
  for (const [name, text] of Object.entries(files)) {
    const path = join(directory, name);
    mkdirSync(dirname(path), { recursive: true });
    if (readFileSync(path, { encoding: "utf8", flag: "a+" }) === text) continue;
    writeFileSync(`${path}.new`, text);
    renameSync(`${path}.new`, path);
  }
}

export async function serviceAccountKubeconfig(plane: ControlPlane, namespace: string, name?: string) {
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
  const { status } = await plane.client.request<{ status: { token: string } }>({ method: "POST", path, body: {} });
  return plane.kubeconfigFor(status.token);
}

export type PlayedPod = ReturnType<typeof spawnKubellows> & { ip: string; ready: boolean; deleted: boolean };

/**
 * Plays the kubelet of one Node. Each of the chart's pods there becomes a real `serve` on a loopback address of its own,
 * with the pod's arguments, files, ServiceAccount and readiness probe.
 */
export async function playPods(plane: ControlPlane, namespace: string) {
  const { client } = plane;
  const podsPath = `/api/v1/namespaces/${namespace}/pods`;
  const root = scratchDirectory();
  const played = new Map<string, PlayedPod & { kubeconfig: string }>();
  const resources = { cpu: "4", memory: "8Gi", pods: "20" };
  const node = {
    metadata: { name: NODE },
    spec: { taints: [{ key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" }] },
    status: { capacity: resources, allocatable: resources, conditions: [{ type: "Ready", status: "True" }] },
  };
  await client.request({ method: "POST", path: "/api/v1/nodes", body: node });

  const renewLease = () =>
    client.request({
      method: "PATCH",
      path: `/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${NODE}`,
      query: { fieldManager: "test" },
      contentType: "application/apply-patch+yaml",
      body: {
        apiVersion: "coordination.k8s.io/v1",
        kind: "Lease",
        metadata: { name: NODE },
        spec: { renewTime: new Date().toISOString().replace("Z", "000Z") },
      },
    });

  async function mount({ spec }: V1Pod, ip: string, kubeconfig: string) {
    const files = await mountedFiles(plane, namespace, spec);
    const config = parse(files["kubellows.yaml"].replaceAll("0.0.0.0:", `${ip}:`));
    config.kubernetes = { ...config.kubernetes, inCluster: undefined, kubeconfig };
    writeFiles(join(root, ip), { ...files, "kubellows.yaml": JSON.stringify(config) });
  }

  async function start(name: string, pod: V1Pod) {
    const ip = `127.0.0.${played.size + 2}`;
    const kubeconfig = await serviceAccountKubeconfig(plane, namespace, pod.spec?.serviceAccountName);
    await mount(pod, ip, kubeconfig);
    const args = (pod.spec?.containers[0].args ?? []).map((arg) =>
      arg.replace("$(POD_IP)", ip).replace(MOUNT_PATH, join(root, ip)),
    );
    const running = spawnKubellows(args, { TMPDIR: scratchDirectory() });
    played.set(name, { ...running, ip, kubeconfig, ready: false, deleted: false });
  }

  async function probe({ spec }: V1Pod, ip: string) {
    const { readinessProbe, ports } = spec?.containers[0] ?? {};
    const port = ports?.find(({ name }) => name === readinessProbe?.httpGet?.port)?.containerPort;
    const reply = await fetch(`http://${ip}:${port}${readinessProbe?.httpGet?.path}`).catch(() => undefined);
    await reply?.body?.cancel();
    return reply?.ok === true;
  }

  async function sync(pod: V1Pod) {
    const name = pod.metadata?.name ?? "";
    const running = played.get(name);
    if (pod.metadata?.deletionTimestamp) {
      if (running && !running.deleted) void Object.assign(running, { deleted: true, ready: false }).stop();
      if (running && running.child.exitCode === null && running.child.signalCode === null) return;
      const body = { gracePeriodSeconds: 0 };
      return client.request({ method: "DELETE", path: `${podsPath}/${name}`, body }).catch(ignoreNotFound);
    }
    if (!running) return start(name, pod);
    await mount(pod, running.ip, running.kubeconfig);
    running.ready = await probe(pod, running.ip);
    const status = running.ready ? "True" : "False";
    if (pod.status?.conditions?.find(({ type }) => type === "Ready")?.status === status) return;
    const body = { status: { phase: "Running", conditions: [{ type: "Ready", status }] } };
    return client.request({ method: "PATCH", path: `${podsPath}/${name}/status`, body });
  }

  let stopping = false;
  const errors: unknown[] = [];
  async function round() {
    await renewLease();
    const query = { labelSelector: "app.kubernetes.io/name=kubellows", fieldSelector: `spec.nodeName=${NODE}` };
    const { items } = await client.request<{ items: V1Pod[] }>({ method: "GET", path: podsPath, query });
    for (const pod of items) await sync(pod);
  }
  const loop = (async () => {
    for (; !stopping; await setTimeout(300)) await round().catch((error: unknown) => errors.push(error));
  })();

  return {
    /** Every pod that it has ever started. */
    pods: (): PlayedPod[] => [...played.values()],
    /** For the message of a failure. */
    report: () =>
      [...errors.slice(-3), ...[...played.values()].map(({ output }) => output.stderr.slice(-2000))].join("\n"),
    async stop() {
      stopping = true;
      await loop;
      await Promise.all([...played.values()].map((pod) => pod.stop("SIGKILL")));
    },
  };
}
