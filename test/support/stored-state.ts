import { randomBytes, randomInt, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import type { GroupRecord } from "../../src/state/group-record.js";

/** What a release stored for the group `workers` of the cluster `prod`. These files never change. */
export function storedFixture(name: `v${1 | 2}-${"file" | "config-map"}`) {
  return readFileSync(new URL(`../fixtures/state/${name}.json`, import.meta.url), "utf8");
}

/** The record that both fixtures of format 1 hold. It has every field of that format. */
export const fixtureRecord = JSON.parse(storedFixture("v1-file")).record as GroupRecord;

/** The same for format 2. */
export const fixtureRecord2 = JSON.parse(storedFixture("v2-file")).record as GroupRecord;

export function recordOf(...names: string[]): GroupRecord {
  return { kind: "machines", members: names.map((name) => ({ name, requestedAt: 1 })), tombstones: [] };
}

/** As many members as tombstones, with the longest names, two UUIDs each, and a failure on every member. */
export function largeRecord(size: number): GroupRecord {
  const prefix = "production-eu-west-1-general-purpose-spot-workers-a-1x2y-";
  const time = () => Date.UTC(2030, 0, 1) + randomInt(30 * 86_400_000);
  const machine = () => {
    const name = prefix + randomInt(36 ** 5, 36 ** 6).toString(36);
    const id = randomUUID();
    return { id, common: { name, machineName: name, ids: [`openstack:///${id}`], node: { name, uid: randomUUID() } } };
  };
  const members = Array.from({ length: size }, machine).map(({ id, common }) => {
    const requestedAt = time();
    const message = `Build of instance ${id} aborted: no valid host was found (request ${randomBytes(4).toString("hex")})`;
    return {
      ...common,
      requestedAt,
      joinedAt: requestedAt + randomInt(200_000),
      revision: "5f2c91d0",
      accepted: true,
      machineId: id,
      machineState: "running" as const,
      ran: true,
      nodePrepared: true,
      failure: { code: "out-of-capacity", message },
    };
  });
  const tombstones = Array.from({ length: size }, () => ({ ...machine().common, goneAt: time(), sweeps: true }));
  return { kind: "machines", members, tombstones };
}
