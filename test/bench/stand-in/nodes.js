import { createHash } from "node:crypto";

export const CREATED = "2026-01-05T08:00:00Z";

export const digestOf = (text) => createHash("sha256").update(text).digest("hex");
export const groupIdOf = (index) => `group-${String(index).padStart(3, "0")}`;

function uuidOf(text) {
  return digestOf(text).replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}

/** A machine and its Node, all made from the name. The labels and annotations are those of a cloud's Node. */
export function machineOf(group, name) {
  const id = `i-${digestOf(name).slice(0, 17)}`;
  const zone = `eu-central-1${"abc"[name.charCodeAt(name.length - 1) % 3]}`;
  const labels = {
    "beta.kubernetes.io/arch": "amd64",
    "beta.kubernetes.io/instance-type": "m6i.4xlarge",
    "beta.kubernetes.io/os": "linux",
    "example.com/cost-centre": "platform-engineering",
    "example.com/image": "ubuntu-24.04-kubernetes-1.35.2-20260105",
    "example.com/lifecycle": "on-demand",
    "failure-domain.beta.kubernetes.io/region": "eu-central-1",
    "failure-domain.beta.kubernetes.io/zone": zone,
    "kubernetes.io/arch": "amd64",
    "kubernetes.io/hostname": name,
    "kubernetes.io/os": "linux",
    "node.kubernetes.io/instance-type": "m6i.4xlarge",
    "topology.csi.example.com/zone": zone,
    "topology.kubernetes.io/region": "eu-central-1",
    "topology.kubernetes.io/zone": zone,
    ...(group && { "kubellows.dev/group": group }),
  };
  const annotations = {
    "alpha.kubernetes.io/provided-node-ip": "10.20.30.40",
    "csi.volume.kubernetes.io/nodeid": JSON.stringify({ "block.csi.example.com": id, "file.csi.example.com": id }),
    "kubeadm.alpha.kubernetes.io/cri-socket": "unix:///run/containerd/containerd.sock",
    "node.alpha.kubernetes.io/ttl": "300",
    "projectcalico.org/IPv4Address": "10.20.30.40/20",
    "volumes.kubernetes.io/controller-managed-attach-detach": "true",
  };
  return { group, name, id, providerId: `cloud:///${zone}/${id}`, systemUuid: uuidOf(id), labels, annotations };
}

/** The machines that a cluster starts with: `nodes` spread over the groups, and ten that belong to none. */
export function firstMachines({ nodes, groups }) {
  const managed = Array.from({ length: nodes }, (_, i) => {
    const group = groupIdOf(i % groups);
    return machineOf(group, `bench-${group}-${digestOf(`machine ${i}`).slice(0, 12)}`);
  });
  return [...managed, ...Array.from({ length: 10 }, (_, i) => machineOf(undefined, `control-plane-${i}`))];
}

const CAPACITY = { cpu: "16", "ephemeral-storage": "209702892Ki", memory: "64777492Ki", pods: "110" };
const ALLOCATABLE = { cpu: "15890m", "ephemeral-storage": "192188443124", memory: "61777172Ki", pods: "110" };
const IMAGES = Array.from({ length: 15 }, (_, i) => ({
  names: [
    `registry.example.com/base/image-${i}@sha256:${digestOf(`${i}`)}`,
    `registry.example.com/base/image-${i}:1.0`,
  ],
  sizeBytes: 50_000_000 + i,
}));

/** The Node with one of kubellows' merge patches applied. */
export function patchedNode(node, { metadata, spec }) {
  const merged = (before, patch) =>
    Object.fromEntries(Object.entries({ ...before, ...patch }).filter(([, value]) => value !== null));
  const { labels = node.machine.labels, annotations = node.machine.annotations } = node;
  return {
    ...node,
    labels: merged(labels, metadata.labels),
    annotations: merged(annotations, metadata.annotations),
    spec: merged(node.spec, spec),
  };
}

export function nodeJson(node, resourceVersion) {
  const { machine, spec, createdAt = CREATED, heartbeatAt = createdAt, isBooting } = node;
  const { name, labels, annotations, providerId, systemUuid } = { ...machine, ...node };
  const condition = (type, status, reason) => ({
    type,
    status,
    lastHeartbeatTime: heartbeatAt,
    lastTransitionTime: createdAt,
    reason,
    message: "the kubelet reports on this condition",
  });
  return JSON.stringify({
    metadata: { name, uid: uuidOf(name), resourceVersion, creationTimestamp: createdAt, labels, annotations },
    spec: { podCIDR: "10.244.0.0/24", podCIDRs: ["10.244.0.0/24"], providerID: providerId, ...spec },
    status: {
      capacity: CAPACITY,
      allocatable: ALLOCATABLE,
      conditions: [
        condition("MemoryPressure", "False", "KubeletHasSufficientMemory"),
        condition("DiskPressure", "False", "KubeletHasNoDiskPressure"),
        condition("PIDPressure", "False", "KubeletHasSufficientPID"),
        isBooting ? condition("Ready", "False", "KubeletNotReady") : condition("Ready", "True", "KubeletReady"),
      ],
      addresses: [
        { type: "InternalIP", address: "10.20.30.40" },
        { type: "Hostname", address: name },
      ],
      nodeInfo: { systemUUID: systemUuid, bootID: uuidOf(systemUuid), kubeletVersion: "v1.35.2" },
      images: IMAGES,
    },
  });
}
