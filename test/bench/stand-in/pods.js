import { CREATED, digestOf } from "./nodes.js";

/** `{{field}}` in a template stands for that field of the pod, so that making its JSON is only joining strings. */
const field = (name) => `{{${name}}}`;
const fieldSet = (...names) => Object.fromEntries(names.map((name) => [name, {}]));

const IMAGE = `registry.example.com/${field("namespace")}/${field("app")}:${field("hash")}`;
const LABELS = {
  "app.kubernetes.io/name": field("app"),
  "app.kubernetes.io/part-of": field("namespace"),
  "app.kubernetes.io/version": field("hash"),
  "pod-template-hash": field("hash"),
};
const ENVIRONMENT = { LOG_LEVEL: "info", PORT: "8080", DATABASE_HOST: `db.${field("namespace")}.svc.cluster.local` };
const RESOURCES = { limits: { memory: "512Mi" }, requests: { cpu: field("cpu"), memory: "256Mi" } };
const TOKEN_MOUNT = {
  name: field("volume"),
  readOnly: true,
  mountPath: "/var/run/secrets/kubernetes.io/serviceaccount",
};
const PROBE = {
  httpGet: { path: "/healthz", port: 8080, scheme: "HTTP" },
  timeoutSeconds: 1,
  periodSeconds: 10,
  successThreshold: 1,
  failureThreshold: 3,
};
const CONDITIONS = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"];
const CONTAINER_ID = `containerd://${field("digest")}`;

// Nearly half of a real pod, in many small objects, which are the dearest part to parse.
const MANAGED_FIELDS = [
  {
    manager: "kube-controller-manager",
    operation: "Update",
    apiVersion: "v1",
    time: CREATED,
    fieldsType: "FieldsV1",
    fieldsV1: {
      "f:metadata": {
        "f:annotations": fieldSet(".", "f:prometheus.io/port", "f:prometheus.io/scrape"),
        "f:generateName": {},
        "f:labels": fieldSet(".", ...Object.keys(LABELS).map((key) => `f:${key}`)),
        "f:ownerReferences": fieldSet(".", `k:{"uid":"${field("ownerUid")}"}`),
      },
      "f:spec": {
        "f:containers": {
          'k:{"name":"app"}': {
            ...fieldSet(".", "f:image", "f:imagePullPolicy", "f:name"),
            "f:env": Object.fromEntries(
              Object.keys(ENVIRONMENT).map((name) => [`k:{"name":"${name}"}`, fieldSet(".", "f:name", "f:value")]),
            ),
            "f:readinessProbe": fieldSet(".", ...Object.keys(PROBE).map((key) => `f:${key}`)),
            "f:resources": { "f:limits": fieldSet(".", "f:memory"), "f:requests": fieldSet(".", "f:cpu", "f:memory") },
            ...fieldSet("f:terminationMessagePath", "f:terminationMessagePolicy"),
          },
        },
        ...fieldSet("f:dnsPolicy", "f:enableServiceLinks", "f:restartPolicy", "f:schedulerName", "f:securityContext"),
      },
    },
  },
  {
    manager: "kubelet",
    operation: "Update",
    apiVersion: "v1",
    time: CREATED,
    fieldsType: "FieldsV1",
    fieldsV1: {
      "f:status": {
        "f:conditions": Object.fromEntries(
          CONDITIONS.slice(0, 4).map((type) => [
            `k:{"type":"${type}"}`,
            fieldSet(".", "f:lastProbeTime", "f:lastTransitionTime", "f:status", "f:type"),
          ]),
        ),
        ...fieldSet("f:containerStatuses", "f:hostIP", "f:hostIPs", "f:phase", "f:podIP", "f:startTime"),
        "f:podIPs": { ".": {}, [`k:{"ip":"${field("ip")}"}`]: fieldSet(".", "f:ip") },
      },
    },
    subresource: "status",
  },
];

const SPEC = {
  volumes: [
    {
      name: field("volume"),
      projected: {
        sources: [
          { serviceAccountToken: { expirationSeconds: 3607, path: "token" } },
          { configMap: { name: "kube-root-ca.crt", items: [{ key: "ca.crt", path: "ca.crt" }] } },
          { downwardAPI: { items: [{ path: "namespace", fieldRef: { fieldPath: "metadata.namespace" } }] } },
        ],
        defaultMode: 420,
      },
    },
  ],
  containers: [
    {
      name: "app",
      image: IMAGE,
      ports: [{ name: "http", containerPort: 8080, protocol: "TCP" }],
      env: Object.entries(ENVIRONMENT).map(([name, value]) => ({ name, value })),
      resources: RESOURCES,
      volumeMounts: [TOKEN_MOUNT],
      readinessProbe: PROBE,
      terminationMessagePath: "/dev/termination-log",
      terminationMessagePolicy: "File",
      imagePullPolicy: "IfNotPresent",
    },
  ],
  restartPolicy: "Always",
  terminationGracePeriodSeconds: 30,
  dnsPolicy: "ClusterFirst",
  serviceAccountName: field("app"),
  securityContext: {},
  schedulerName: "default-scheduler",
  tolerations: ["not-ready", "unreachable"].map((taint) => ({
    key: `node.kubernetes.io/${taint}`,
    operator: "Exists",
    effect: "NoExecute",
    tolerationSeconds: 300,
  })),
  priority: 0,
  enableServiceLinks: true,
};

