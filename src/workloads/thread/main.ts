// The thread that watches pods, so that neither a list of them nor their events hold up an RPC.
import { parentPort, workerData, type MessagePort } from "node:worker_threads";
import { systemClock as clock } from "../../support/clock.js";
import { WorkloadAggregator } from "../summary/aggregator.js";
import { UnwellPods } from "../summary/unwell-pods.js";
import { reportChanges } from "./report.js";
import type { Credentials } from "../../cluster/api/credentials.js";
import type { Identity } from "../../cluster/api/login.js";
import { openHttpClient } from "../../cluster/api/http-client.js";
import type { WatchLog } from "../../cluster/watch/watch.js";
import { feedAggregator } from "./feed-aggregator.js";
import { NOT_LISTED, type FromThread, type Questions, type ThreadData, type ToThread } from "./messages.js";

const HEARTBEAT_MS = 2000;

const port = parentPort as MessagePort;
const send = (message: FromThread): void => port.postMessage(message);
const logAt =
  (level: keyof WatchLog) =>
  (fields: object, message: string): void =>
    send({ type: "log", level, fields, message });

const waiting = new Map<number, { resolve(credentials: Credentials): void; reject(error: Error): void }>();
let lastId = 0;

function credentials(refused?: Identity): Promise<Credentials> {
  return new Promise((resolve, reject) => {
    waiting.set(++lastId, { resolve, reject });
    send({ type: "need-credentials", id: lastId, refused });
  });
}

let lostNodes: ReadonlySet<string> = new Set();
const isNodeLost = (name: string): boolean => lostNodes.has(name);
const aggregator = new WorkloadAggregator({ clock, isNodeLost, health: NOT_LISTED });
const unwell = new UnwellPods(clock, isNodeLost);
const reportGroups = reportChanges(aggregator, clock, (report) => send({ type: "report", report }));

const answers: Questions = {
  requestsByNamespace: (groupId) => aggregator.requestsByNamespace(groupId),
  unwellPodsOf: (workloads) => unwell.of(workloads),
};

function receive(message: ToThread): void {
  if (message.type === "question") {
    const answerTo = answers[message.name].bind(answers) as (...args: unknown[]) => unknown;
    return send({ type: "answer", id: message.id, answer: answerTo(...message.args) });
  }
  if (message.type === "nodes") {
    const { assigned, lost } = message;
    for (const name of [...lost, ...lostNodes])
      if (lost.has(name) !== lostNodes.has(name)) aggregator.nodeChanged(name);
    lostNodes = lost;
    for (const [groupId, nodeNames] of assigned) aggregator.assignNodes(groupId, nodeNames);
    if (assigned.size > 0) reportGroups(new Set(assigned.keys()));
    return;
  }
  if (message.type === "credentials") waiting.get(message.id)?.resolve(message.credentials);
  else waiting.get(message.id)?.reject(new Error(message.cause));
  waiting.delete(message.id);
}

const client = await openHttpClient({ ...(workerData as ThreadData), credentials });
const log = { info: logAt("info"), warn: logAt("warn"), error: logAt("error") };
const checkHealth = feedAggregator(aggregator, unwell, { client, clock, log });
setInterval(() => {
  checkHealth();
  send({ type: "alive" });
}, HEARTBEAT_MS);
port.on("message", receive);
