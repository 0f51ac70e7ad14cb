import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { inTime, nameOf } from "../support/cluster-objects.js";
import { haveControlPlane } from "../support/control-plane.js";
import { CHART, renderChart } from "../support/helm.js";
import { freePort, havePrograms } from "../support/programs.js";
import { scratchDirectory } from "../support/scratch.js";
import { labGroup, useSimulatedCluster } from "../support/simulated-cluster.js";

const dashboard: {
  panels: { title: string; targets: { expr: string }[] }[];
  templating: { list: { name: string; type: string; query: string; allValue?: string }[] };
} = JSON.parse(readFileSync(join(CHART, "dashboard.json"), "utf8"));

/** Fills in the variables as Grafana does, with All chosen for those that are not given. */
function interpolate(query: string, chosen: Record<string, string> = {}) {
  const all = Object.fromEntries(dashboard.templating.list.map(({ name, allValue }) => [name, allValue]));
  const values: Record<string, string | undefined> = { ...all, __rate_interval: "5m", __range: "1h", ...chosen };
  return query.replace(/\$(\w+)/g, (whole, name) => values[name] ?? whole);
}

async function startPrometheus(target: string) {
  const [directory, address] = [scratchDirectory(), `127.0.0.1:${await freePort()}`];
  const job = { job_name: "kubellows", scrape_interval: "1s", static_configs: [{ targets: [target] }] };
  writeFileSync(join(directory, "config"), JSON.stringify({ scrape_configs: [job] }));
  const flags = ["--config.file=config", "--storage.tsdb.path=data", `--web.listen-address=${address}`];
  const child = spawn("prometheus", flags, { cwd: directory, stdio: "ignore" });
  const exited = once(child, "close");
  async function get(path: string, query: Record<string, string>) {
    const answer = await (await fetch(`http://${address}/api/v1/${path}?${new URLSearchParams(query)}`)).json();
    expect(answer).toMatchObject({ status: "success" });
    return answer.data;
  }
  const values = async (query: string): Promise<number[]> =>
    (await get("query", { query })).result.map(({ value }: { value: [number, string] }) => Number(value[1]));
  return { get, values, stop: () => (child.kill("SIGKILL"), exited) };
}

(haveControlPlane() && havePrograms("prometheus") ? describe : describe.skip)("the Grafana dashboard", () => {
  const cluster = useSimulatedCluster();

  test("each of its queries finds figures in a Prometheus that scrapes kubellows", async () => {
    const groups = [labGroup("workers", { pricePerHour: 0.25 }), labGroup("gpu", { pricePerHour: 4, minSize: 1 })];
    const kubellows = await cluster.serve(cluster.settings(groups));
    const prometheus = await startPrometheus(new URL(kubellows.httpUrl).host);
    try {
      await cluster.objects.readyNodes("gpu", 1);
      await inTime(async () =>
        expect(await prometheus.values("kubellows_member_join_duration_seconds_count")).toEqual([1]),
      );
      await kubellows.client.increaseSize("gpu", 1);
      await kubellows.client.increaseSize("workers", 2);
      await cluster.objects.readyNodes("workers", 2);
      await cluster.objects.runPods("api", 4);
      const [pod] = await cluster.objects.readyPods(4);
      const body = { status: { phase: "Failed", reason: "Evicted", message: "The node was low on resource: memory." } };
      const path = `/api/v1/namespaces/default/pods/${nameOf(pod)}/status`;
      await cluster.plane.client.request({ method: "PATCH", path, body });
      await cluster.objects.scalePods("api", 5);

      await inTime(async () => {
        const empty = [];
        for (const { title, targets } of dashboard.panels) {
          for (const { expr } of targets) {
            if (!(await prometheus.values(interpolate(expr))).some(Number.isFinite)) empty.push(`${title}: ${expr}`);
          }
        }
        expect(empty).toEqual([]);
        const figure = (wanted: string, chosen = {}) =>
          prometheus.values(
            interpolate(dashboard.panels.find(({ title }) => title === wanted)!.targets[0].expr, chosen),
          );
        expect(await figure("Ready members")).toEqual([4]);
        expect(await figure("Waiting pods")).toEqual([1]);
        expect(await figure("Cost per hour")).toEqual([8.5]);
        expect(await figure("Cost per hour", { group: "workers" })).toEqual([0.5]);
      });

      const choices: Record<string, string[]> = {};
      for (const { name, query } of dashboard.templating.list.filter(({ type }) => type === "query")) {
        const [, series, label] = /^label_values\((.*), (\w+)\)$/.exec(interpolate(query))!;
        choices[name] = await prometheus.get(`label/${label}/values`, { "match[]": series });
      }
      expect(choices).toEqual({ namespace: [], job: ["kubellows"], group: ["gpu", "workers"] });
    } finally {
      await prometheus.stop();
    }
  }, 400_000);
});

(havePrograms("helm") ? test : test.skip)(
  "the chart ships the dashboard for Grafana's sidecar on request",
  async () => {
    const config = { clusterName: "prod", drivers: { lab: { use: "simulated" } }, groups: [labGroup("workers")] };
    const { find } = await renderChart({
      image: { repository: "example.com/k" },
      config,
      dashboard: { enabled: true },
    });
    const { metadata, data } = find("ConfigMap", "kubellows-dashboard");
    expect([metadata.labels.grafana_dashboard, JSON.parse(data["kubellows.json"])]).toEqual(["1", dashboard]);
  },
);
