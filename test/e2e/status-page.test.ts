import { describe, expect, jest, test } from "@jest/globals";
import { systemClock } from "../../src/support/clock.js";
import { FakeClock } from "../support/fake-clock.js";
import { historyWorld, MemoryHistoryStore } from "../support/history-world.js";
import { usePageBrowser } from "../support/page-browser.js";
import { havePrograms } from "../support/programs.js";
import { blocker, comingMember, failedMember, member, problem } from "../support/status-world.js";

// A browser is slow on a busy machine.
jest.setTimeout(240_000);

const members = (prefix: string, count: number) => Array.from({ length: count }, (_, at) => member(`${prefix}${at}`));

/** Something of everything that the page can show. */
function busyWorld() {
  const world = historyWorld(systemClock);
  const { groups, workloads, model } = world;
  const retiring = { reason: "Outdated", step: "Draining", message: "budget db allows no disruption" } as const;
  groups.set(
    "workers",
    [
      member("a", { nodeName: "ip-10-0-0-7", instanceId: "lab://i-4711" }),
      member("b", { outdated: true, retiring }),
      member("c", { held: true, cordoned: true }),
      failedMember("d", "quota-exceeded"),
    ],
    { rollout: { reason: "Blocked", message: "b cannot be drained" } },
  );
  const idleHosts = [
    { name: "rack1", state: "stopped" },
    { name: "rack2", state: "stopped", obstacle: "disabled" },
  ] as const;
  groups.set("metal", [member("rack0")], { kind: "pool", idleHosts });
  const load = { pods: { total: 44, ready: 41 }, requested: { cpu: 11.5, memory: 2 ** 35, gpu: 0 } };
  const problems = [
    problem(),
    problem({ class: "Restarted", severity: "warning" }),
    problem({ severity: "info", class: "Starting" }),
  ];
  workloads.set("workers", { ...load, problems, blockers: [blocker()] }, "ip-10-0-0-7");
  const verdicts = [
    { id: "workers", reason: "Fits", message: "a new node would take it" },
    { id: "metal", reason: "TooLarge", message: "needs 6 CPUs, a node has 4 free" },
  ];
  const waiting = problem({ class: "Unschedulable", workload: { kind: "Job", namespace: "ml", name: "train" } });
  jest.spyOn(model, "unscheduled").mockReturnValue([{ ...waiting, examplePods: ["train-x"], groups: verdicts }]);
  model.setAbandoned({
    groups: [{ id: "old", machineCount: 1, machines: ["old-1"], listed: true, message: "1 machine runs on" }],
  });
  groups.announce("workers", "Scaled", { reason: "Autoscaler", message: "from 3 to 4", size: { from: 3, to: 4 } });
  return world;
}

