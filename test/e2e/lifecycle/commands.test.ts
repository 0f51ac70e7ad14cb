import { execFile } from "node:child_process";
import { chmodSync, copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, beforeEach, describe, expect, jest, test } from "@jest/globals";
import type { V1Node } from "@kubernetes/client-node";
import { packagePath } from "../../../src/support/package-path.js";
import { inTime } from "../../support/cluster-objects.js";
import { haveControlPlane, startControlPlane, type ControlPlane } from "../../support/control-plane.js";
import { runKubellows, spawnKubellows } from "../../support/kubellows-process.js";
import { scratchDirectory } from "../../support/scratch.js";

jest.setTimeout(120_000);

const NODES = "/api/v1/nodes";

// No server runs, so each test writes on the Nodes what one would.
(haveControlPlane() ? describe : describe.skip)("replace, remove, hold and release", () => {
  let plane: ControlPlane;
  const env = () => ({ HOME: scratchDirectory(), KUBECONFIG: plane.kubeconfig, KUBERNETES_SERVICE_HOST: "" });
  const run = (...args: string[]) => runKubellows(args, env());
  const annotationsOf = async (name: string) =>
    (await plane.client.request<V1Node>({ method: "GET", path: `${NODES}/${name}` })).metadata?.annotations ?? {};
  const annotate = (name: string, given: Record<string, string | null>) => {
    const annotations = Object.fromEntries(Object.entries(given).map(([key, text]) => [`kubellows.dev/${key}`, text]));
    return plane.client.request({ method: "PATCH", path: `${NODES}/${name}`, body: { metadata: { annotations } } });
  };
  async function follow(...args: string[]) {
    const command = spawnKubellows([...args, "--wait"], env());
    const prints = (text: string) => inTime(() => expect(command.output.stdout).toContain(text));
    await prints("a: re");
    return { ...command, prints };
  }

  beforeAll(async () => void (plane = await startControlPlane()), 180_000);
  afterAll(() => plane?.stop());
  beforeEach(async () => {
    await plane.client.request({ method: "DELETE", path: NODES });
    for (const [name, group] of [["a", "web"], ["b", "web"], ["c", "gpu"], ["stranger"]]) {
      const metadata = { name, labels: { "kubellows.dev/group": group } };
      await plane.client.request({ method: "POST", path: NODES, body: { metadata } });
    }
  });

  test("a request reaches just the Nodes that were meant, and the latest one stands", async () => {
    expect(await run("replace", "--group", "web", "--reason", "CVE “1”")).toMatchObject({
      exitCode: 0,
      stdout: "a: replacement requested\nb: replacement requested\n",
    });
    await run("remove", "node/a", "a", "--reason", "noisy");
    expect(await Promise.all(["a", "b", "c"].map(annotationsOf))).toEqual([
      { "kubellows.dev/remove": "noisy" },
      { "kubellows.dev/replace": "CVE “1”", "kubellows.dev/requested-for": "group" },
      {},
    ]);
    await run("replace", "--group", "web", "--cancel");
    expect(await Promise.all(["a", "b"].map(annotationsOf))).toEqual([{ "kubellows.dev/remove": "noisy" }, {}]);
  });

  test.each([
    [["remove", "a", "typo"], 1, 'there is no Node named "typo"'],
    [["remove", "a", ""], 1, 'there is no Node named ""'],
    [["remove", "a", "stranger"], 1, "stranger is no member of a group"],
    [["remove", "--group", "wbe"], 1, "the group wbe has no Nodes"],
    [["remove", "--group", "web,x!=y"], 1, "is not the id of a group"],
    [["remove", "a", "--group", "web"], 2, "give either Nodes or --group"],
    [["remove"], 2, "give either Nodes or --group"],
    [["remove", "a", "--timeout", "5"], 2, "such as 30m"],
  ])("%j changes nothing", async (args, exitCode, cause) => {
    expect(await run(...args)).toMatchObject({ exitCode, stderr: expect.stringContaining(cause) });
    expect(await annotationsOf("a")).toEqual({});
  });

  test("a host can be held before it was ever a member, and a request for it says that it must wait", async () => {
    expect(await run("hold", "a", "stranger")).toMatchObject({
      exitCode: 0,
      stderr: expect.stringMatching(/^warning: stranger/),
    });
    expect((await run("replace", "a")).stdout).toContain("when its hold is released");
    await run("release", "stranger");
    expect(await annotationsOf("stranger")).toEqual({});
  });

  test("a cancel, a hold and a release say when they may be too late, or have nothing to undo", async () => {
    await annotate("a", { replace: "", progress: "Deleting" });
    await annotate("b", { replace: "", progress: "Soaking" });
    expect((await run("replace", "--cancel", "a", "b", "c")).stdout).toMatch(
      /^a: replacement called off, but its delete may .*\nb: replacement called off\nc: no replacement had been requested\n$/,
    );
    expect((await run("hold", "a")).stdout).toContain("a: held, but its delete may have gone out");
    expect((await run("release", "a", "b")).stdout).toBe("a: released\nb: it was not held\n");
  });

  test("--wait shows each step as plain text, and ends when one Node is gone and the other is done", async () => {
    await annotate("a", { progress: "Halted: long ago" });
    const command = await follow("replace", "a", "b");
    await annotate("a", { progress: "Draining: \u001b[2Jpod x" });
    await command.prints("a: Draining: pod x\n");
    await plane.client.request({ method: "DELETE", path: `${NODES}/a` });
    await command.prints("a: Done\n");
    expect(command.child.exitCode).toBeNull();
    await annotate("b", { progress: "Done", replace: null });
    expect(await command.exited).toBe(0);
  });

  test.each([
    { end: "Done", exitCode: 0 },
    { end: null, exitCode: 1 },
  ])("--wait follows a request that is called off at Deleting to its end: $end", async ({ end, exitCode }) => {
    const command = await follow("replace", "a");
    await annotate("a", { progress: "Deleting", replace: null });
    await command.prints("a: Deleting\n");
    await annotate("a", { progress: end });
    expect(await command.exited).toBe(exitCode);
  });

  test("--wait fails on a halt, without waiting for the rest of the group", async () => {
    const command = await follow("replace", "--group", "web");
    await annotate("a", { progress: "Halted: Deployment shop/api crashes", replace: null });
    expect(await command.exited).toBe(1);
    await command.prints("a: Halted: Deployment shop/api crashes\n");
  });

  test("--timeout ends the wait, and the request stands", async () => {
    expect(await run("remove", "a", "--timeout", "1s")).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining("1 request still standing: 1s has passed"),
    });
    expect(Object.keys(await annotationsOf("a"))).toEqual(["kubellows.dev/remove"]);
  });

  test("someone with no right to Nodes is told so", async () => {
    const kubeconfig = plane.kubeconfigFor((await plane.kubectl("create", "token", "default")).trim());
    expect(await run("hold", "a", "--kubeconfig", kubeconfig)).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('cannot get resource "nodes"'),
    });
  });

  test("it runs as a kubectl plugin, and finds the cluster as kubectl does", async () => {
    const HOME = scratchDirectory();
    const { bin } = JSON.parse(readFileSync(packagePath("package.json"), "utf8"));
    // What npm does with a package's programs.
    chmodSync(packagePath(bin["kubectl-kubellows"]), 0o755);
    symlinkSync(packagePath(bin["kubectl-kubellows"]), join(HOME, "kubectl-kubellows"));
    const kubectl = (args: string[], more = {}) =>
      promisify(execFile)("kubectl", ["kubellows", ...args], {
        env: { HOME, PATH: `${HOME}:${process.env.PATH}`, ...more },
      });

    writeFileSync(join(HOME, "first"), "current-context: elsewhere\n");
    const KUBECONFIG = `${join(HOME, "first")}:${plane.kubeconfig}`;
    await expect(kubectl(["hold", "a"], { KUBECONFIG })).rejects.toThrow("elsewhere");
    expect((await kubectl(["hold", "a", "--context", "test"], { KUBECONFIG })).stdout).toBe("a: held\n");
    mkdirSync(join(HOME, ".kube"), { recursive: true });
    copyFileSync(plane.kubeconfig, join(HOME, ".kube/config"));
    expect((await kubectl(["release", "a"])).stdout).toBe("a: released\n");
    expect((await kubectl(["hold", "--help"])).stdout).toContain("Usage: kubectl kubellows hold");
  });
});
