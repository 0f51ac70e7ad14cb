import { execFile } from "node:child_process";
import { createHash, X509Certificate } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { parse } from "yaml";
import { packagePath } from "../../src/support/package-path.js";
import { clusterObjects, inTime, nameOf, wireNodeOf } from "../support/cluster-objects.js";
import { haveControlPlane, startControlPlane, type ControlPlane } from "../support/control-plane.js";
import { canRunKubelets, KUBELET_CONFIG, startKubeletMachines } from "../support/kubelet-machines.js";
import { startKubellows } from "../support/kubellows-process.js";
import { havePrograms } from "../support/programs.js";
import { scratchDirectory } from "../support/scratch.js";

const readExample = (file: string) => readFileSync(packagePath(`examples/joining/kubeadm/${file}`), "utf8");

/** Has kubeadm add what `kubeadm init` leaves in a cluster for joining: roles, cluster-info and its configuration. */
async function prepareForKubeadm({ kubeconfig, url, client }: ControlPlane) {
  const { gitVersion } = await client.request<{ gitVersion: string }>({ method: "GET", path: "/version" });
  const apiVersion = "kubeadm.k8s.io/v1beta4";
  const documents = [
    {
      apiVersion,
      kind: "InitConfiguration",
      bootstrapTokens: [{ token: "unused.0123456789abcdef", ttl: "1s" }],
      localAPIEndpoint: { advertiseAddress: "192.0.2.10" },
      nodeRegistration: { criSocket: KUBELET_CONFIG.containerRuntimeEndpoint },
    },
    // With no version named, kubeadm would ask the internet for the latest.
    {
      apiVersion,
      kind: "ClusterConfiguration",
      kubernetesVersion: gitVersion.split(/[-+]/)[0],
      controlPlaneEndpoint: new URL(url).host,
    },
    KUBELET_CONFIG,
  ];
  const config = join(scratchDirectory(), "init.yaml");
  writeFileSync(config, documents.map((document) => `---\n${JSON.stringify(document)}\n`).join(""));
  for (const phase of [["bootstrap-token"], ["upload-config", "all"]]) {
    await promisify(execFile)("kubeadm", ["init", "phase", ...phase, "--config", config, "--kubeconfig", kubeconfig]);
  }
}

/** The example's JoinConfiguration, filled in, in a script that does the parts of cloud-init and systemd. */
function exampleUserData({ url, caFile }: ControlPlane) {
  const publicKey = new X509Certificate(readFileSync(caFile)).publicKey.export({ type: "spki", format: "der" });
  const joinConfiguration = (parse(readExample("user-data.tpl")).write_files[0].content as string)
    .replace("192.0.2.10:6443", new URL(url).host)
    .replace(/0{64}/, createHash("sha256").update(publicKey).digest("hex"));
  // The preflight checks would judge the host, and load kernel modules into it.
  return `#!/bin/sh
set -e
cat >/run/join.yaml <<'END'
${joinConfiguration}END
(kubeadm join --config /run/join.yaml --skip-phases=preflight; echo "kubeadm exited with $?") &
until [ -s /var/lib/kubelet/kubeadm-flags.env ] && [ -s /var/lib/kubelet/config.yaml ]; do sleep 0.2; done
. /var/lib/kubelet/kubeadm-flags.env
exec kubelet --config=/var/lib/kubelet/config.yaml --node-ip=192.0.2.2 $KUBELET_KUBEADM_ARGS \\
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf
`;
}

(haveControlPlane() && canRunKubelets() && havePrograms("kubeadm") ? describe : describe.skip)(
  "the kubeadm example",
  () => {
    let plane: ControlPlane;
    let machines: Awaited<ReturnType<typeof startKubeletMachines>>;

    beforeAll(async () => {
      plane = await startControlPlane({ controllers: true });
      machines = await startKubeletMachines(plane);
      await prepareForKubeadm(plane);
    }, 180_000);
    afterAll(async () => {
      await machines.stop();
      await plane.stop();
    }, 180_000);

    test("joins a real kubelet by way of the real kubeadm", async () => {
      const [group] = parse(readExample("kubellows.yaml")).groups;
      const { client } = await startKubellows({
        kubernetes: { kubeconfig: plane.kubeconfig },
        drivers: { [group.driver]: machines.driver },
        groups: [{ ...group, userData: exampleUserData(plane) }],
      });
      await inTime(() => client.increaseSize("workers", 1));
      const objects = clusterObjects(plane.client);
      const [node] = await objects.readyNodes("workers", 1).catch(machines.withConsoles);
      await inTime(() =>
        expect(machines.read(nameOf(node), "console.log").match(/kubeadm exited.*/g)).toEqual([
          "kubeadm exited with 0",
        ]),
      );
      expect(node.metadata?.labels).toMatchObject(group.template.labels);
      expect(node.spec?.taints).toContainEqual({ key: "dedicated", value: "batch", effect: "NoSchedule" });

      await client.deleteNodes("workers", [wireNodeOf(node)]);
      await objects.readyNodes("workers", 0);
    }, 400_000);
  },
);