(havePrograms("chromium") ? describe : describe.skip)("the status page in Chromium", () => {
  const { serve, visit } = usePageBrowser();

  test("it shows sizes, members, problems and blockers, and follows them live", async () => {
    const world = historyWorld(systemClock);
    const { groups, workloads } = world;
    groups.set("workers", [member("a"), member("b"), comingMember("c"), failedMember("d")]);
    groups.set("gpu", []);
    workloads.set("workers", { pods: { total: 44, ready: 41 }, problems: [problem()], blockers: [blocker()] }, "a");
    const { page, shows, titles, errors, hosts } = await visit(world);

    await shows("#groups", /2\/4 ready.*min 0 · max 10.*41\/44.*OOMKilled.*shop\/api.*limit 256Mi.*NotEnoughPdb/);
    expect(await titles("#groups .tile")).toEqual(["d: failed", "a: degraded", "c: coming", "b: ready"]);

    groups.set("workers", [member("a"), member("c")]);
    groups.remove("gpu");
    workloads.set("workers", {}, "a");
    workloads.setUnscheduled([problem({ class: "Unschedulable" })]);
    await shows("#unscheduled", "Unschedulable");
    expect(await titles("#groups .tile")).toEqual(["a: ready", "c: ready"]);
    expect(await page.locator("#groups").textContent()).not.toMatch(/OOMKilled|gpu/);
    expect({ errors, hosts: [...hosts] }).toEqual({ errors: [], hosts: ["127.0.0.1"] });
  });

  test("of the waiting pods, those that a failing group keeps waiting come first", async () => {
    const world = busyWorld();
    const waiting = (name: string, reason: string) => ({
      ...problem({ class: "Unschedulable", workload: { kind: "Job", namespace: "ml", name } }),
      groups: [{ id: "workers", reason, message: "" }],
    });
    const all = [...["a", "b", "c"].map((name) => waiting(name, "Taint")), waiting("stuck", "Failing")];
    jest.spyOn(world.model, "unscheduled").mockReturnValue(all);
    await (await visit(world)).shows("#unscheduled", /Job ml\/stuck.*Job ml\/a/);
  });

  test("it shows replacements, holds, idle hosts, verdicts, removed groups and what happened", async () => {
    const world = busyWorld();
    world.groups.set("leaving", []);
    const { shows, errors } = await visit(world);
    await shows('[aria-label="workers"]', /Members up to date3\/4.*b cannot be drained/);
    await shows('[aria-label="workers"]', /Outdated, Draining: budget db allows no disruption.*held; cordoned/);
    await shows('[aria-label="metal"]', /Hosts that are offrack2stopped: disabledrack1stopped/);
    await shows('[aria-label="leaving"] h2', "removed from the configuration");
    await shows("#unscheduled", /Job ml\/train.*workersFits.*metalTooLargeneeds 6 CPUs, a node has 4 free/);
    await shows("#abandoned", /old is no longer configured.*old-1/);
    await shows("#timeline", "Autoscaler: from 3 to 4; waiting: Job ml/train x3");
    world.groups.announce("workers", "MemberJoined", { at: Date.now(), member: "a", message: "it has joined" });
    await shows("#timeline", "it has joined");
    expect(errors).toEqual([]);
  });

  test("what is not known is never well, and one banner names the cause", async () => {
    const world = historyWorld(systemClock);
    const { groups, workloads, nodes } = world;
    groups.set("calm", [member("a")]);
    groups.set("troubled", [member("b")]);
    workloads.set("troubled", { problems: [problem()] }, "b");
    const { page, shows, showsGroups } = await visit(world, { hash: "#attention=1" });
    await showsGroups("troubled");
    await shows("#totals", "Groups well1/2");

    const down = { state: "stale", message: "the API server refuses connections" } as const;
    nodes.setHealth(down);
    workloads.setHealth(down);
    await shows("#totals", /Groups well0\/2, 1 not known.*Problems1 last known/);
    await showsGroups("troubled", "calm");
    expect(await page.getByRole("alert").textContent()).toContain(down.message);
    expect((await page.locator("body").innerText()).split(down.message)).toHaveLength(2);
  });

  test("failed members count as problems, with or without a watch of pods", async () => {
    const world = historyWorld(systemClock);
    const failed = ["a", "b", "c", "d", "e"].map((name) => failedMember(name));
    world.groups.set("workers", failed, { lastFailure: failed[0].failure });
    world.workloads.setHealth({ state: "off", message: "no cluster is configured" });
    await (await visit(world)).shows("#totals", /Problems5Scale/);
  });

  test("a search finds and marks members by Node, instance, pod, blocker and failure, and finds all else", async () => {
    const { page, shows, showsGroups, titles } = await visit(busyWorld());
    await shows("#timeline", "3 to 4");
    const box = page.getByLabel("Filter groups");
    const found = { "IP-10-0-0-7": "a", "i-4711": "a", "shop/api-1": "a", NotEnoughPdb: "a", "quota-exceeded": "d" };
    for (const [text, name] of Object.entries(found)) {
      await box.fill(` ${text}`);
      await showsGroups("workers");
      expect(await titles("#groups > :not([hidden]) .tile.match")).toEqual([expect.stringMatching(`^${name}: `)]);
    }
    await box.fill("i-4711");
    await shows("#groups li.match", "lab://i-4711");
    await box.fill("rack2");
    await showsGroups("metal");
    for (const [text, section] of Object.entries({
      "train-x": "unscheduled",
      "old-1": "abandoned",
      "3 to 4": "timeline",
    })) {
      await box.fill(text);
      expect(await page.locator("main > .card:visible").evaluateAll((all) => all.map(({ id }) => id))).toEqual([
        section,
      ]);
    }
    expect(await page.locator("#nothing").isVisible()).toBe(false);
    await box.fill("no such thing");
    expect(await page.locator("#nothing").isVisible()).toBe(true);
  });

  test("a group, a member and a search have addresses, a pod leads to its member, and Back works", async () => {
    const { page, card, soon, shows, showsGroups } = await visit(busyWorld());
    await card("workers").getByRole("link", { name: "workers" }).click();
    await showsGroups("workers");
    await card("workers").getByText("db-0 on a").getByRole("link").click();
    await shows("dialog[open]", "lab://i-4711");
    expect(new URL(page.url()).hash).toBe("#group=workers&member=workers/a");
    await page.reload();
    await shows("dialog[open]", "lab://i-4711");
    await page.goBack();
    await soon(async () => expect(await page.locator("dialog[open]").count()).toBe(0));
    await page.goBack();
    await showsGroups("workers", "metal");

    await page.getByLabel("Filter groups").pressSequentially("rack");
    await showsGroups("metal");
    expect(new URL(page.url()).hash).toBe("#q=rack");
    await page.goBack();
    await showsGroups("workers", "metal");
    expect(await page.getByLabel("Filter groups").inputValue()).toBe("");
  });

  test("the chart has a scale, and a past from before a restart", async () => {
    const [clock, store] = [new FakeClock(), new MemoryHistoryStore()];
    const before = historyWorld(clock, store);
    for (const targetSize of [0, 5, 10, 5]) {
      before.groups.set("workers", [], { targetSize });
      await clock.advance(60_000);
    }
    await before.stop();
    const after = historyWorld(clock, store);
    after.groups.set("workers", [], { targetSize: 5 });
    await clock.advance(0);
    const { page } = await visit(after);
    expect(await page.locator("path.target").getAttribute("d")).toBe("M0.0 100.0H100.0V50.0H200.0V0.0H300.0V50.0H400");
    expect(await page.locator(".scale span").allTextContents()).toEqual(["10", "0"]);
  });

  test("arrows move by tile and by row, and a member's details stay current", async () => {
    const world = historyWorld(systemClock);
    const { groups, workloads } = world;
    groups.set("workers", members("m", 30));
    const { page, shows, soon } = await visit(world, { viewport: { width: 400, height: 700 } });
    const place = async () => (await page.locator(":focus").boundingBox())!;
    await page.getByTitle("m0: ready").focus();
    await page.keyboard.press("ArrowRight");
    const above = await place();
    await page.keyboard.press("ArrowDown");
    expect(await place()).toMatchObject({ x: above.x, y: above.y + above.height + 4 });
    await page.keyboard.press("ArrowUp");
    await page.keyboard.press("Enter");
    await shows("dialog[open]", "lab://m1");
    workloads.set("workers", { problems: [problem()] }, "m1");
    await shows("dialog[open]", "OOMKilled");
    await page.keyboard.press("Escape");
    await soon(async () => expect(new URL(page.url()).hash).toBe(""));
    await page.keyboard.press("Enter");
    groups.announce("workers", "MemberRemoved", { member: "m1", message: "it was scaled down" });
    groups.set("workers", [member("m0")]);
    await shows("dialog[open]", /This member is gone.*it was scaled down/);
  });

  test("markup from pods and backends stays text", async () => {
    const markup = `"><img src=x onerror="document.title='hit'"><script>document.title='hit'</script>`;
    const world = historyWorld(systemClock);
    const { groups, workloads } = world;
    groups.set("workers", [member(markup, { trouble: markup })], { driver: { state: "failing", message: markup } });
    const finding = { message: markup, examplePods: [markup], workload: { kind: markup, namespace: "", name: markup } };
    const load = { problems: [problem({ ...finding, class: markup })], blockers: [blocker(finding)] };
    workloads.set("workers", load, markup);
    groups.announce("workers", "MemberFailed", { member: markup, reason: markup, message: markup });
    const { page, card, shows, errors } = await visit(world);
    await card("workers").locator(".tile").click();
    for (const selector of ["#member-details", "#groups", "#timeline"]) await shows(selector, markup);
    expect(await page.locator("body img, body script").count()).toBe(0);
    expect([await page.title(), errors]).toEqual([`workers/${markup} · kubellows`, []]);
  });

  test("it says when it is disconnected, outlasts a standby, and keeps the focus over the new state", async () => {
    const [before, after] = [historyWorld(systemClock), historyWorld(systemClock)];
    for (const { groups } of [before, after]) groups.set("workers", members("m", 3));
    before.groups.set("old", []);
    after.groups.set("new", [failedMember("x")]);
    const { server, page, shows, showsGroups } = await visit(before);
    await page.getByTitle("m2: ready").focus();
    await server.stop();
    await shows("body > .banner", "no connection");
    let leader: typeof after | undefined = undefined;
    await serve(() => leader, server.port);
    await shows("body > .banner", "on standby");
    leader = after;
    await showsGroups("new", "workers");
    expect(await page.locator(":focus").getAttribute("title")).toBe("m2: ready");
    expect(await page.getByRole("alert").count()).toBe(0);
  });

  test("a frozen server is not Live for long, and an open dialog says that it is stale", async () => {
    const { page, shows } = await visit(busyWorld(), { hash: "#member=workers/a" });
    await shows("dialog[open]", "lab://i-4711");
    await page.route("**/api/**", () => {});
    await shows("#link", "Disconnected");
    expect(await page.locator("dialog").getByRole("alert").textContent()).toMatch(/does not answer.*out of date/);
  });

  test("eight tabs of one browser all load, and open dialogs", async () => {
    const { context, url } = await visit(busyWorld());
    for (let tab = 1; tab < 8; tab++) {
      const page = await context.newPage();
      await page.goto(`${url}#member=workers/a`);
      await page.getByText("Live").waitFor({ state: "attached" });
      await page.locator("dialog").getByText("lab://i-4711").waitFor();
    }
    expect(context.pages()).toHaveLength(8);
  });

  test.each(["light", "dark"] as const)("in the %s scheme all text has a contrast of 4.5", async (colorScheme) => {
    const { page, shows } = await visit(busyWorld(), { colorScheme });
    await shows("#timeline", "Autoscaler");
    const contrasts = await page.locator("body *").evaluateAll((all) => {
      const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true })!;
      const luminanceAfter = (colours: string[]) => {
        for (const colour of colours) Object.assign(canvas, { fillStyle: colour }).fillRect(0, 0, 1, 1);
        const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) =>
          byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4,
        );
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
      };
      const layers = (node: Element | null): string[] =>
        node ? [...layers(node.parentElement), getComputedStyle(node).backgroundColor] : [];
      return all
        .filter((node) => node.checkVisibility() && [...node.childNodes].some((child) => child.nodeValue?.trim()))
        .map((node) => {
          const [back, front] = [luminanceAfter(layers(node)), luminanceAfter([getComputedStyle(node).color])];
          return { text: node.textContent, isDark: back < front, ratio: Math.max(back / front, front / back) };
        });
    });
    expect(contrasts.map(({ text }) => text)).toEqual(expect.arrayContaining(["Restarted", "Fits", "NotEnoughPdb"]));
    expect(contrasts.filter(({ ratio, isDark }) => ratio < 4.5 || isDark !== (colorScheme === "dark"))).toEqual([]);
  });

  test("at 320 pixels nothing is cut off, and no figure breaks", async () => {
    const world = busyWorld();
    const requested = { cpu: 12_345.6, memory: 2 ** 45, gpu: 0 };
    world.workloads.set("metal", { requested, problems: [problem({ message: "x".repeat(500) })] });
    const { page } = await visit(world, { viewport: { width: 320, height: 4000 } });
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(320);
    const spoilt = (all: Element[]) =>
      all.filter((node) => node.scrollWidth > node.clientWidth).map((node) => node.textContent);
    expect(await page.locator(".card, .meters dd, .size, #totals dd").evaluateAll(spoilt)).toEqual([]);
    const heights = await page.locator(".meters dd").evaluateAll((all) => all.map((node) => node.clientHeight));
    expect(new Set(heights).size).toBe(1);
  });

  test("among 100 groups and 5,000 members the worst come first, and an update disturbs nothing else", async () => {
    const world = historyWorld(systemClock);
    const { groups, workloads } = world;
    for (let group = 0; group < 99; group++) groups.set(`g${group}`, members(`g${group}-m`, 44));
    groups.set("last", [...members("m", 643), failedMember("doomed")]);
    const { page, card, soon, shows, showsGroups, titles } = await visit(world);
    await shows("#totals", "4,999/5,000");
    expect(await page.locator("#groups .tile").count()).toBe(5000);
    expect(await titles("#groups > :first-child .tile:first-child")).toEqual(["doomed: failed"]);
    await page.getByRole("button", { name: "What happened" }).click();
    await soon(async () => expect((await page.locator("#timeline").boundingBox())?.y).toBeLessThan(720));
    const heading = await card("g0").locator("h2").elementHandle();

    const problems = Array.from({ length: 300 }, (_, index) => problem({ container: `c${index}` }));
    workloads.set("g87", { problems }, "g87-m7");
    await page.getByLabel("Needs attention").check();
    await showsGroups("g87", "last");
    await page.getByText("Show 296 more").click();
    const list = card("g87").locator(".findings");
    expect(await list.locator("li").count()).toBe(300);
    await list.evaluate((node) => (node.scrollTop = 2000));
    workloads.set("g87", { problems: problems.map((each) => ({ ...each, count: 7 })) }, "g87-m7");
    await shows('[aria-label="g87"] .findings', "×7");
    expect(await list.evaluate((node) => node.scrollTop)).toBe(2000);
    expect(await heading?.evaluate((node) => node.isConnected)).toBe(true);

    await page.getByLabel("Needs attention").uncheck();
    await page.getByLabel("Filter groups").fill("g42-m43");
    await showsGroups("g42");
  });
});
