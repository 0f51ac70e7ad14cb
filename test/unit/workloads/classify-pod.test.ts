import { describe, expect, it } from "@jest/globals";
import { imagePullMessage, schedulingMessage } from "../../../src/workloads/pods/messages.js";
import type { RawContainerStatus, RawPod } from "../../../src/workloads/pods/raw-pod.js";
import { ago, crashing, exit, NOW, pod, running, unschedulable, verdict, waiting } from "./pods.js";

type Container = Partial<RawContainerStatus>;

const pending = (container: Container) => pod(container, { status: { phase: "Pending" } });
const ended = (phase: string, state = exit(137), status = {}) => pod({ state }, { status: { phase, ...status } });
const withInit = (phase: string, init: Container, app: Container, restartPolicy?: string, podPolicy?: string) =>
  pod(app, {
    spec: { restartPolicy: podPolicy, initContainers: [{ name: "init", restartPolicy }] },
    status: { phase, initContainerStatuses: [{ name: "init", ...init }] },
  });
const initialising = (init: Container, policy?: string) =>
  withInit("Pending", init, waiting("PodInitializing"), policy);
const lostTrackOf = (status = {}) => {
  const unknown = { terminated: { exitCode: 137, reason: "ContainerStatusUnknown" } };
  const raw = withInit("Failed", { state: exit(0, "Completed", 86_400) }, { state: unknown });
  return { ...raw, status: { ...raw.status, ...status } };
};
const deleting = (raw: RawPod, finalizers?: string[]) => ({
  ...raw,
  metadata: { ...raw.metadata, deletionTimestamp: ago(-30), finalizers },
});
const gated = (...conditions: { type: string; status: string }[]) =>
  pod(running(), { spec: { readinessGates: [{ conditionType: "lb/ready" }] }, status: { conditions } });

/** The verdict now and at each time that it says it will change, which must be the very millisecond. */
function timeline(raw: RawPod) {
  let current = verdict(raw);
  const steps = [current.text || "ok"];
  while (current.changesAt !== Infinity) {
    const { changesAt, text } = current;
    expect(verdict(raw, changesAt - 1).text).toBe(text);
    current = verdict(raw, changesAt);
    steps.push(`${(changesAt - NOW) / 1000}s: ${current.text || "ok"}`);
  }
  return steps.join(" > ");
}

