import { describe, expect, it } from "@jest/globals";
import { driverCodeOf } from "../../../../../src/drivers/driver-error.js";
import { eventually } from "../../../../support/eventually.js";
import { refusal } from "../../../../support/hypervisor.js";
import { member, openStandIn } from "./stand-in.js";

const linkTo = (marker: string) => [{ rel: "next", href: `http://internal.invalid/servers/detail?marker=${marker}` }];

describe("a listing", () => {
  it("of 1,000 machines takes two requests at Nova's default page size", async () => {
    const { openstack, routes, calls } = await openStandIn();
    await openstack.list();
    const servers = Array.from({ length: 1000 }, (_, index) => member(`m${index}`));
    routes["GET /servers/detail"] = (query) => [
      200,
      query.has("marker") ? { servers: [] } : { servers, servers_links: linkTo("id-m999") },
    ];
    calls.length = 0;
    expect(await openstack.list()).toHaveLength(1000);
    expect(calls).toHaveLength(2);
  });

  it("goes past a short page, and begins again when its marker has been deleted", async () => {
    const { openstack, routes } = await openStandIn();
    const firsts = ["deleted", "a"];
    routes["GET /servers/detail"] = (query) => {
      const marker = query.get("marker");
      if (marker === "deleted") return [400, { badRequest: { message: "marker [deleted] not found" } }];
      if (marker)
        return [200, marker === "a" ? { servers: [], servers_links: linkTo("b") } : { servers: [member("c")] }];
      const name = firsts.shift()!;
      return [200, { servers: [member(name)], servers_links: linkTo(name) }];
    };
    expect(await openstack.list()).toMatchObject([{ name: "a" }, { name: "c" }]);
  });

  it("goes on after a page that has lost its link because of a new server", async () => {
    const { openstack, routes } = await openStandIn();
    routes["GET /servers/detail"] = (query) => [
      200,
      { servers: [query.get("marker") === "id-new" ? member("old") : member("new", { status: "BUILD" })] },
    ];
    expect(await openstack.list()).toMatchObject([{ name: "new" }, { name: "old" }]);
  });

  it.each([
    ["pages that go round", [200, { servers: [], servers_links: linkTo("a") }], /do not lead on/],
    ["an answer with no servers", [200, {}], /malformed: servers/],
    ["a project that is gone", [404], /answered with 404/],
    ["a token that is never accepted", [401], /does not accept Keystone's token/],
    ["a cloud that is too old", [406], /lacks the API version compute 2.69/],
  ] as const)("fails on %s", async (_case, answer, message) => {
    const { openstack, routes } = await openStandIn();
    routes["GET /servers/detail"] = () => [answer[0], answer[1]];
    await expect(openstack.list()).rejects.toThrow(message);
  });

  it("keeps a member that Nova leaves out, until Nova denies its id", async () => {
    const { openstack, routes, calls } = await openStandIn();
    routes["GET /servers/detail"] = () => [200, { servers: [member("a"), member("stranger", { metadata: {} })] }];
    await openstack.list();
    routes["GET /servers/detail"] = () => [200, { servers: [] }];
    // Another group's listing must not make the driver forget it.
    await openstack.list({ group: "others" });
    routes["GET /servers/id-a"] = () => [200, { server: { id: "id-a", status: "UNKNOWN" } }];
    expect(await openstack.list()).toMatchObject([{ name: "a", state: "unknown" }]);
    routes["GET /servers/id-a"] = () => [500];
    await expect(openstack.list()).rejects.toThrow("500");
    routes["GET /servers/id-a"] = () => [404];
    expect(await openstack.list()).toEqual([]);
    calls.length = 0;
    await openstack.list();
    expect(calls).toEqual(["GET /servers/detail"]);
  });

  const failed = (message: string, code = 500) => ({ status: "ERROR", fault: { code, message } });
  it.each([
    [{ status: "BUILD" }, "starting", undefined],
    [{ "OS-EXT-STS:task_state": "deleting" }, "stopping", undefined],
    [{ status: "RESCUE" }, "unknown", "unreadable"],
    [failed("TooManyInstances", 413), "failed", "out-of-capacity"],
    [failed("Build aborted: No fixed IP addresses available for network: n"), "failed", "out-of-capacity"],
    [failed("Exceeded maximum number of retries."), "failed", "build-failed"],
    [{ ...failed("No valid host was found."), "OS-SRV-USG:launched_at": "2030-01-01" }, "unknown", "unreadable"],
  ])("gives %j as %s", async (fields, state, code) => {
    const { openstack, routes } = await openStandIn();
    routes["GET /servers/detail"] = () => [200, { servers: [member("a", fields)] }];
    const [machine] = await openstack.list();
    expect([machine.state, machine.error?.code]).toEqual([state, code]);
  });
});

describe("a create", () => {
  it("that is aborted keeps its retry waiting until Nova has answered", async () => {
    const { openstack, routes, calls } = await openStandIn();
    let answer = () => {};
    routes["POST /servers"] = () =>
      new Promise((resolve) => (answer = () => resolve([202, { server: { id: "id-a" } }])));
    routes["GET /servers/id-a"] = () => [200, { server: member("a") }];
    const controller = new AbortController();
    const first = openstack.create("a", { signal: controller.signal });
    const posts = () => calls.filter((call) => call === "POST /servers");
    await eventually(() => expect(posts()).toHaveLength(1));
    controller.abort(new Error("too late"));
    await expect(first).rejects.toThrow("too late");
    const retry = openstack.create("a");
    await openstack.list();
    answer();
    expect(await retry).toEqual({ id: "id-a" });
    expect(posts()).toHaveLength(1);
  });

  it.each([
    [403, "Policy doesn't allow os_compute_api:servers:create to be performed.", "rejected"],
    [403, "Quota exceeded for cores, ram: Requested 4, 8192", "out-of-capacity"],
    [429, "Too many requests", "unavailable"],
    [500, "Unexpected API Error. Quota exceeded", undefined],
    [503, "Service Unavailable", undefined],
  ])("that gets %s %s has the code %s", async (status, message, code) => {
    const { openstack, routes } = await openStandIn();
    routes["POST /servers"] = () => [status, { fault: { code: status, message } }];
    const error = await openstack.create("a").catch((error: unknown) => error);
    expect(error).toBeInstanceOf(Error);
    expect(driverCodeOf(error)).toBe(code);
  });

  it("that is quoted in its refusal does not give the user data away", async () => {
    const { openstack, routes } = await openStandIn();
    routes["POST /servers"] = (_query, body) => [400, { badRequest: { message: `Invalid input. Value: ${body}.` } }];
    const create = openstack.create("a", { userData: "token: abcdef.0123456789\n".repeat(1000) });
    await expect(create).rejects.toMatchObject(refusal("rejected", /Invalid input.*"user_data":"\[redacted\]"/));
  });

  it("with more user data than Nova takes is refused before it is sent", async () => {
    const { openstack, routes } = await openStandIn();
    routes["POST /servers"] = (_query, body) => [
      202,
      { server: { id: `${JSON.parse(body).server.user_data.length}` } },
    ];
    expect(await openstack.create("a", { userData: "x".repeat(49_149) })).toEqual({ id: "65532" });
    await expect(openstack.create("b", { userData: "x".repeat(49_150) })).rejects.toMatchObject(
      refusal("rejected", /49150 bytes/),
    );
  });
});

describe("the first listing", () => {
  it.each([
    [
      { cpu: "2", memory: "64Mi" },
      /flavor small does not match the group: it has 1 vCPU, but template.capacity.cpu is 2/,
    ],
    [{ cpu: "1", memory: "1Gi" }, /it has 64Mi of memory, but template.capacity.memory is 1Gi/],
    [{ cpu: "1", memory: "64Mi", "ephemeral-storage": "11Gi" }, /its disk has 10Gi/],
  ])("refuses a flavor that is smaller than %j, as each create does", async (capacity, message) => {
    const { openstack } = await openStandIn();
    await expect(openstack.list({ capacity })).rejects.toMatchObject(refusal("rejected", message));
    await expect(openstack.create("a", { capacity })).rejects.toMatchObject(refusal("rejected", message));
  });

  it("warns of a flavor that is much larger than the template", async () => {
    const { openstack } = await openStandIn();
    await openstack.list({ group: "snug", capacity: { cpu: "900m", memory: "60Mi" } });
    await openstack.list({ group: "roomy", capacity: { cpu: "1", memory: "32Mi" } });
    expect(JSON.stringify(openstack.lines)).toMatch(/^(?!.*snug).*roomy.*larger than template.capacity/);
  });

  it.each(["debian:12", "nightly 2030-01-01 04:00", "in:a,b"])("finds an image that is named %s", async (image) => {
    const { openstack, routes } = await openStandIn();
    routes["GET /v2/images"] = (query) => {
      const [, operator = "eq", name] = /^(?:([^:]*):)?(.*)$/.exec(query.get("name")!)!;
      if (operator !== "eq") return [400];
      return [200, { images: [{ id: "i", name, status: "active", min_disk: 0, min_ram: 0 }] }];
    };
    expect(await openstack.list({ machine: { image } })).toEqual([]);
  });

  it("refuses a name that two images have", async () => {
    const { openstack, routes } = await openStandIn();
    const image = { name: "debian", status: "active", min_disk: 0, min_ram: 0 };
    routes["GET /v2/images"] = (query) => [
      200,
      query.has("marker")
        ? { images: [{ ...image, id: "j" }] }
        : { images: [{ ...image, id: "i" }], next: "/v2/images?marker=i" },
    ];
    await expect(openstack.list()).rejects.toThrow("more than one is named debian, so give an id: i, j");
  });

  it.each([
    [
      (url: string) => ["one", "two"].map((region_id) => ({ url, region_id })),
      /regions one, two: set the option region/,
    ],
    [() => [{ url: "http://nova.invalid/v2.1" }], /is not https, so no token is sent/],
    [() => [], /catalog has no public compute endpoint/],
  ])("says what is wrong with a catalog (%#)", async (endpointsOf, message) => {
    await expect((await openStandIn(endpointsOf)).openstack.list()).rejects.toMatchObject(refusal("rejected", message));
  });
});
