import { status } from "@grpc/grpc-js";
import { describe, expect, it } from "@jest/globals";
import { Pod } from "../../../src/generated/kubernetes.js";
import { groupView, memberView, serveViews } from "../../support/rpc-server.js";

const template = (labels: Record<string, string>) => {
  const capacity = { cpu: 4, memory: 2 ** 34, "nvidia.com/gpu": 1 };
  return { capacity, allocatable: capacity, labels, taints: [] };
};
const views = [
  groupView({ id: "pool", pricePerHour: 2, template: template({ tier: "a" }) }, { members: [memberView("m")] }),
  groupView({ id: "pool-1", pricePerHour: 3, template: template({ tier: "a", disk: "ssd" }) }),
  groupView({ id: "free", pricePerHour: 0, template: template({ zone: "x" }) }),
  groupView({ id: "rated", template: template({ zone: "x" }) }),
];
const formerPeriod = { startTime: { seconds: 1000 }, endTime: { seconds: 8200 } };
const currentPeriod = { startTimestamp: { seconds: 1000 }, endTimestamp: { seconds: 8200 } };

const requests = (amounts: Record<string, string>) => ({
  requests: Object.fromEntries(Object.entries(amounts).map(([name, string]) => [name, { string }])),
});
const cores = (cpu: string, restartPolicy = "") => ({ resources: requests({ cpu }), restartPolicy });

describe("node prices", () => {
  it.each([
    ["its id", { providerID: "lab://m" }, 2],
    ["a template's name", { name: "template-node-for-pool-8674665223082153551" }, 2],
    ["a template's name whose group ends in a number", { name: "template-node-for-pool-1-55" }, 3],
    ["an upcoming node's name", { name: "template-node-for-pool-1-55-upcoming-0" }, 3],
    ["the name of a copy of a node that is gone", { name: "template-node-for-pool-5", providerID: "lab://gone" }, 2],
    ["the group label", { labels: { "kubellows.dev/group": "free", tier: "a" } }, 0],
    ["the closest template labels", { labels: { tier: "a", disk: "ssd", other: "x" } }, 3],
    ["the rates, in a group with no price", { name: "template-node-for-rated-5" }, 4 + 8 + 100],
  ])("prices a node by %s, in both dialects", async (_how, node, hourly) => {
    const { client } = await serveViews(views);
    for (const period of [formerPeriod, currentPeriod]) {
      expect(await client.call("PricingNodePrice", { node, ...period })).toEqual({ price: 2 * hourly });
    }
    expect(await client.call("PricingNodePrice", { node })).toEqual({ price: hourly });
  });

  it("refuses what it cannot price, and says why", async () => {
    const { client } = await serveViews(views);
    const node = { providerID: "lab://m" };
    for (const [request, code, cause] of [
      [{}, status.INVALID_ARGUMENT, "no node"],
      [{ node: { name: "stranger" } }, status.NOT_FOUND, "stranger"],
      [{ node: { name: "either", labels: { zone: "x" } } }, status.NOT_FOUND, "either"],
      [{ node, startTime: { seconds: 2 }, endTime: { seconds: 1 } }, status.INVALID_ARGUMENT, "ends before"],
      [{ node, startTime: { seconds: 2 } }, status.INVALID_ARGUMENT, "both a start and an end"],
      [{ node, ...currentPeriod, endTimestamp: { seconds: 1e15 } }, status.INVALID_ARGUMENT, "out of range"],
    ] as const) {
      const details = expect.stringContaining(cause);
      await expect(client.call("PricingNodePrice", request)).rejects.toMatchObject({ code, details });
    }
  });
});

describe("pod prices", () => {
  it.each([
    [
      "cores, memory and GPUs",
      { containers: [{ resources: requests({ cpu: "500m", memory: "2Gi", "amd.com/gpu": "1" }) }] },
      101.5,
    ],
    ["the sum of its containers", { containers: [cores("1"), cores("2")] }, 3],
    ["its largest init container", { containers: [cores("1")], initContainers: [cores("5"), cores("3")] }, 5],
    ["its sidecars", { containers: [cores("1")], initContainers: [cores("2", "Always")] }, 3],
    [
      "an init container and the sidecars before it",
      { initContainers: [cores("1", "Always"), cores("5"), cores("2", "Always")] },
      6,
    ],
    [
      "its own resources and overhead",
      { containers: [cores("1")], ...cores("4"), overhead: { cpu: { string: "250m" } } },
      4.25,
    ],
  ])("prices a pod by %s, in both dialects", async (_what, spec, hourly) => {
    const { client } = await serveViews(views);
    const bytes = Pod.encode(Pod.fromPartial({ spec })).finish();
    expect(await client.call("PricingPodPrice", { pod: { spec }, ...formerPeriod })).toEqual({ price: 2 * hourly });
    expect(await client.call("PricingPodPrice", { pod_bytes: bytes, ...currentPeriod })).toEqual({ price: 2 * hourly });
  });

  it("refuses a pod by the number of its containers", async () => {
    const { client } = await serveViews(views);
    const spec = { containers: Array(5001).fill({}), initContainers: Array(5000).fill({}) };
    await expect(client.call("PricingPodPrice", { pod: { spec } })).rejects.toThrow("10001 containers");
  });

  it("never prices a pod at zero", async () => {
    const { client } = await serveViews(views);
    expect((await client.call("PricingPodPrice", { pod: {} })).price).toBeGreaterThan(0);
  });

  it("refuses an absent or undecodable pod, and an amount that is none", async () => {
    const { client } = await serveViews(views);
    for (const request of [{}, { pod_bytes: Buffer.from([255]) }, { pod: { spec: { containers: [cores("lots")] } } }]) {
      await expect(client.call("PricingPodPrice", request)).rejects.toMatchObject({ code: status.INVALID_ARGUMENT });
    }
  });
});