describe("classifying a pod", () => {
  // prettier-ignore
  it.each<[string, RawPod, string]>([
    ["1: an eviction outranks the exit code, then becomes history", ended("Failed", exit(137), { reason: "Evicted", message: "low on memory" }), "warning Evicted (low on memory) > 900s: ok"],
    ["1: another pod-level reason is the class, even on success", ended("Succeeded", exit(0), { reason: "Terminated", message: "node shutdown" }), "warning Terminated (node shutdown) > 900s: ok"],
    ["1: an eviction with no reason is known by its condition", ended("Failed", exit(137), { conditions: [{ type: "DisruptionTarget", status: "True", reason: "TerminationByKubelet", message: "low on disk" }] }), "warning Evicted (low on disk) > 900s: ok"],
    ["1: an eviction is not dated by an init container that finished long ago", lostTrackOf({ reason: "Evicted" }), "warning Evicted > 900s: ok"],
    ["1: nor by a container that had failed before it", ended("Failed", exit(1, "Error", 3600), { reason: "Evicted", conditions: [{ type: "DisruptionTarget", status: "True", lastTransitionTime: ago(60) }] }), "warning Evicted > 840s: ok"],
    ["2: success stands though a sidecar exited non-zero", withInit("Succeeded", { state: exit(143) }, { state: exit(0) }, "Always"), "ok"],
    ["2: a sidecar that is stopped after the work is no fault", withInit("Running", { state: exit(143) }, { state: exit(0) }, "Always", "Never"), "ok"],
    ["3: a failure names its container while it is recent", ended("Failed", exit(4)), "error Failed app (exit code 4) > 900s: ok"],
    ["3: a failure with no finish time is dated by the pod's conditions", lostTrackOf(), "error Failed app (exit code 137) > 900s: ok"],
    ["3: a failed init container is named", withInit("Failed", { state: exit(2) }, waiting("PodInitializing")), "error Failed init (exit code 2) > 900s: ok"],
    ["3: a killed sidecar is not blamed", withInit("Failed", { state: exit(137) }, { state: exit(4) }, "Always"), "error Failed app (exit code 4) > 900s: ok"],
    ["3: deleting a pod does not hide that it had failed", deleting(ended("Failed", exit(4, "Error", 60))), "error Failed app (exit code 4) > 840s: ok"],
    ["4: phase Unknown is a lost node", pod(running(), { status: { phase: "Unknown" } }), "error NodeLost (the node stopped reporting)"],
    ["4: so is reason NodeLost", pod(crashing(), { status: { reason: "NodeLost" } }), "error NodeLost (the node stopped reporting)"],
    ["5, 6: deletion hides a crash, and is stuck a minute past its deadline", deleting(pod(crashing()), ["a/b"]), "info Terminating > 90s: warning StuckTerminating (finalizers: a/b)"],
    ["5: an exit that the deletion caused is no failure", deleting(ended("Failed")), "info Terminating > 90s: warning StuckTerminating (the kubelet has not stopped it)"],
    ["7: a scheduling gate never becomes a warning", pod({}, { spec: { nodeName: undefined, schedulingGates: [{ name: "quota" }] }, status: { phase: "Pending" } }), "info Gated (quota)"],
    ["8: an unschedulable pod gets the time that provisioning takes", unschedulable(), "info Unschedulable (Insufficient cpu) > 900s: warning Unschedulable (Insufficient cpu)"],
    ["9: a loop of OOM kills gives the limit", pod(crashing(exit(137, "OOMKilled"))), "error OOMKilled app (limit 256Mi)"],
    ["10: a loop with exit code 0 is a loop", pod(crashing(exit(0, "Completed"))), "error CrashLoop app (exit code 0)"],
    ["10: the terminated moment is part of the loop", pod({ restartCount: 3, state: exit(1) }), "error CrashLoop app (exit code 1)"],
    ["10, 20: so is running, until it outlives the run before", pod({ ...running(), restartCount: 3, lastState: exit(1) }), "error CrashLoop app (exit code 1) > 13s: warning Restarted app (exit code 1) > 600s: ok"],
    ["11: the first exit of an init container is a warning", initialising({ state: exit(2) }), "warning InitFailed init (exit code 2)"],
    ["11: its loop is an error", initialising(crashing()), "error InitFailed init (exit code 1)"],
    ["11: an OOM kill counts even with exit code 0", initialising({ state: exit(0, "OOMKilled") }), "warning InitFailed init (OOMKilled, no memory limit)"],
    ["11: a sidecar's loop before initialisation is InitFailed", initialising(crashing(), "Always"), "error InitFailed init (exit code 1)"],
    ["11: an init container that succeeded at last is forgotten", withInit("Running", { restartCount: 3, state: exit(0), lastState: exit(1) }, running()), "ok"],
    ["12: a sidecar's loop afterwards has its own class", withInit("Running", crashing(), running(), "Always"), "error SidecarCrashLoop init (exit code 1)"],
    ["13: a failing pull becomes an error", pending(waiting("ImagePullBackOff", 'Back-off pulling image "shop/api:9"')), "warning ImagePull app (shop/api:9) > 120s: error ImagePull app (shop/api:9)"],
    ["14: an invalid name is an error at once", pending(waiting("InvalidImageName")), "error ImagePull app (shop/api:9: invalid image name)"],
    ["15: a missing Secret is named", pending(waiting("CreateContainerConfigError", 'secret "db" not found')), 'error ConfigError app (secret "db" not found)'],
    ["16: a hook error is a start error", pending(waiting("PostStartHookError", "exited with 1")), "error StartError app (PostStartHookError: exited with 1)"],
    ["16: an unknown reason is a warning, verbatim", pending(waiting("Novel")), "warning StartError app (Novel)"],
    ["17: starting is slow after five minutes", pending(waiting("ContainerCreating")), "info Starting > 300s: warning Starting (see the pod's Events)"],
    ["17: a slow init container is named", initialising(running(false)), "info Starting > 300s: warning Starting (init container init is still running)"],
    ["18: an absent readiness gate is named", gated(), "info GateBlocked (lb/ready) > 300s: warning GateBlocked (lb/ready)"],
    ["18: an open gate is fine", gated({ type: "lb/ready", status: "True" }, { type: "Ready", status: "True" }), "ok"],
    ["19: an old restart does not shorten start-up", pod({ ...running(false), restartCount: 9, lastState: exit(1, "Error", 0, 86_400) }), "info NotReady app > 300s: warning NotReady app"],
    ["19: losing readiness long after start-up warns at once", pod(running(false, 3600)), "warning NotReady app"],
    ["20: one OOM kill warns for ten minutes", pod({ ...running(), restartCount: 1, lastState: exit(137, "OOMKilled") }), "warning Restarted app (OOMKilled, limit 256Mi) > 600s: ok"],
    ["20: old restarts are fine", pod({ ...running(true, 3600), restartCount: 40, lastState: exit(1, "Error", 3600) }), "ok"],
    ["21: a running sidecar is healthy", withInit("Running", running(), running(), "Always"), "ok"],
    ["21: so is a pod that never restarts", pod(running(), { spec: { restartPolicy: "Never" } }), "ok"],
  ])("rule %s", (_rule, raw, expected) => {
    expect(timeline(raw)).toBe(expected);
  });

  it("disbelieves containers on a lost node, but not a pod that had ended", () => {
    expect(verdict(deleting(pod()), NOW, true).text).toMatch(/^error NodeLost/);
    expect(verdict(ended("Succeeded"), NOW, true).text).toBe("");
  });

  it("reports each failing container, in the order of the rules", () => {
    const containerStatuses = [
      { name: "a", ...waiting("CreateContainerConfigError") },
      { name: "b", ...crashing() },
    ];
    expect(verdict(pod({}, { status: { containerStatuses } })).text).toBe(
      "error CrashLoop b (exit code 1); error ConfigError a",
    );
  });

  it("caps what a container wrote, and strips its controls", () => {
    const terminated = { exitCode: 1, message: `first\n\u001b[31mred\u202e\u0007${"x".repeat(4000)}\n` };
    expect(verdict(pod({ ...crashing(), lastState: { terminated } })).text).toMatch(
      /^error CrashLoop app \(exit code 1: red x{153}\.\.\.\)$/,
    );
  });

  it("copes with a pod that has neither spec nor status", () => {
    expect(verdict({ metadata: { name: "bare", creationTimestamp: ago(0) } }).text).toBe("info Starting");
  });
});

