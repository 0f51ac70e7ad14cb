import type { KubeClient } from "../../cluster/api/client.js";
import { Refusal } from "../../groups/refusal.js";
import { messageOf, plainText } from "../../support/text.js";
import { podShapeOf, type PodShape } from "../../workloads/pods/pod-shape.js";
import { podStateOf } from "../../workloads/pods/pod-state.js";
import type { RawPod } from "../../workloads/pods/raw-pod.js";
import type { GroupVerdict } from "../types.js";
import { adviceOf } from "./advice.js";
import type { Hurdles, Pin } from "./judge.js";
import type { PodExplanation } from "./types.js";
import type { WaitingPods, WaitingSources } from "./waiting-pods.js";

const NAMESPACE = /^[a-z0-9-]{1,63}$/;
const POD_NAME = /^[a-z0-9.-]{1,253}$/;

type Answer = readonly [summary: string, advice: readonly string[]];

const UNSEEN: Answer = [
  "No scheduler has marked it unschedulable, so the autoscaler adds no node for it.",
  ["If that lasts, check that the scheduler in its schedulerName is running."],
];

const IGNORED: Record<NonNullable<PodShape["ignored"]>, Answer> = {
  Gated: [
    "A scheduling gate holds it back, so no node is added for it.",
    ["Whatever set its schedulingGates has to lift them."],
  ],
  DaemonSet: [
    "It is a DaemonSet's pod, for which no node is added.",
    ["Make room on its Node, or give the DaemonSet a priority that preempts."],
  ],
  Expendable: [
    "Its priority is below -10, so by default the autoscaler adds no node for it.",
    ["Give it a higher priority."],
  ],
  NamesNode: [
    "It names its Node, and no kubelet has taken it up.",
    ["Bring that Node up, or take nodeName out of the pod."],
  ],
};

/** Why one pod has no node, and what would help. It throws a `Refusal` if there is no such pod, or no way to know. */
export async function explainPod(
  sources: WaitingSources,
  waiting: WaitingPods,
  namespace: string,
  name: string,
): Promise<PodExplanation> {
  if (!NAMESPACE.test(namespace) || !POD_NAME.test(name)) {
    throw new Refusal("invalid", `"${plainText(`${namespace}/${name}`, 100)}" is not a pod's NAMESPACE/NAME`);
  }
  const { workloads, client, clock } = sources;
  if (workloads.health.state === "off")
    throw new Refusal("precondition", `pods are not watched: ${workloads.health.message}`);
  const json = workloads.health.state === "fresh" ? workloads.waitingPods().get(`${namespace}/${name}`) : undefined;
  const pod = json === undefined ? await findPod(client, namespace, name) : undefined;
  const nothing = { namespace, name, schedulerMessage: "", groups: [], notJudged: [], advice: [] };
  const nodeName = pod?.spec?.nodeName;
  if (nodeName) return { ...nothing, nodeName, summary: `It does not wait: it has the Node ${nodeName}.` };
  if (pod?.metadata.deletionTimestamp) return { ...nothing, summary: "It does not wait: it is being deleted." };

  const held = pod && podStateOf(pod, clock.wallTime()).held;
  const shape = pod ? podShapeOf(pod, held) : (JSON.parse(json ?? "") as PodShape);
  const { judge, demand } = await waiting.examine(shape);
  const pin = judge.pinOf(demand);
  const groups = judge.verdicts(demand, judge.weigh(demand), pin);
  const notJudged = judge.notJudged(demand);
  const [summary, advice] =
    pod && !held ? UNSEEN : answerOf(shape, groups, judge.hurdles(demand, groups, pin), notJudged, pin);
  const schedulerMessage =
    shape.ignored === "Gated" ? `waiting for scheduling gates: ${shape.holdMessage}` : shape.holdMessage;
  return { ...nothing, schedulerMessage, groups, notJudged, summary, advice };
}

function answerOf(
  { ignored }: PodShape,
  groups: readonly GroupVerdict[],
  hurdles: readonly Hurdles[],
  notJudged: readonly string[],
  pin: Pin | undefined,
): Answer {
  const isForPin = pin?.misfits.length === 0 && pin.view.config.id === groups[0]?.id;
  if (isForPin && (ignored === undefined || ignored === "NamesNode")) return pinnedAnswer(pin);
  return ignored ? IGNORED[ignored] : [summaryOf(groups, notJudged), adviceOf(hurdles)];
}

/** A list of one, which needs no right beyond those of the watch. */
async function findPod(client: KubeClient | undefined, namespace: string, name: string): Promise<RawPod> {
  const query = { fieldSelector: `metadata.name=${name}` };
  const list = await client
    ?.request<{ items: RawPod[] }>({ method: "GET", path: `/api/v1/namespaces/${namespace}/pods`, query })
    .catch((error: unknown) => {
      throw new Refusal("precondition", `cannot look the pod up: ${plainText(messageOf(error))}`);
    });
  const pod = list?.items[0];
  if (!pod) throw new Refusal("not-found", `there is no ${client ? "" : "waiting "}pod ${namespace}/${name}`);
  return pod;
}

function summaryOf(groups: readonly GroupVerdict[], notJudged: readonly string[]): string {
  const [best] = groups;
  if (best?.reason === "Fits") {
    return notJudged.length > 0
      ? `Nothing that was judged keeps it off a new node of ${best.id}.`
      : `A new node of ${best.id} would take it.`;
  }
  const isStuck = best && ["AtMaxSize", "Paused", "Failing"].includes(best.reason);
  return isStuck
    ? `Nothing that was judged keeps it off ${best.id}, but that group cannot grow.`
    : "No group takes it.";
}

function pinnedAnswer({ host, view, wakes }: Pin): Answer {
  const { id, wakeForPinnedPods } = view.config;
  const pinned = `It can run only on the host ${host.name} of ${id}`;
  if (host.isComing) return [`${pinned}, which is starting.`, []];
  if (wakes) return [`${pinned}, which kubellows switches on for it.`, []];
  const advice = [
    !wakeForPinnedPods && `Set "wakeForPinnedPods: true" on ${id}, or switch ${host.name} on by hand.`,
    host.obstacle !== undefined && `Clear what keeps ${host.name} off: ${host.obstacle}.`,
    view.growthObstacle && `Let ${id} grow: ${view.growthObstacle.message}.`,
  ];
  return [`${pinned}, which is off.`, advice.filter((line) => typeof line === "string")];
}
