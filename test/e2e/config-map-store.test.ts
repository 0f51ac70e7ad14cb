import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "@jest/globals";
import { type KubeRequest } from "../../src/cluster/api/client.js";
import { KubeError } from "../../src/cluster/api/kube-error.js";
import { configMapStore, type ConfigMapStoreOptions } from "../../src/state/config-map-store.js";
import type { ConfigMap } from "../../src/state/state-config-map.js";
import { StateChangedError, UnusableStateError } from "../../src/state/store.js";
import { haveControlPlane, startControlPlane, type ControlPlane } from "../support/control-plane.js";
import { fixtureRecord, largeRecord, recordOf, storedFixture } from "../support/stored-state.js";

const COLLECTION = "/api/v1/namespaces/default/configmaps";
const PATH = `${COLLECTION}/kubellows-prod.workers`;
const document = storedFixture("v1-file");
const holding = (text: string) => ({ binaryData: { "state.json.gz": gzipSync(text).toString("base64") } });

(haveControlPlane() ? describe : describe.skip)("state in ConfigMaps", () => {
  let plane: ControlPlane;
  const read = () => plane.client.request<ConfigMap>({ method: "GET", path: PATH });
  const edit = (body: object) => plane.client.request({ method: "PATCH", path: PATH, body });
  const removeAll = () => plane.client.request({ method: "DELETE", path: COLLECTION });
  const storedRecord = () => replica({ readOnly: true }).store.load("workers");

  /** A store whose next write can be made to lose its reply, or to be held up on the way. */
  function replica(options: Partial<ConfigMapStoreOptions> = {}) {
    const link = {
      fault: undefined as "lose-reply" | "hold" | undefined,
      calls: [] as string[],
      held: [] as KubeRequest[],
    };
    const request = async <T>(call: KubeRequest) => {
      link.calls.push(call.method);
      const { fault } = link;
      if (!fault || call.method === "GET") return plane.client.request<T>(call);
      if (fault === "hold") link.held.push(call);
      else await plane.client.request(call);
      link.fault = undefined;
      throw new KubeError("the connection broke", 0);
    };
    const store = configMapStore({ client: { request }, namespace: "default", clusterName: "prod", ...options });
    return {
      store,
      link,
      save: (...names: string[]) => store.save("workers", recordOf(...names)),
      deliverHeld: () => Promise.all(link.held.splice(0).map((call) => plane.client.request(call))),
    };
  }

  async function leader() {
    const loaded = replica();
    await loaded.store.load("workers");
    return loaded;
  }

  beforeAll(async () => void (plane = await startControlPlane()), 180_000);
  afterAll(() => plane.stop());
  beforeEach(async () => void (await removeAll()));

  test("a group is undefined until it is saved, and each save is one request", async () => {
    await leader();
    const { store, link, save } = replica();
    expect(await store.load("workers")).toBeUndefined();
    link.calls.length = 0;
    await save("a");
    await save("a", "b");
    expect(link.calls).toEqual(["PUT", "PUT"]);
    expect(await storedRecord()).toEqual(recordOf("a", "b"));
    expect((await read()).metadata.labels).toMatchObject({ "kubellows.dev/owner": "prod" });
  });

  test("the state of groups that are not configured is listed, and no other cluster's", async () => {
    await (await leader()).save("a");
    await replica().store.load("kept");
    await replica({ clusterName: "other" }).store.load("theirs");
    const { store, link } = replica();
    const place = "the ConfigMap default/kubellows-prod.workers";
    expect(await store.groupsOtherThan(["kept"])).toEqual([{ id: "workers", place, record: recordOf("a") }]);
    expect((await store.groupsOtherThan([])).map(({ id }) => id)).toEqual(["kept", "workers"]);
    expect(link.calls).toEqual(["GET", "GET"]);
  });

  test("format 1 opens with every field", async () => {
    await plane.client.request({ method: "POST", path: COLLECTION, body: JSON.parse(storedFixture("v1-config-map")) });
    expect(await replica().store.load("workers")).toEqual(fixtureRecord);
    expect(await storedRecord()).toEqual(fixtureRecord);
  });

  test("5,000 members and 5,000 tombstones are stored and read back", async () => {
    const record = largeRecord(5000);
    await (await leader()).store.save("workers", record);
    expect(await storedRecord()).toEqual(record);
  });

  test("lost replies do not stop the next save", async () => {
    const { link, save } = await leader();
    for (const name of ["a", "b"]) {
      link.fault = "lose-reply";
      await expect(save(name)).rejects.toThrow("cannot save");
    }
    await save("c");
    expect(await storedRecord()).toEqual(recordOf("c"));
  });

  test("a write that lands late, after a further failed one, is known as our own", async () => {
    const { link, save, deliverHeld } = await leader();
    for (const name of ["a", "b"]) {
      link.fault = "hold";
      await expect(save(name)).rejects.toThrow("cannot save");
    }
    link.held.pop();
    await deliverHeld();
    await save("c");
    expect(await storedRecord()).toEqual(recordOf("c"));
  });

  test("a late write cannot undo a later save, even one that changed nothing", async () => {
    const { link, save, deliverHeld } = await leader();
    await save("a");
    link.fault = "hold";
    await expect(save("a", "b")).rejects.toThrow("cannot save");
    await save("a");
    await expect(deliverHeld()).rejects.toMatchObject({ status: 409 });
  });

  test("a former leader's write cannot land once the next leader has loaded", async () => {
    const former = await leader();
    former.link.fault = "hold";
    await expect(former.save("late")).rejects.toThrow("cannot save");
    const next = await leader();
    await expect(former.deliverHeld()).rejects.toMatchObject({ status: 409 });
    await expect(former.save("later")).rejects.toThrow(StateChangedError);
    await next.save("kept");
    expect(await former.store.load("workers")).toEqual(recordOf("kept"));
    await former.save("kept", "more");
  });

  test("data that was edited by hand is never overwritten", async () => {
    const { save } = await leader();
    await save("a");
    await edit(holding(document));
    await expect(save("b")).rejects.toThrow(StateChangedError);
    await expect(save("b")).rejects.toThrow("default/kubellows-prod.workers was written by someone else");
    expect(await storedRecord()).toEqual(fixtureRecord);
  });

  test("a label that someone adds is kept, and stops nothing", async () => {
    const { save } = await leader();
    await edit({ metadata: { labels: { backup: "daily" } } });
    await save("a");
    expect((await read()).metadata.labels).toMatchObject({ backup: "daily" });
    expect(await storedRecord()).toEqual(recordOf("a"));
  });

  test("a ConfigMap that was deleted is written again", async () => {
    const { save } = await leader();
    await removeAll();
    await save("a");
    expect(await storedRecord()).toEqual(recordOf("a"));
  });

  test.each([
    ["is another cluster's", { metadata: { labels: { "kubellows.dev/owner": "staging" } } }, 'the cluster "staging"'],
    ["has no owner", { metadata: { labels: null } }, "no owner label"],
    ["was emptied", { binaryData: null }, "missing or empty"],
    ["is not gzip", { binaryData: { "state.json.gz": btoa("plain text") } }, "cannot be unpacked"],
    ["has a changed record", holding(document.replace("vm-0042", "vm-0043")), "checksum"],
    ["is from a newer version", holding('{"version":3}'), "newer version"],
  ])("a ConfigMap that %s is named and left untouched", async (_, change, cause) => {
    const { store, save } = await leader();
    const before = await edit(change);
    await expect(save("a")).rejects.toThrow(StateChangedError);
    const load = store.load("workers");
    await expect(load).rejects.toThrow(UnusableStateError);
    await expect(load).rejects.toThrow(new RegExp(`default/kubellows-prod.workers .*${cause}`));
    await expect(save("a")).rejects.toThrow("has not been loaded");
    expect(await read()).toEqual(before);
  });

  test("a read-only store only reads", async () => {
    const { store, link, save } = replica({ readOnly: true });
    expect(await store.load("workers")).toBeUndefined();
    await (await leader()).save("a");
    expect(await store.load("workers")).toEqual(recordOf("a"));
    await expect(save("b")).rejects.toThrow("read-only");
    expect(link.calls).toEqual(["GET", "GET"]);
  });

  test("a missing namespace is named", async () => {
    await expect(replica({ namespace: "absent" }).store.load("workers")).rejects.toThrow('"absent" not found');
  });

  test("saves fail while the API server is away, and go on afterwards", async () => {
    const { save } = await leader();
    await plane.stopApiServer();
    await expect(save("a")).rejects.toThrow("cannot save");
    await plane.startApiServer();
    await save("b");
    expect(await storedRecord()).toEqual(recordOf("b"));
  }, 180_000);
});
