import { existsSync, readFileSync } from "node:fs";
import { describe, expect, it } from "@jest/globals";
import { packagePath } from "../../../src/support/package-path.js";
import type { RawPod } from "../../../src/workloads/pods/raw-pod.js";
import { verdict } from "./pods.js";

const THIRD_PARTY = packagePath("../shared/data/pod-states");

/** The verdicts on a recording, each at the latest time that its status mentions, with repeats left out. */
function story(file: string) {
  const pods = [JSON.parse(readFileSync(file, "utf8")) as RawPod | RawPod[]].flat();
  const verdicts = pods.map((pod) => {
    const times = JSON.stringify([pod.metadata.creationTimestamp, pod.status]).match(/\d{4}-\d\d-\d\dT[\d:]+Z/g) ?? [];
    return verdict(pod, Math.max(...times.map(Date.parse))).text || "ok";
  });
  return verdicts.filter((text, i) => text !== verdicts[i - 1]);
}

const classes = (verdicts: string[]) =>
  verdicts
    .map((text) => text.split(" ")[1] ?? text)
    .filter((name, i, all) => name !== all[i - 1])
    .join(" ");

describe("pods as a real kubelet reported them", () => {
  const storyOf = (name: string) => story(packagePath(`test/fixtures/pods/${name}.json`));

  it.each([
    ["healthy", "Starting ok Terminating", "info Terminating"],
    ["crash-loop", "Starting ok NotReady Restarted CrashLoop", "error CrashLoop app (exit code 3)"],
    ["oom-killed", "Starting ok NotReady Restarted OOMKilled", "error OOMKilled app (limit 32Mi)"],
    ["sidecar-crash", "Starting ok NotReady Restarted SidecarCrashLoop", "error SidecarCrashLoop proxy (exit code 1)"],
    ["init-failed", "Starting InitFailed", "error InitFailed migrate (exit code 2)"],
    ["image-not-found", "Starting ImagePull", "warning ImagePull app (localhost:5000/shop/api:9: not found)"],
    ["image-never-pull", "Starting ImagePull", "error ImagePull app (localhost/missing:1: not on the node"],
    ["image-invalid", "Starting ImagePull", "error ImagePull app (Not/Valid::1: invalid image name)"],
    ["config-error", "Starting ConfigError ok", "ok"],
    ["start-error", "Starting StartError CrashLoop", 'error CrashLoop app (exit code 128: exec: "/no/such/program"'],
    ["failed", "Starting Failed", "error Failed app (exit code 4)"],
  ])("%s goes through %s, and stays the same once there", (name, expected, last) => {
    const verdicts = storyOf(name);
    expect(classes(verdicts)).toBe(expected);
    expect(verdicts.filter((text) => text.startsWith(last))).toEqual([verdicts.at(-1)]);
  });
});

(existsSync(THIRD_PARTY) ? describe : describe.skip)("pods recorded by pulumi/cloud-ready-checks", () => {
  it.each([
    ["states/initialized", "Starting"],
    ["states/ready", "ok"],
    ["states/scheduled", "Starting"],
    ["states/succeeded", "ok"],
    ["states/uninitialized", "Starting"],
    ["states/unscheduled", "Unschedulable"],
    ["workflows/added", "Starting"],
    ["workflows/containerTerminatedError", "Starting StartError"],
    ["workflows/containerTerminatedSuccess", "Starting NotReady CrashLoop"],
    ["workflows/containerTerminatedSuccessRestartNever", "Starting ok"],
    ["workflows/crashLoopBackoff", "CrashLoop"],
    ["workflows/crashLoopBackoffWithFallbackToLogsOnError", "CrashLoop"],
    ["workflows/createSuccess", "Starting ok"],
    ["workflows/imagePullError", "Starting ImagePull"],
    ["workflows/imagePullErrorResolved", "ImagePull Terminating Starting ok"],
    ["workflows/scheduled", "Starting"],
    ["workflows/unavailable", "NotReady"],
    ["workflows/unready", "Starting"],
    ["workflows/unscheduled", "Starting Unschedulable"],
  ])("%s goes through %s", (name, expected) => {
    expect(classes(story(`${THIRD_PARTY}/${name}.json`))).toBe(expected);
  });
});
