import { afterAll, beforeAll, describe, expect, it, jest } from "@jest/globals";
import driver from "../../../src/drivers/built-in/openstack/index.js";
import { testDriver } from "../../../src/testing/index.js";
import { describeScalingScenarios, testCrashInMidCreate } from "../../support/backend-scenarios.js";
import { inTime } from "../../support/cluster-objects.js";
import { openHypervisor, refusal, type Scope } from "../../support/hypervisor.js";
import { startNovaProxy } from "../../support/nova-proxy.js";
import { OPENSTACK_MACHINE, startOpenstack, type OpenstackCloud } from "../../support/openstack-cloud.js";
import { havePrograms } from "../../support/programs.js";

jest.setTimeout(900_000);

const addressOf = (ip: string) => ({ ip, prefixLength: 24, nameservers: [] });
const PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f";

(havePrograms("openstack-python", "mariadbd") ? describe : describe.skip)(
  "the openstack driver on real services",
  () => {
    let cloud: OpenstackCloud;
    let proxy: Awaited<ReturnType<typeof startNovaProxy>>;
    beforeAll(async () => {
      cloud = await startOpenstack();
      proxy = await startNovaProxy(cloud.urls);
    });
    afterAll(async () => {
      proxy?.stop();
      await cloud?.stop();
    });

    const open = (options: object = {}) => openHypervisor(driver, { ...cloud.options, ...options }, OPENSTACK_MACHINE);
    type Opened = Awaited<ReturnType<typeof open>>;
    const listed = (openstack: Opened, machines: object[], scope?: Scope) =>
      inTime(async () => expect(await openstack.list(scope)).toMatchObject(machines as Record<string, unknown>[]));
    const nothingIsLeft = () =>
      inTime(async () =>
        expect([await cloud.servers(), await cloud.leftovers()]).toEqual([[], { ports: [], volumes: [] }]),
      );

    it("passes the conformance kit as a plain member, in pages of two, and leaves no port", async () => {
      const resources = { cpu: "1", memory: "256Mi" };
      await testDriver({
        driver,
        options: cloud.options,
        machine: OPENSTACK_MACHINE,
        template: { capacity: resources, allocatable: resources, labels: {}, taints: [] },
        userData: "#cloud-config\n",
        addresses: [addressOf("192.0.2.250")],
        // Within one process the driver needs no lag, and with none the kit allows no duplicate.
        listLagMs: 0,
        strict: true,
      });
      await nothingIsLeft();
    });

    it("boots from a volume with all that machine names, and takes the volume and the port along", async () => {
      const { member, admin, ids } = cloud;
      await member("POST", "nova", "/os-keypairs", { keypair: { name: "ops key", public_key: PUBLIC_KEY } });
      await member("POST", "neutron", "/v2.0/security-groups", { security_group: { name: "k8s & co" } });
      const groups = [];
      for (const name of ["one", "two", "spread"]) {
        groups.push(
          await member("POST", "nova", "/os-server-groups", { server_group: { name, policy: "soft-anti-affinity" } }),
        );
      }
      const machine = {
        image: ids.image,
        flavor: "small-id",
        networks: [ids.network],
        availabilityZone: "nova",
        securityGroups: ["k8s & co"],
        keyPair: "ops key",
        serverGroup: "spread",
        bootVolume: { size: "1500Mi", type: "__DEFAULT__" },
        configDrive: true,
      };
      const userData = "#cloud-config\n# ü\n";
      const openstack = await open({ regionalProviderId: true });
      const { id } = await openstack.create("full", { machine, userData, address: addressOf("192.0.2.77") });
      const identity = { id, providerId: `openstack://lab/${id}`, systemUuid: id, addresses: ["192.0.2.77"] };
      await listed(openstack, [{ name: "full", state: "running", ...identity }], { machine });

      expect((await admin("GET", "nova", `/servers/${id}`)).server).toMatchObject({
        "OS-EXT-SRV-ATTR:user_data": Buffer.from(userData).toString("base64"),
        addresses: { nodes: [{ addr: "192.0.2.77" }] },
        security_groups: [{ name: "k8s & co" }],
        key_name: "ops key",
        config_drive: "True",
      });
      expect(
        (await member("GET", "nova", `/os-server-groups/${groups[2].server_group.id}`)).server_group.members,
      ).toEqual([id]);
      expect((await member("GET", "cinder", "/volumes/detail")).volumes).toMatchObject([{ size: 2, status: "in-use" }]);
      await openstack.delete("full");
      await nothingIsLeft();
    });

    it("leaves no volume when a server is deleted while its volume is being made", async () => {
      const openstack = await open();
      await openstack.create("hasty", { machine: { bootVolume: { size: "1Gi" } } });
      await inTime(async () => expect((await cloud.leftovers()).volumes).toHaveLength(1));
      await openstack.delete("hasty");
      await nothingIsLeft();
    });

    describe("is out of capacity", () => {
      it("at the quota of servers or of ports", async () => {
        const openstack = await open();
        await cloud.setQuota({ instances: 0 });
        const atServers = await openstack.create("over").catch((error: unknown) => error);
        await cloud.setQuota({ instances: 10 });
        expect(atServers).toMatchObject(refusal("out-of-capacity", /Quota exceeded for instances/));

        const setPorts = (port: number) =>
          cloud.admin("PUT", "neutron", `/v2.0/quotas/${cloud.ids.project}`, { quota: { port } });
        await setPorts(0);
        const atPorts = await openstack.create("over").catch((error: unknown) => error);
        await setPorts(50);
        expect(atPorts).toMatchObject(refusal("out-of-capacity", /ports/));
      });

      it.each([
        ["no host has room", { flavor: "huge" }],
        ["the volume is over the quota", { bootVolume: { size: "2000Gi" } }],
      ])("when %s, which shows only after the create", async (_cause, machine) => {
        const openstack = await open();
        await openstack.create("late", { machine });
        await listed(openstack, [{ state: "failed" }]);
        expect(await openstack.list()).toMatchObject([{ error: { code: "out-of-capacity" } }]);
        await openstack.delete("late");
        await nothingIsLeft();
      });
    });

    it("keeps one server through an expired token, a cell that is down and a rename", async () => {
      const openstack = await open({ authUrl: proxy.authUrl });
      const { id } = await openstack.create("lasting");
      await listed(openstack, [{ state: "running" }]);
      const logins = proxy.logins();
      proxy.expireTokens();
      expect(await Promise.all([openstack.list(), openstack.list()])).toMatchObject([[{ id }], [{ id }]]);
      expect(proxy.logins()).toBe(logins + 1);

      await cloud.withCellDown(async () => {
        expect(await openstack.list()).toMatchObject([{ name: "lasting", id, state: "unknown" }]);
        expect(await openstack.create("lasting")).toEqual({ id });
        const down = refusal("unavailable", /cell that is down/);
        await expect(openstack.delete("lasting")).rejects.toMatchObject(down);
        await expect((await open()).list()).rejects.toMatchObject(down);
        await expect((await open()).delete("lasting")).rejects.toMatchObject(down);
      });

      await cloud.member("PUT", "nova", `/servers/${id}`, { server: { name: "renamed" } });
      expect(await openstack.list()).toMatchObject([{ name: "lasting", state: "running" }]);
      await (await open()).delete("lasting");
      await nothingIsLeft();
    });

    it("lists and deletes both servers when two processes have raced for a name", async () => {
      const [first, second] = [await open({ authUrl: proxy.authUrl }), await open({ authUrl: proxy.authUrl })];
      const held = proxy.holdCreates();
      const created = Promise.all([first.create("twin"), second.create("twin")]);
      await inTime(() => expect(held.count()).toBe(2));
      held.release();
      const [{ id }] = await created;
      expect(await first.list()).toMatchObject([{ name: "twin" }, { name: "twin" }]);
      await first.delete("twin", { id });
      await nothingIsLeft();
    });

    it("adopts, starts, releases and deletes a server that was there before", async () => {
      const old = {
        name: "old (1)",
        imageRef: cloud.ids.image,
        flavorRef: "small-id",
        networks: [{ uuid: cloud.ids.network }],
      };
      const { id } = (await cloud.member("POST", "nova", "/servers", { server: old })).server;
      const openstack = await open();
      const [adopted, released] = [{ machine: { adopt: [old.name] } }, { machine: { release: [old.name] } }];
      expect(await openstack.list()).toEqual([]);
      await expect(openstack.delete(old.name, { id })).rejects.toMatchObject({ driverCode: "conflict" });
      await expect(openstack.delete(old.name, released)).rejects.toMatchObject({ driverCode: "conflict" });
      expect(await openstack.list(released)).toMatchObject([{ id, disabled: true }]);
      await listed(openstack, [{ name: old.name, state: "running", providerId: `openstack:///${id}` }], adopted);

      await cloud.member("POST", "nova", `/servers/${id}/action`, { "os-stop": null });
      await listed(openstack, [{ state: "stopped" }], adopted);
      await openstack.restart(old.name, adopted);
      await listed(openstack, [{ state: "running" }], adopted);
      await openstack.delete(old.name, adopted);
      await nothingIsLeft();
    });

    it("logs in with a user's clouds.yaml and a password", async () => {
      const auth = {
        auth_url: cloud.urls.keystone,
        username: cloud.login.name,
        project_name: cloud.login.name,
        user_domain_name: "Default",
      };
      const options = {
        cloudsYaml: JSON.stringify({ clouds: { openstack: { auth } } }),
        password: cloud.login.password,
      };
      expect(await (await openHypervisor(driver, options, OPENSTACK_MACHINE)).list()).toEqual([]);
    });

    it.each([
      [
        "a wrong secret",
        () => ({ applicationCredential: { ...cloud.options.applicationCredential, secret: "wrong" } }),
        /refused the login/,
      ],
      ["a deleted credential", () => ({ applicationCredential: { id: "gone", secret: "wrong" } }), /refused the login/],
      ["a wrong region", () => ({ region: "mars" }), /no public compute endpoint in the region mars, only in lab/],
    ])("names %s in the first listing", async (_case, options, message) => {
      await expect((await open(options())).list()).rejects.toMatchObject(refusal("rejected", message));
    });

    it.each([
      [{ image: "debian&name=x" }, /machine.image: the project has none/],
      [{ image: "debian:12" }, /machine.image: the project has none/],
      [{ flavor: 7 }, /machine.flavor: the project has none with the name or id 7/],
      [{ networks: ["nodes", "NODES"] }, /machine.networks: .* NODES/],
      [{ securityGroups: ["none"] }, /machine.securityGroups/],
      [{ keyPair: "none" }, /machine.keyPair/],
      [{ availabilityZone: "none" }, /there is no zone none, only nova/],
    ])("names what is wrong with %j in the first listing, and refuses a create", async (machine, message) => {
      const openstack = await open();
      await expect(openstack.list({ machine })).rejects.toMatchObject(refusal("rejected", message));
      await expect(openstack.create("never", { machine })).rejects.toMatchObject({ driverCode: "rejected" });
      expect(await openstack.list({ machine })).toEqual([]);
    });

    const backend = (limits = {}) => ({
      driver: { use: "openstack", options: { ...cloud.options, authUrl: proxy.authUrl }, ...limits },
      machine: OPENSTACK_MACHINE,
      machines: async () =>
        (await cloud.servers()).map(({ name, status, id }) => ({
          name,
          isRunning: status === "ACTIVE",
          providerId: `openstack:///${id}`,
        })),
    });
    testCrashInMidCreate(backend, () => proxy.holdCreates());
    // A kubellows that has just started waits out listLag before it fills minSize.
    describeScalingScenarios(() => backend({ listLag: "2s" }));
  },
);