describe("messages", () => {
  it.each([
    ["Error response from daemon: pull access denied for a, repository does not exist", "access denied"],
    [
      'failed to resolve reference "a": failed to do request: dial tcp: lookup r: no such host',
      "registry name does not resolve",
    ],
    ["initializing source docker://a: reading manifest 1 in r/a: manifest unknown", "not found"],
    ["rpc error: code = Unknown desc = failed to pull: something new", "something new"],
  ])("shortens the pull error %s", (message, cause) => {
    expect(imagePullMessage("r/forbidden:1", "ErrImagePull", `r/forbidden:1: ${message}`)).toBe(
      `r/forbidden:1: ${cause}`,
    );
  });

  it("leaves the node counts out of the scheduler's reasons", () => {
    const message =
      "0/12 nodes are available: 10 node(s) were unschedulable, 2 Insufficient cpu. preemption: 0/12 nodes are available.";
    expect(schedulingMessage(message)).toBe("Insufficient cpu, node(s) were unschedulable");
  });

  it("leaves out the stray words that follow a reason about claims", () => {
    const reason = 'persistentvolumeclaim "data" not found';
    expect(schedulingMessage(`0/3 nodes are available: ${reason}. not found`)).toBe(reason);
    expect(schedulingMessage(`0/3 nodes are available: ${reason}.`)).toBe(reason);
  });
});

describe("a pod that is Pending again after a reboot", () => {
  const DAY = 86_400;
  const dayOld = (raw: RawPod) => ({ ...raw, status: { ...raw.status, startTime: ago(DAY) } });

  it.each<[string, Container, string | undefined]>([
    ["a sidecar that the runtime lost", { state: exit(255, "Unknown", 0, DAY) }, "Always"],
    ["one that runs again", { ...running(false), restartCount: 1, lastState: exit(255, "Unknown", 0, DAY) }, "Always"],
    ["one that the shutdown killed", { state: exit(137, "Error", 0, DAY), restartCount: 2 }, "Always"],
    ["an init container that was cut short", { state: exit(255, "Unknown"), restartCount: 1 }, undefined],
  ])("is starting, with %s", (_name, init, policy) => {
    expect(timeline(dayOld(initialising(init, policy)))).toMatch(/^info Starting > 300s: warning Starting/);
  });
});