function statusOf(phase, ready, container) {
  return {
    phase,
    conditions: CONDITIONS.map((type) => ({
      type,
      status: ready || !type.endsWith("Ready") ? "True" : "False",
      lastProbeTime: null,
      lastTransitionTime: field("changedAt"),
    })),
    hostIP: "10.20.30.40",
    podIP: field("ip"),
    podIPs: [{ ip: field("ip") }],
    startTime: field("createdAt"),
    containerStatuses: [
      {
        name: "app",
        lastState: {},
        ready,
        restartCount: 0,
        image: IMAGE,
        imageID: `registry.example.com/${field("app")}@sha256:${field("imageDigest")}`,
        containerID: CONTAINER_ID,
        started: phase === "Running",
        resources: RESOURCES,
        volumeMounts: [TOKEN_MOUNT],
        ...container,
      },
    ],
    qosClass: "Burstable",
  };
}

const RUNNING = { state: { running: { startedAt: field("changedAt") } } };
const OUT_OF_MEMORY = {
  state: { waiting: { reason: "CrashLoopBackOff", message: `back-off 40s restarting failed pod ${field("name")}` } },
  lastState: {
    terminated: { exitCode: 137, reason: "OOMKilled", startedAt: field("changedAt"), finishedAt: field("changedAt") },
  },
  restartCount: 3,
};
const STAGES = {
  unscheduled: { status: { phase: "Pending", qosClass: "Burstable" }, spec: { nodeName: undefined } },
  creating: { status: statusOf("Pending", false, { state: { waiting: { reason: "ContainerCreating" } } }) },
  started: { status: statusOf("Running", false, RUNNING) },
  ready: { status: statusOf("Running", true, RUNNING) },
  crashing: { status: statusOf("Running", false, OUT_OF_MEMORY) },
  terminating: {
    status: statusOf("Running", true, RUNNING),
    metadata: { deletionTimestamp: field("changedAt"), deletionGracePeriodSeconds: 30 },
  },
};

function templateOf({ metadata, spec, status }) {
  const owner = `${field("app")}-${field("hash")}`;
  return JSON.stringify({
    metadata: {
      name: field("name"),
      generateName: `${owner}-`,
      namespace: field("namespace"),
      uid: field("uid"),
      resourceVersion: field("resourceVersion"),
      creationTimestamp: field("createdAt"),
      ...metadata,
      labels: LABELS,
      annotations: {
        "cni.projectcalico.org/containerID": field("digest"),
        "cni.projectcalico.org/podIP": `${field("ip")}/32`,
        "prometheus.io/port": "8080",
        "prometheus.io/scrape": "true",
      },
      ownerReferences: [
        { apiVersion: "apps/v1", kind: "ReplicaSet", name: owner, uid: field("ownerUid"), controller: true },
      ],
      managedFields: MANAGED_FIELDS,
    },
    spec: { ...SPEC, nodeName: field("nodeName"), ...spec },
    status,
  }).split(/\{\{(\w+)\}\}/);
}

const TEMPLATES = Object.fromEntries(Object.entries(STAGES).map(([stage, parts]) => [stage, templateOf(parts)]));

export function podJson(pod, resourceVersion) {
  const parts = TEMPLATES[pod.stage];
  let json = parts[0];
  for (let i = 1; i < parts.length; i += 2) {
    json += (parts[i] === "resourceVersion" ? resourceVersion : pod[parts[i]]) + parts[i + 1];
  }
  return json;
}

export const namespaceOf = (workload) => `team-${workload % 100}`;
export const appOf = (workload) => `service-${workload}`;

let podCount = 0;

/** A ready pod of one revision of a numbered Deployment. */
export function newPod({ workload, revision = 0, nodeName, createdAt = CREATED }) {
  const serial = podCount++;
  const digest = digestOf(`pod ${serial}`);
  const imageDigest = digestOf(`${workload} ${revision}`);
  const [app, hash] = [appOf(workload), imageDigest.slice(0, 10)];
  const name = `${app}-${hash}-${serial.toString(36).padStart(5, "0")}`;
  return {
    workload,
    stage: "ready",
    name,
    namespace: namespaceOf(workload),
    nodeName,
    app,
    hash,
    digest,
    imageDigest,
    uid: digest.slice(0, 36),
    ownerUid: imageDigest.slice(0, 36),
    volume: `kube-api-access-${digest.slice(0, 5)}`,
    ip: `10.${(serial >> 16) & 255}.${(serial >> 8) & 255}.${serial & 255}`,
    cpu: `${100 + (workload % 8) * 50}m`,
    createdAt,
    changedAt: createdAt,
  };
}
