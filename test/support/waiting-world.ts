import { KubeError } from "../../src/cluster/api/kube-error.js";
import type { GroupConfig } from "../../src/config/types.js";
import type { GroupView, MemberView } from "../../src/groups/types.js";
import { StatusModel } from "../../src/status/model.js";
import { slimPod, type PodRecord } from "../../src/workloads/pods/slim-pod.js";
import { WorkloadAggregator } from "../../src/workloads/summary/aggregator.js";
import { FakeClock } from "./fake-clock.js";
import { groupConfig } from "./group-config.js";
import { statusWorld } from "./status-world.js";

export const DAEMON_SETS_PATH = "/apis/apps/v1/daemonsets";

export const requesting = (requests: Record<string, string>) => ({
  containers: [{ name: "app", resources: { requests } }],
});

export const selecting = (key: string, ...values: string[]) => ({
  nodeSelectorTerms: [{ matchExpressions: [{ key, operator: "In", values }] }],
});

/** The real status model and aggregator, over groups, Nodes, pods and API objects that the test sets by hand. */
export function waitingWorld() {
  const clock = new FakeClock();
  const { groups, nodes, log, lines, model: unused } = statusWorld(clock);
  unused.stop();
  const workloads = new WorkloadAggregator({ clock });
  /** By path. An Error is thrown. */
  const objects = new Map<string, unknown>([[DAEMON_SETS_PATH, { items: [] }]]);
  const requests: string[] = [];
  const client = {
    async request({ path }: { path: string }) {
      requests.push(path);
      const found = objects.get(path) ?? new KubeError("not found", 404);
      if (found instanceof Error) throw found;
      return found;
    },
  };
  const model = new StatusModel({ groups, workloads, nodes, client: client as never, clock, log });
  const pods = new Map<string, PodRecord | undefined>();
  const put = (name: string, pod: PodRecord | undefined) => {
    workloads.podChanged(`shop/${name}`, pods.get(name), pod);
    pods.set(name, pod);
  };
  return {
    ...{ clock, groups, nodes, workloads, model, objects, requests, log, lines },
    settle: () => clock.advance(10_000),
    verdicts: () => model.unscheduled()[0]?.groups.map(({ id, reason, message }) => `${id} ${reason}: ${message}`),

    /** Its Nodes have 4 cores and 16Gi. */
    group(
      id: string,
      { template, ...config }: Partial<GroupConfig> = {},
      view: Partial<GroupView> = {},
      members: MemberView[] = [],
    ) {
      const whole = groupConfig({ id, ...config, template: { ...groupConfig().template, ...template } });
      groups.set(id, members, { config: whole, ...view });
    },

    /** A pod in `shop` that the scheduler has found no node for. */
    wait(name: string, spec: object = {}, { message = "", metadata = {} } = {}) {
      const conditions =
        "nodeName" in spec ? [] : [{ type: "PodScheduled", status: "False", reason: "Unschedulable", message }];
      const pod = {
        metadata: { namespace: "shop", name, ...metadata },
        spec: { ...requesting({ cpu: "1" }), ...spec },
      };
      put(name, slimPod({ ...pod, status: { phase: "Pending", conditions } }, clock.now()));
    },

    remove: (name: string) => put(name, undefined),

    /** Gives the part of a pod's spec that uses it. With no volume, it is unbound. */
    claim(claimName: string, volume?: object) {
      objects.set(`/api/v1/namespaces/shop/persistentvolumeclaims/${claimName}`, {
        spec: { volumeName: volume && `pv-${claimName}` },
      });
      objects.set(`/api/v1/persistentvolumes/pv-${claimName}`, volume);
      return { volumes: [{ name: "data", persistentVolumeClaim: { claimName } }] };
    },
  };
}
