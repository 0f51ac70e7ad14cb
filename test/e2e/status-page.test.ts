import { afterAll, afterEach, beforeAll, describe, expect, test } from "@jest/globals";
import { type Browser, type BrowserContextOptions } from "playwright-core";
import { startHttpServer } from "../../src/status/http/http-server.js";
import type { StatusModel } from "../../src/status/model.js";
import { systemClock } from "../../src/support/clock.js";
import { launchBrowser } from "../support/browser.js";
import { eventually } from "../support/eventually.js";
import { FakeClock } from "../support/fake-clock.js";
import { havePrograms } from "../support/programs.js";
import { blocker, comingMember, failedMember, member, problem, statusWorld } from "../support/status-world.js";

(havePrograms("chromium") ? describe : describe.skip)("the status page in Chromium", () => {
  let browser: Browser;
  const cleanUps: (() => Promise<void>)[] = [];

  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterEach(async () => {
    for (const cleanUp of cleanUps.splice(0)) await cleanUp();
  });
  afterAll(() => browser.close());

  async function serve(model: () => StatusModel | undefined, port = 0) {
    const server = await startHttpServer({
      config: () => ({ address: { host: "127.0.0.1", port }, status: true }),
      model,
      ready: () => true,
      metrics: { render: async () => "" },
      log: statusWorld(systemClock).log,
    });
    cleanUps.push(server.stop);
    return server;
  }

  async function visit(model: StatusModel, options: BrowserContextOptions = {}) {
    const server = await serve(() => model);
    const page = await browser.newPage(options);
    cleanUps.unshift(() => page.close());
    const [errors, hosts] = [[] as string[], new Set<string>()];
    page.on("pageerror", ({ message }) => errors.push(message));
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    page.on("request", (request) => hosts.add(new URL(request.url()).hostname));
    await page.goto(`http://127.0.0.1:${server.port}/`);
    await page.getByRole("status").getByText("Live").waitFor();
    const card = (id: string) => page.locator(`#groups > [aria-label="${id}"]`);
    const shows = (selector: string, text: string | RegExp) =>
      eventually(async () => expect(await page.locator(selector).textContent()).toMatch(text));
    return { server, page, errors, hosts, card, shows };
  }

  test("it shows sizes, members, problems and blockers, and follows them live", async () => {
    const { groups, workloads, model } = statusWorld(systemClock);
    groups.set("workers", [member("a"), member("b"), comingMember("c"), failedMember("d")]);
    groups.set("gpu", []);
    workloads.set("workers", { pods: { total: 44, ready: 41 }, problems: [problem()], blockers: [blocker()] }, "a");
    const { page, card, shows, errors, hosts } = await visit(model);
    const tiles = () =>
      card("workers")
        .locator(".tile")
        .evaluateAll((all) => all.map((tile) => tile.title));

    await shows("#groups", /2\/4 ready.*min 0 · max 10.*41\/44.*OOMKilled.*shop\/api.*limit 256Mi.*NotEnoughPdb/);
    expect(await tiles()).toEqual(["a: degraded", "b: ready", "c: coming", "d: failed"]);

    groups.set("workers", [member("a"), member("c")]);
    groups.remove("gpu");
    workloads.set("workers", {}, "a");
    workloads.setUnscheduled([problem({ class: "Unschedulable" })]);
    await shows("#unscheduled", "Unschedulable");
    expect(await tiles()).toEqual(["a: ready", "c: ready"]);
    expect(await page.locator("#groups").textContent()).not.toMatch(/OOMKilled|gpu/);
    expect({ errors, hosts: [...hosts] }).toEqual({ errors: [], hosts: ["127.0.0.1"] });
  });

  test("the chart has a past on first load", async () => {
    const { groups, clock, model } = statusWorld(new FakeClock());
    for (const targetSize of [0, 5, 10, 5]) {
      groups.set("workers", [], { targetSize });
      await clock.advance(60_000);
    }
    const { page } = await visit(model);
    expect(await page.locator("path.target").getAttribute("d")).toBe("M0.0 100.0H100.0V50.0H200.0V0.0H300.0V50.0H400");
  });

  test("a tile opens its member's details, by keyboard too, and they stay current", async () => {
    const { groups, workloads, model } = statusWorld(systemClock);
    groups.set("workers", [member("a"), member("b")]);
    const { page, shows } = await visit(model);
    await page.getByTitle("a: ready").focus();
    await page.keyboard.press("ArrowRight");
    await page.keyboard.press("Enter");
    await shows("dialog[open]", "lab://b");
    workloads.set("workers", { problems: [problem()] }, "b");
    await shows("dialog[open]", "OOMKilled");
    groups.set("workers", [member("a")]);
    await shows("dialog[open]", "This member is gone");
  });

  test("markup from pods and backends stays text", async () => {
    const markup = `"><img src=x onerror="document.title='hit'"><script>document.title='hit'</script>`;
    const { groups, workloads, model } = statusWorld(systemClock);
    groups.set("workers", [member(markup, { trouble: markup })], { driver: { state: "failing", message: markup } });
    const finding = { message: markup, examplePods: [markup], workload: { kind: markup, namespace: "", name: markup } };
    workloads.set(
      "workers",
      { problems: [problem({ ...finding, class: markup })], blockers: [blocker(finding)] },
      markup,
    );
    const { page, card, shows, errors } = await visit(model);
    await card("workers").locator(".tile").click();
    await shows("#member-details", markup);
    await shows("#groups", markup);
    expect(await page.locator("body img, body script").count()).toBe(0);
    expect([await page.title(), errors]).toEqual(["kubellows", []]);
  });

  test("it says when it is disconnected, outlasts a standby, and then shows only the new state", async () => {
    const [before, after] = [statusWorld(systemClock), statusWorld(systemClock)];
    before.groups.set("old", []);
    after.groups.set("new", []);
    const { server, page, card, shows } = await visit(before.model);
    await server.stop();
    await page.getByRole("alert").waitFor();
    let asked = 0;
    await serve(() => (asked++ > 0 ? after.model : undefined), server.port);
    await shows("#link", "Live");
    expect([await card("old").count(), await card("new").count()]).toEqual([0, 1]);
    expect(await page.getByRole("alert").count()).toBe(0);
  });

  test("it follows the system's colour scheme, and fits a phone", async () => {
    const { groups, workloads, model } = statusWorld(systemClock);
    groups.set("workers", [member("a")]);
    workloads.set("workers", { problems: [problem({ message: "x".repeat(500) })] });
    const { page } = await visit(model, { colorScheme: "light", viewport: { width: 360, height: 700 } });
    const red = async () => Number(/\d+/.exec(await page.evaluate("getComputedStyle(document.body).backgroundColor")));
    expect(await red()).toBeGreaterThan(200);
    await page.emulateMedia({ colorScheme: "dark" });
    expect(await red()).toBeLessThan(50);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
  });

  test("with 100 groups and 5,000 members, one in trouble can be found, and the others are not redrawn", async () => {
    const { groups, workloads, model } = statusWorld(systemClock);
    for (let group = 0; group < 100; group++) {
      groups.set(
        `g${group}`,
        Array.from({ length: 50 }, (_, index) => member(`g${group}-m${index}`)),
      );
    }
    const { page, card, shows } = await visit(model);
    const visible = () => page.locator("#groups > :not([hidden]) h2").allTextContents();
    await shows("#totals", "5,000/5,000");
    expect(await page.locator("#groups .tile").count()).toBe(5000);
    const heading = await card("g0").locator("h2").elementHandle();

    const problems = Array.from({ length: 300 }, (_, index) => problem({ container: `c${index}` }));
    workloads.set("g87", { problems }, "g87-m7");
    await page.getByLabel("Needs attention").check();
    await eventually(async () => expect(await visible()).toEqual(["g87"]));
    await page.getByText("Show 296 more").click();
    expect(await card("g87").locator(".findings li").count()).toBe(300);
    expect(await heading?.evaluate((node) => node.isConnected)).toBe(true);

    await page.getByLabel("Needs attention").uncheck();
    await page.getByLabel("Filter groups").fill("g42-m49");
    expect(await visible()).toEqual(["g42"]);
  });
});
