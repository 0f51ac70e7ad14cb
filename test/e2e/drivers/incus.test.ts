import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import type { AddressInfo } from "node:net";
import { afterAll, beforeAll, describe, expect, it } from "@jest/globals";
import { parse } from "yaml";
import incus from "../../../src/drivers/built-in/incus/index.js";
import { testDriver } from "../../../src/testing/index.js";
import { describeScalingScenarios, testCrashInMidCreate } from "../../support/backend-scenarios.js";
import { eventually } from "../../support/eventually.js";
import { openHypervisor, refusal } from "../../support/hypervisor.js";
import { haveLxd, startLxd } from "../../support/lxd-server.js";

const LIMIT_MS = 300_000;
const MACHINE = { image: "tiny" };
const addressOf = (host: number) => ({
  ip: `192.0.2.${host}`,
  prefixLength: 24,
  gateway: "192.0.2.1",
  nameservers: [],
});

(haveLxd() ? describe : describe.skip)("the incus driver against LXD", () => {
  let lxd: Awaited<ReturnType<typeof startLxd>>;
  beforeAll(async () => void (lxd = await startLxd()), LIMIT_MS);
  afterAll(() => lxd?.stop(), LIMIT_MS);

  /** Each test has a project of its own, and a certificate that is good for no other. */
  async function setUp(project: string, config: object = {}) {
    const options = { url: lxd.url, project, tls: await lxd.project(project, config) };
    const admin = (method: string, path: string, body?: object) =>
      lxd.admin(method, `${path}?project=${project}&recursion=1`, body);
    const file = async (name: string, path: string) =>
      (await lxd.send("GET", `/1.0/instances/${name}/files?project=${project}&path=${path}`)).body;
    const open = (changes: object = {}, machine: object = {}) =>
      openHypervisor(incus, { ...options, ...changes }, { ...MACHINE, ...machine });
    return { options, admin, file, open, driver: await open() };
  }

  it(
    "passes the conformance kit with a restricted certificate, and leaves no volume",
    async () => {
      const { options } = await setUp("kit");
      const addresses = [20, 21, 22].map(addressOf);
      const report = await testDriver({
        driver: incus,
        options,
        machine: MACHINE,
        userData: "#cloud-config\n{}\n",
        addresses,
        machines: 5,
        strict: true,
      });
      expect(report.checks.map(({ id }) => id)).toEqual(expect.arrayContaining(["restart", "address", "paging"]));
      expect(await lxd.volumes("kit")).toEqual([]);
    },
    LIMIT_MS,
  );

  it(
    "gives a container its size, user data and address, and restarts it whether it runs or not",
    async () => {
      const { driver, admin, file } = await setUp("seeded");
      const userData = '#cloud-config\nruncmd: ["echo <é> & {{ x }}"]\n';
      const machine = {
        config: { "boot.autostart": true },
        network: "bridge",
        storagePool: "default",
        profiles: ["empty"],
      };
      const capacity = { cpu: "1", memory: "96Mi", "ephemeral-storage": "1Gi" };
      const { id } = await driver.create("web-1", { userData, address: addressOf(9), machine, capacity });
      expect(await driver.list()).toEqual([
        { name: "web-1", id, state: "running", providerId: "lxc:///web-1", addresses: ["192.0.2.9"] },
      ]);
      expect(await admin("GET", "/instances/web-1")).toMatchObject({
        config: { "limits.cpu": "1", "limits.memory": "96MiB", "boot.autostart": "true" },
        devices: { root: { size: "1024MiB" } },
      });
      // An image's template drops the last line break.
      expect(await file("web-1", "/seed/user-data")).toBe(userData.trimEnd());
      const { network } = await admin("GET", "/instances/web-1/state");
      expect(parse(await file("web-1", "/seed/network-config"))).toMatchObject({
        ethernets: { eth0: { match: { macaddress: network.eth0.hwaddr }, addresses: ["192.0.2.9/24"] } },
      });

      const expectBoots = (count: number) =>
        eventually(async () => expect(await file("web-1", "/boots")).toBe("boot\n".repeat(count)));
      await expectBoots(1);
      await driver.restart("web-1");
      await expectBoots(2);
      await admin("PUT", "/instances/web-1/state", { action: "stop", force: true });
      expect(await driver.list()).toMatchObject([{ state: "stopped" }]);
      await driver.restart("web-1");
      await expectBoots(3);
      await driver.delete("web-1");
    },
    LIMIT_MS,
  );

  it(
    "reports a project's limits as out-of-capacity, but not to a create that it repeats",
    async () => {
      const { driver, open } = await setUp("full", { "limits.instances": "1", "limits.memory": "100MiB" });
      const tooLarge = { capacity: { cpu: "1", memory: "128Mi" } };
      await expect(driver.create("large", tooLarge)).rejects.toMatchObject(refusal("out-of-capacity", /limits.memory/));
      // Two drivers, as two processes would be.
      const [first, second] = await Promise.all([driver.create("only"), (await open()).create("only")]);
      expect(second).toEqual(first);
      await expect(driver.create("more")).rejects.toMatchObject(
        refusal("out-of-capacity", /maximum number of instances/),
      );
      expect(await driver.list()).toMatchObject([{ name: "only", state: "running" }]);
      await driver.delete("only");
    },
    LIMIT_MS,
  );

  it(
    "adopts and releases by name, and leaves alone a copy, a stranger and what is protected",
    async () => {
      const { driver, admin } = await setUp("mixed");
      await driver.create("member");
      await admin("POST", "/instances", { name: "backup", source: { type: "copy", source: "member" } });
      await admin("POST", "/instances", { name: "old", source: { type: "image", alias: "tiny" } });
      const names = async (machine = {}) => (await driver.list({ machine })).map(({ name }) => name).sort();
      expect(await names()).toEqual(["member"]);
      expect(await names({ adopt: ["old"] })).toEqual(["member", "old"]);
      expect(await driver.list({ machine: { release: ["member"] } })).toMatchObject([
        { name: "member", disabled: true },
      ]);
      for (const call of [
        driver.delete("backup"),
        driver.create("old"),
        driver.restart("old"),
        driver.delete("member", { machine: { release: ["member"] } }),
      ].map((call) => call.catch((error: unknown) => error))) {
        expect(await call).toMatchObject({ driverCode: "conflict" });
      }
      await driver.delete("old", { machine: { adopt: ["old"] } });

      await admin("PATCH", "/instances/member", { config: { "security.protection.delete": "true" } });
      await expect(driver.delete("member")).rejects.toMatchObject(refusal("rejected", /security.protection.delete/));
      expect(await driver.list()).toMatchObject([{ state: "running" }]);
      expect((await lxd.volumes("mixed")).sort()).toEqual(["backup", "member"]);
    },
    LIMIT_MS,
  );

  it(
    "fails, and does not list nothing, once its certificate is revoked or has expired",
    async () => {
      const { driver, options, open } = await setUp("revoked");
      expect(await driver.list()).toEqual([]);
      const fingerprint = new X509Certificate(options.tls.cert).fingerprint256.replaceAll(":", "").toLowerCase();
      await lxd.admin("DELETE", `/certificates/${fingerprint}`);
      await expect(driver.list()).rejects.toThrow("check that the server trusts tls.cert");
      await expect(driver.delete("web-1")).rejects.toThrow("check that the server trusts tls.cert");

      // The server takes no certificate that has expired already, so a slow machine needs a longer one.
      let seconds = 1;
      const expiring = await eventually(async () => {
        const project = `expired-${(seconds *= 2)}`;
        return open({
          project,
          tls: await lxd.project(project, {}, { notAfter: new Date(Date.now() + seconds * 1000) }),
        });
      });
      await eventually(() => expect(expiring.list()).rejects.toThrow("tls.cert expired on"));
    },
    LIMIT_MS,
  );

  it(
    "says at the first listing what is wrong with the setup",
    async () => {
      const { open, options } = await setUp("wrong");
      const socket = { url: `unix://${lxd.socketPath}`, tls: undefined };
      const faults: [object, object, string][] = [
        [{ ...socket, project: "a/b?c" }, {}, "there is no project a/b?c"],
        [{ project: "default" }, {}, "allows it the project default"],
        [
          { tls: { ...options.tls, ca: undefined } },
          {},
          "give the server's certificate, or its authority's, as tls.ca",
        ],
        [{ tls: { ...options.tls, ca: options.tls.cert } }, {}, "not the pinned one"],
        [{}, { image: "images:debian/12/cloud" }, "leave out its prefix and set machine.imageServer"],
        [{}, { image: "0123456789ab" }, "there is no image 0123456789ab"],
        [{}, { type: "virtual-machine" }, "the image tiny is for a container"],
        [{}, { profiles: ["default", "gpu"] }, "there is no profile gpu"],
        [{}, { profiles: ["empty"] }, "no profile has a root disk"],
        [{}, { profiles: ["empty"], storagePool: "default" }, "no profile has a network card"],
        [{}, { network: "lost" }, "there is no network lost"],
        [{}, { storagePool: "lost" }, "there is no storage pool lost"],
        [{}, { target: "node-1" }, "not part of a cluster"],
      ];
      for (const [changes, machine, cause] of faults)
        await expect((await open(changes, machine)).list()).rejects.toThrow(cause);

      const lost = await open({ ...socket, project: "lost" });
      for (const call of [lost.list, lost.list, () => lost.delete("web-1")])
        await expect(call()).rejects.toThrow("there is no project lost");
    },
    LIMIT_MS,
  );

  it(
    "rejects a create that cannot work, without quoting its user data, and leaves nothing",
    async () => {
      const { driver } = await setUp("refused");
      const failure = await driver.create("a", { userData: "#cloud-config\nhunter2" }).catch((error) => error);
      expect(failure).toMatchObject(refusal("rejected", /user data.*not a valid/));
      expect(failure.message).not.toContain("hunter");
      const faults: [object, RegExp][] = [
        [{ image: "lost" }, /not found/i],
        [{ config: { "no.such": 1 } }, /no.such/],
        [{ config: { "security.privileged": true } }, /forbidden/],
      ];
      for (const [machine, cause] of faults)
        await expect(driver.create("a", { machine })).rejects.toMatchObject(refusal("rejected", cause));
      expect(await lxd.volumes("refused")).toEqual([]);
    },
    LIMIT_MS,
  );

  describe("under kubellows", () => {
    // While it holds, a create gets as far as an instance that was never started.
    const hold = { isOn: false, caught: false };
    const proxy = createServer((request, response) => {
      if (hold.isOn && !hold.caught && request.method === "PUT") return void (hold.caught = true);
      const { method, url: path, headers } = request;
      const onward = forward({ socketPath: lxd.socketPath, method, path, headers, agent: false }, (answer) => {
        answer.pipe(response.writeHead(answer.statusCode ?? 502));
      });
      request.pipe(onward.on("error", () => response.destroy()));
    });
    beforeAll(() => once(proxy.listen(0, "127.0.0.1"), "listening"));
    afterAll(() => proxy.close().closeAllConnections());

    const backendAt = (url: string) => ({
      driver: { use: "incus", options: { url } },
      machine: MACHINE,
      machines: async () =>
        ((await lxd.admin("GET", "/instances?recursion=1")) as { name: string; status: string }[]).map(
          ({ name, status }) => ({
            name,
            isRunning: status === "Running",
            providerId: `lxc:///${name}`,
          }),
        ),
    });

    testCrashInMidCreate(
      () => backendAt(`http://127.0.0.1:${(proxy.address() as AddressInfo).port}`),
      () => {
        hold.isOn = true;
        return { isUnderWay: () => hold.caught, release: () => (hold.isOn = false) };
      },
    );
    describeScalingScenarios(() => backendAt(`unix://${lxd.socketPath}`));
  });
});
