import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { WatchHealth } from "../../cluster/types.js";
import type { Clock } from "../../support/clock.js";
import { CallMetrics } from "./call-metrics.js";
import { renderCostMetrics, type CostSources } from "./cost-metrics.js";
import { renderGroupGauges } from "./group-gauges.js";
import type { StatusModel } from "../model.js";

/** Each is asked at every scrape. */
export interface MetricSources {
  readonly model: () => StatusModel | undefined;
  readonly past?: () => CostSources | undefined;
  readonly watches: () => Record<string, WatchHealth>;
  /** In milliseconds since the epoch. */
  readonly certificateExpiry: () => number | undefined;
  /** Seconds since the autoscaler's last Refresh. Undefined on a standby. */
  readonly refreshAge?: () => number | undefined;
  readonly isLeader: () => boolean;
  readonly clock: Clock;
}

export interface DriverCall {
  readonly driver: string;
  readonly operation: string;
  /** One of a small set, never a backend's own text. */
  readonly outcome: string;
  readonly seconds: number;
}

/** Everything at /metrics. */
export class Metrics {
  readonly #registry = new Registry();
  readonly #calls = new CallMetrics();
  readonly #driverCalls = new Counter({
    name: "kubellows_driver_calls_total",
    help: "Calls to drivers, by outcome.",
    labelNames: ["driver", "operation", "outcome"],
    registers: [this.#registry],
  });
  readonly #driverSeconds = new Histogram({
    name: "kubellows_driver_call_duration_seconds",
    help: "Time taken by a call to a driver.",
    labelNames: ["driver", "operation"],
    buckets: [0.05, 0.25, 1, 5, 15, 60, 300],
    registers: [this.#registry],
  });
  readonly #joinSeconds = new Histogram({
    name: "kubellows_member_join_duration_seconds",
    help: "Time from asking for a member until its Node was Ready.",
    labelNames: ["group"],
    buckets: [15, 30, 60, 120, 180, 300, 600, 900],
    registers: [this.#registry],
  });
  readonly #reloads = new Counter({
    name: "kubellows_config_reloads_total",
    help: "Reloads of the configuration, by outcome.",
    labelNames: ["outcome"],
    registers: [this.#registry],
  });
  readonly #model: MetricSources["model"];
  readonly #past: MetricSources["past"];
  #lastReloadOk = true;

  constructor({ model, past, watches, certificateExpiry, refreshAge, isLeader, clock }: MetricSources) {
    this.#model = model;
    this.#past = past;
    this.#registerWatches(watches, clock);
    this.#registerAbandoned(model);
    for (const outcome of ["success", "failure"]) this.#reloads.inc({ outcome }, 0);
    this.#gauge("kubellows_leader", "Whether this replica serves and calls drivers.", () => Number(isLeader()));
    this.#gauge(
      "kubellows_refresh_age_seconds",
      "Time since the autoscaler's last Refresh, or since taking the lead.",
      () => refreshAge?.(),
    );
    this.#gauge("kubellows_config_last_reload_successful", "0 after a refused configuration, until a good one.", () =>
      Number(this.#lastReloadOk),
    );
    this.#gauge("kubellows_certificate_expiry_timestamp_seconds", "When the server's certificate expires.", () => {
      const expiry = certificateExpiry();
      return expiry === undefined ? undefined : expiry / 1000;
    });
    // prom-client's default metrics would keep a 10 ms timer and an observer of every garbage collection running.
    this.#gauge("process_resident_memory_bytes", "Resident memory.", () => process.memoryUsage.rss());
    this.#gauge("process_start_time_seconds", "When the process started.", () => performance.timeOrigin / 1000);
    new Counter({
      name: "process_cpu_seconds_total",
      help: "User and system CPU time.",
      registers: [this.#registry],
      collect() {
        const { user, system } = process.cpuUsage();
        this.reset();
        this.inc((user + system) / 1e6);
      },
    });
  }

  /** Call this once for a method, and what it returns for every RPC. */
  observeCall(method: string): (code: number, seconds: number) => void {
    return this.#calls.observer(method);
  }

  observeDriverCall({ driver, operation, outcome, seconds }: DriverCall): void {
    this.#driverCalls.inc({ driver, operation, outcome });
    this.#driverSeconds.observe({ driver, operation }, seconds);
  }

  observeJoin(groupId: string, seconds: number): void {
    this.#joinSeconds.observe({ group: groupId }, seconds);
  }

  observeReload(ok: boolean): void {
    this.#lastReloadOk = ok;
    this.#reloads.inc({ outcome: ok ? "success" : "failure" });
  }

  /** In Prometheus' text format. */
  async render(): Promise<string> {
    const registered = await this.#registry.metrics();
    const groups = renderGroupGauges(this.#model()) + renderCostMetrics(this.#past?.());
    return `${registered}\n${groups}${this.#calls.render()}`;
  }

  #gauge(name: string, help: string, read: () => number | undefined): void {
    new Gauge({
      name,
      help,
      registers: [this.#registry],
      collect() {
        const value = read();
        if (value === undefined) this.remove();
        else this.set(value);
      },
    });
  }

  #registerAbandoned(model: MetricSources["model"]): void {
    new Gauge({
      name: "kubellows_abandoned_machines",
      help: "Machines of a group that was removed or renamed.",
      labelNames: ["group"],
      registers: [this.#registry],
      collect() {
        this.reset();
        for (const { id, machineCount } of model()?.abandoned()?.groups ?? []) this.set({ group: id }, machineCount);
      },
    });
    this.#gauge("kubellows_abandoned_check_failing", "1 while the state of removed groups cannot be read.", () => {
      const current = model();
      return current && Number(current.abandoned()?.error !== undefined);
    });
  }

  #registerWatches(watches: MetricSources["watches"], clock: Clock): void {
    const switchedOn = (): [string, WatchHealth][] =>
      Object.entries(watches()).filter(([, { state }]) => state !== "off");
    new Gauge({
      name: "kubellows_watch_fresh",
      help: "Whether a watch of the API server is synced and connected.",
      labelNames: ["resource"],
      registers: [this.#registry],
      collect() {
        this.reset();
        for (const [resource, { state }] of switchedOn()) this.set({ resource }, Number(state === "fresh"));
      },
    });
    let staleSince = new Map<string, number>();
    new Gauge({
      name: "kubellows_watch_stale_seconds",
      help: "Time since the first scrape that found a watch not fresh; 0 while it is.",
      labelNames: ["resource"],
      registers: [this.#registry],
      collect() {
        this.reset();
        const now = clock.now();
        const stale = switchedOn().filter(([, { state }]) => state !== "fresh");
        staleSince = new Map(stale.map(([resource]) => [resource, staleSince.get(resource) ?? now]));
        for (const [resource] of switchedOn()) this.set({ resource }, (now - (staleSince.get(resource) ?? now)) / 1000);
      },
    });
  }
}
