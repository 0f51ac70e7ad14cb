import { once } from "node:events";
import { expect, test } from "@jest/globals";
import type { KubeRequest } from "../../../src/cluster/api/client.js";
import { configMapStore } from "../../../src/state/config-map-store.js";
import { configMapNameOf } from "../../../src/state/state-config-map.js";
import { StateTooLargeError } from "../../../src/state/store.js";
import { eventually } from "../../support/eventually.js";
import { FakeClock } from "../../support/fake-clock.js";
import { fixtureRecord, fixtureRecord2, largeRecord, recordOf, storedFixture } from "../../support/stored-state.js";

/** A store that has loaded the fixture, over a server that accepts every write until it is told to hang. */
async function loadedStore(fixture = storedFixture("v1-config-map")) {
  const server = { hangs: false, requests: [] as KubeRequest[] };
  const request = async <T>(call: KubeRequest) => {
    server.requests.push(call);
    if (server.hangs && call.signal) await once(call.signal, "abort");
    call.signal?.throwIfAborted();
    return (call.body ?? JSON.parse(fixture)) as T;
  };
  const clock = new FakeClock();
  const store = configMapStore({ client: { request }, namespace: "kube-system", clusterName: "prod", clock });
  const loaded = await store.load("workers");
  server.requests.length = 0;
  return { store, server, clock, loaded };
}

test("format 1 opens with every field", async () => {
  expect((await loadedStore()).loaded).toEqual(fixtureRecord);
});

test("format 2 opens with every field", async () => {
  expect((await loadedStore(storedFixture("v2-config-map"))).loaded).toEqual(fixtureRecord2);
});

test("owners and groups whose names run together get different ConfigMaps", () => {
  expect(configMapNameOf({ owner: "a-b", group: "c" })).not.toBe(configMapNameOf({ owner: "a", group: "b-c" }));
});

test("a save gives up before the autoscaler does, and the next one can succeed", async () => {
  const { store, server, clock } = await loadedStore();
  server.hangs = true;
  const failure = expect(store.save("workers", recordOf("a"))).rejects.toThrow(
    "cannot save the ConfigMap kube-system/kubellows-prod.workers: the API server did not answer within 4s",
  );
  await eventually(() => expect(server.requests).toHaveLength(1));
  await clock.advance(4000);
  await failure;
  server.hangs = false;
  await store.save("workers", recordOf("b"));
  expect(server.requests).toHaveLength(2);
});

test("5,000 members and 5,000 tombstones fit", async () => {
  const { store, server } = await loadedStore();
  expect(store.fullness?.("workers")).toBeLessThan(0.01);
  await store.save("workers", largeRecord(5000));
  expect(store.fullness?.("workers")).toBeCloseTo(0.78, 1);
  expect(server.requests).toHaveLength(1);
});

test("a record past the size limit is refused before anything is sent", async () => {
  const { store, server } = await loadedStore();
  const saving = store.save("workers", largeRecord(9000));
  await expect(saving).rejects.toThrow(/takes \d+ KiB compressed.*holds 1024 KiB/);
  await expect(saving).rejects.toThrow(StateTooLargeError);
  expect(server.requests).toEqual([]);
});
