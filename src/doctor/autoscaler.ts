import { posix } from "node:path";
import type { V1KeyToPath, V1PodSpec, V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import { parseDuration } from "../support/duration.js";

/** A cluster-autoscaler that speaks externalgrpc, as its pod's spec describes it. */
export interface Autoscaler {
  /** Such as "Deployment kube-system/cluster-autoscaler". */
  readonly label: string;
  readonly namespace: string;
  readonly minor?: number;
  /** Absent if the flag's value is no duration, as with a variable. */
  readonly provisionTimeMs?: number;
  /** Its --max-failing-time, likewise. */
  readonly failingTimeMs?: number;
  readonly hasHealthProbe: boolean;
  /** Its --enable-csi-node-aware-scheduling, if that is given. */
  readonly csiAware?: boolean;
  readonly cloudConfigPath?: string;
  readonly mounts: readonly V1VolumeMount[];
  readonly volumes: readonly V1Volume[];
}

/** A key of a ConfigMap or Secret that may be behind a file. */
interface FileSource {
  readonly resource: "configmaps" | "secrets";
  readonly name: string;
  readonly key: string;
}

/** The 35 of "v1.35.2". */
export function minorOf(version: string): number | undefined {
  const minor = /^v?1\.(\d+)(?:$|[.+-])/.exec(version)?.[1];
  return minor === undefined ? undefined : Number(minor);
}

export function autoscalersIn(label: string, namespace: string, spec: V1PodSpec | undefined): Autoscaler[] {
  return (spec?.containers ?? []).flatMap(
    ({ command = [], args = [], image = "", volumeMounts = [], livenessProbe }) => {
      // As one line, so that a shell's -c is read too. Of a flag that is repeated, the last one counts.
      const line = [...command, ...args].join(" ");
      const flag = (name: string): string | undefined =>
        [...line.matchAll(new RegExp(`(?:^|\\s)--${name}(?:=|\\s+)["']?([^\\s"']+)`, "g"))].at(-1)?.[1];
      if (flag("cloud-provider") !== "externalgrpc") return [];
      const csiFlag = [...line.matchAll(/--enable-csi-node-aware-scheduling(?:=["']?(\w+))?/g)].at(-1);
      return {
        label,
        namespace,
        minor: minorOf(/:([^:/@]+)(?:@|$)/.exec(image)?.[1] ?? ""),
        provisionTimeMs: parseDuration(flag("max-node-provision-time") ?? "15m"),
        failingTimeMs: parseDuration(flag("max-failing-time") ?? "15m"),
        hasHealthProbe: livenessProbe?.httpGet?.path === "/health-check",
        csiAware: csiFlag && /^(1|t|true)$/i.test(csiFlag[1] ?? "true"),
        cloudConfigPath: flag("cloud-config"),
        mounts: volumeMounts,
        volumes: spec?.volumes ?? [],
      };
    },
  );
}

/** Where a file in the autoscaler's container may come from. A projected volume can give several places. */
export function sourcesOf(file: string, { mounts, volumes }: Autoscaler): FileSource[] {
  const [mount] = mounts
    .filter(({ mountPath }) => !/^\.\.(\/|$)/.test(posix.relative(mountPath, posix.resolve("/", file))))
    .sort((a, b) => b.mountPath.length - a.mountPath.length);
  const volume = volumes.find(({ name }) => name === mount?.name);
  if (!mount || !volume) return [];
  const path = posix.join(mount.subPath ?? "", posix.relative(mount.mountPath, posix.resolve("/", file)));
  const from = (resource: FileSource["resource"], source?: { name?: string; items?: V1KeyToPath[] }): FileSource[] => {
    const key = source?.items ? source.items.find((item) => item.path === path)?.key : path;
    return source?.name && key ? [{ resource, name: source.name, key }] : [];
  };
  return [
    ...from("configmaps", volume.configMap),
    ...from("secrets", { name: volume.secret?.secretName, items: volume.secret?.items }),
    ...(volume.projected?.sources ?? []).flatMap(({ configMap, secret }) => [
      ...from("configmaps", configMap),
      ...from("secrets", secret),
    ]),
  ];
}
