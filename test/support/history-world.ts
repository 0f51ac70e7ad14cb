import { afterEach } from "@jest/globals";
import type { Config } from "../../src/config/types.js";
import { keepHistory } from "../../src/server/keep-history.js";
import type { HistoryStore } from "../../src/state/history/history-store.js";
import type { Clock } from "../../src/support/clock.js";
import { Redactor } from "../../src/support/redactor.js";
import { statusWorld } from "./status-world.js";

export const PRICING = { cpuPerHour: 0.03, memoryGiBPerHour: 0.004, gpuPerHour: 0.7 };

const stops: (() => unknown)[] = [];
// Not awaited: under a fake clock, a stop may wait for ever.
afterEach(() => stops.splice(0).forEach((stop) => stop()));

export class MemoryHistoryStore implements HistoryStore {
  readonly documents = new Map<string, string>();
  readonly writes: string[] = [];
  /** Runs before each call, and may hold it up or throw. */
  before: (call: "read" | "write") => unknown = () => {};

  placeOf = (name: string) => `the document ${name}`;

  async read(name: string) {
    await this.before("read");
    return this.documents.get(name);
  }

  async write(name: string, text: string) {
    await this.before("write");
    this.writes.push(name);
    this.documents.set(name, text);
  }
}

/** The real history and cost meter over a status world. Two worlds with one store are a restart. */
export function historyWorld<C extends Clock>(clock: C, store: HistoryStore = new MemoryHistoryStore()) {
  const world = statusWorld(clock);
  const redactor = new Redactor();
  const lead = { held: true };
  const config = () => ({ clusterName: "test", pricing: PRICING }) as Config;
  const past = keepHistory({ ...world, store, config, redactor, mayAct: () => lead.held });
  stops.push(past.stop, () => world.model.stop());
  return { ...world, ...past, redactor, lead };
}
