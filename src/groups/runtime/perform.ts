import type { ClusterLink, PodClient } from "../../cluster/types.js";
import type { Call, CallResult } from "../../drivers/runtime/guarded-driver.js";
import type { Redactor } from "../../support/redactor.js";
import { messageOf, plainText } from "../../support/text.js";
import type { Action, Answer } from "../model/actions.js";
import type { Setup } from "./setup.js";

type Result = CallResult<Answer | undefined>;
type ActionOf<Operation> = Action & { readonly operation: Operation };

export interface Performer extends Setup {
  readonly cluster?: ClusterLink;
  readonly redactor: Redactor;
  /** Its `proceed` is the gate. The driver asks it when the call's turn comes, and the rest of this file does so itself. */
  readonly call: Call;
}

const DONE = { status: "ok", value: undefined } as const;
const SKIPPED = { status: "skipped" } as const;

/** Makes the call that an action stands for. It never throws. */
export async function perform(action: Action, performer: Performer): Promise<Result> {
  const { config, driver, cluster, call, redactor } = performer;
  const write = async (change: (link: ClusterLink) => Promise<void>): Promise<Result> => {
    if (!cluster || !(await call.proceed())) return SKIPPED;
    await change(cluster);
    return DONE;
  };
  try {
    switch (action.operation) {
      case "start":
        return await start(action, performer);
      case "switchOn": {
        const result = await driver.start(action.machine, {}, call);
        return result.status === "ok" ? DONE : result;
      }
      case "stop":
      case "sweep":
      case "switchOff":
        return await driver.stop(action.machine, call);
      case "restart":
        return await driver.restart(action.machine, call);
      case "resize":
        return await driver.resize(action.size, call);
      case "updateNode":
        return await write(({ nodeWriter }) => nodeWriter.update(action.node, action.change));
      case "deleteNode":
        return await write(({ nodeWriter }) => nodeWriter.delete(action.node));
      case "revokeToken":
        return await write(({ joinTokens }) => joinTokens.revoke(config.id, action.subject));
      case "examine":
        return await examine(action, performer);
      case "evict":
        return cluster?.pods ? await evict(action, cluster.pods, call) : SKIPPED;
    }
  } catch (error) {
    return { status: "failed", message: plainText(redactor.redact(messageOf(error))) };
  }
}

async function start({ subject, machine, address: ip }: ActionOf<"start">, performer: Performer): Promise<Result> {
  const { config, driver, cluster, call, redactor } = performer;
  const pool = config.addresses;
  const address =
    pool && ip !== undefined
      ? { ip, prefixLength: pool.prefixLength, gateway: pool.gateway, nameservers: pool.nameservers }
      : undefined;
  const joinToken = config.userData?.usesJoinToken
    ? await cluster?.joinTokens.ensure(config.id, subject, config.joinToken)
    : undefined;
  const userData = config.userData?.render({ name: machine.name, joinToken, address });
  const reveal = userData === undefined ? undefined : redactor.add(userData);
  try {
    const result = await driver.start(machine, { userData, ...(address && { address }) }, call);
    return result.status === "ok" ? { status: "ok", value: { machineId: result.value } } : result;
  } finally {
    reveal?.();
  }
}

async function examine({ node, workloads }: ActionOf<"examine">, { cluster }: Performer): Promise<Result> {
  if (!cluster?.pods || !cluster.podIndex) throw new Error("pods are not watched");
  const { pods, obstacles } = node ? await cluster.pods.examine(node.name) : { pods: [], obstacles: [] };
  const watched = workloads ?? [...new Set(pods.map(({ workload }) => workload))];
  const unwell = watched.length > 0 ? await cluster.podIndex.unwellPodsOf(watched) : [];
  return { status: "ok", value: { examination: { pods, obstacles, unwell } } };
}

/** One pod at a time, each through the gate, so that a request that is withdrawn stops the very next eviction. */
async function evict({ pods, override }: ActionOf<"evict">, client: PodClient, call: Call): Promise<Result> {
  let refusal: string | undefined;
  for (const pod of pods) {
    if (!(await call.proceed())) return SKIPPED;
    const answer = await client.evict(pod);
    if (!answer) continue;
    if (override === "all" || (override === "unready" && !pod.ready)) await client.delete(pod);
    else refusal ??= plainText(`the pod ${pod.namespace}/${pod.name} cannot be evicted: ${answer.refused}`);
  }
  return { status: "ok", value: { refusal } };
}
