import { describe, expect, it } from "@jest/globals";
import { z } from "zod";
import { isSameBackend } from "../../../src/drivers/runtime/driver-config.js";
import { directoryWith, load, MINIMAL, read } from "./fixtures.js";

process.env.PINNED_IMAGE = "x";

describe("the hashes that stored state holds", () => {
  const machine = {
    ...{ image: "debian-13", cores: 2, disk: "40Gi", tags: ["a", "b"], apiToken: "hunter2" },
    ...{ url: "https://me:pw1234@example.com/", key: { env: "PINNED_IMAGE" }, adopt: ["x"], release: [] },
  };

  // The third column was computed by the release that wrote format 1. A change to any value outdates whole fleets.
  // prettier-ignore
  it.each([
    ["machines", {}, "f430e673d9", "v2-1af24bcf9d", "c81a07bc96"],
    ["machines", { machine, userData: "#!/bin/sh\r\njoin {{kubellows.name}}\n" }, "6405900de3", "v2-f9e50c6cd4", "c81a07bc96"],
    ["scaling-group", { machine: { name: "asg", on: true, none: null } }, "528b234700", "v2-e4a409f0a1", "9691de3f19"],
    ["pool", { machine: { hosts: [{ name: "a" }] } }, "4f53cda18c", "v2-e4b3a985b9", "1aafa873ff"],
  ])("never change, for a %s driver", async (kind, group, legacyRevision, revision, digest) => {
    const { groups, drivers } = await read({ definition: { kind }, group });
    expect([groups[0], drivers[0].identity]).toMatchObject([{ legacyRevision, revision }, { digest }]);
  });
});

describe("the revision", () => {
  const FILE = `${MINIMAL}      labels: { a: "1.10", b: x }
      taints: ["a=b:NoSchedule", "c:NoExecute"]
    machine: { image: debian, disk: 40Gi, wait: 60s, password: first }
    userData: "join {{ kubellows.name }}\\nnow\\n"
`;
  const revisionOf = async (text: string) =>
    (await load(text, { "u.txt": "\uFEFFjoin {{kubellows.name}}\r\nnow", secret: "second" })).groups[0].revision;
  const changed = (from: string | RegExp, to: string) => {
    expect(FILE.replace(from, to)).not.toBe(FILE);
    return revisionOf(FILE.replace(from, to));
  };

  it.each<[string, string | RegExp, string]>([
    ["Windows line ends", /\n/g, "\r\n"],
    ["the order of keys", 'a: "1.10", b: x', "b: x, a: 1.10"],
    ["other units in the template", "cpu: 4, memory: 16Gi", "memory: 17179869184, cpu: 4000m"],
    ["other units in the machine", "disk: 40Gi, wait: 60s", "wait: 1m, disk: 40960Mi"],
    ["taints as maps, in another order", /\["a=b.*/, '[{ key: c, value: "", effect: NoExecute }, "a=b:NoSchedule"]'],
    ["defaults that are spelled out", "16Gi }", "16Gi, pods: 110 }\n      reserved: { cpu: 0 }"],
    ["user data in a file, with no final newline", /userData: .*/, "userData: { file: u.txt }"],
    ["a rotated password", "first", "{ file: secret }"],
    ["the driver's options", "driver.mjs", "driver.mjs\n    options: { token: abcd }"],
    ["sizes and policies", "maxSize: 10", 'maxSize: 3\n    revision: "7"\n    paused: true'],
  ])("stays with %s", async (_, from, to) => {
    expect(await changed(from, to)).toBe(await revisionOf(FILE));
  });

  it.each([
    ["debian", "ubuntu"],
    ["40Gi", "40G"],
    ["now", "later"],
    ["16Gi", "32Gi"],
    ['"1.10"', '"1.1"'],
    ["c:NoExecute", "c:NoSchedule"],
    ["taints:", "startupTaints:"],
    ["16Gi }", "16Gi }\n      reserved: { cpu: 1 }"],
  ])("changes from %j to %j", async (from, to) => {
    expect(await changed(from, to)).not.toBe(await revisionOf(FILE));
  });

  it("takes no notice of a driver's defaults, or of the label that a GPU is given", async () => {
    const template = { capacity: { cpu: 1, memory: "1Gi", "nvidia.com/gpu": 1 } };
    const machineSchema = z.object({ video: z.string().default("vga") });
    const before = await read({ template });
    const after = await read({ template, definition: { machineSchema }, top: { gpuLabel: "example.com/gpu" } });
    expect(after.groups[0]).toMatchObject({ machine: { video: "vga" }, revision: before.groups[0].revision });
  });

  it("follows a pool's template", async () => {
    const [a, b] = await Promise.all(
      ["a", "b"].map((tier) => read({ definition: { kind: "pool" }, template: { labels: { tier } } })),
    );
    expect(a.groups[0].revision).not.toBe(b.groups[0].revision);
  });
});

describe("a renamed driver", () => {
  const directory = directoryWith({ a: "secret-a", b: "secret-b" });
  const options = { url: "https://me:first@one.example", password: "first", token: { file: "a" } };
  const identity = async (driver: object) => (await read({ directory, driver })).drivers[0].identity;

  it.each([
    [true, "other limits", { options, concurrency: 1 }],
    [true, "rotated secrets", { options: { ...options, url: "https://me:second@one.example", password: "second" } }],
    [false, "another address", { options: { ...options, url: "https://me:first@two.example" } }],
    [false, "another account's token", { options: { ...options, token: { file: "b" } } }],
  ])("is the same backend: %s, with %s", async (isSame, _, driver) => {
    expect(isSameBackend(await identity({ options }), { ...(await identity(driver)), name: "new" })).toBe(isSame);
  });
});
