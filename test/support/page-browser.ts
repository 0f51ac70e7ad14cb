import { afterAll, afterEach, beforeAll, expect } from "@jest/globals";
import type { Browser, BrowserContextOptions } from "playwright-core";
import { startHttpServer } from "../../src/status/http/http-server.js";
import { launchBrowser } from "./browser.js";
import { eventually } from "./eventually.js";
import type { historyWorld } from "./history-world.js";
import { silentLog } from "./log.js";

type World = Pick<ReturnType<typeof historyWorld>, "model" | "history">;

/** Gives the enclosing `describe` a Chromium, and the real HTTP server over a scripted world. */
export function usePageBrowser() {
  let browser: Browser;
  const cleanUps: (() => Promise<void>)[] = [];
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterEach(async () => {
    for (const cleanUp of cleanUps.splice(0)) await cleanUp();
  });
  afterAll(() => browser.close());

  async function serve(world: () => World | undefined, port = 0) {
    const server = await startHttpServer({
      config: () => ({ address: { host: "127.0.0.1", port }, status: true }),
      model: () => world()?.model,
      history: () => world()?.history,
      isConfigured: (groupId) => groupId !== "leaving",
      ready: () => true,
      metrics: { render: async () => "" },
      log: silentLog,
    });
    cleanUps.push(server.stop);
    return server;
  }

  async function visit(world: World, { hash = "", ...options }: BrowserContextOptions & { hash?: string } = {}) {
    const server = await serve(() => world);
    const context = await browser.newContext(options);
    context.setDefaultTimeout(60_000);
    cleanUps.unshift(() => context.close());
    const page = await context.newPage();
    const [errors, hosts] = [[] as string[], new Set<string>()];
    page.on("pageerror", ({ message }) => errors.push(message));
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    page.on("request", (request) => hosts.add(new URL(request.url()).hostname));
    const url = `http://127.0.0.1:${server.port}/`;
    await page.goto(url + hash);
    const card = (id: string) => page.locator(`#groups > [aria-label="${id}"]`);
    const soon = (check: () => Promise<void>) => eventually(check, { timeoutMs: 60_000 });
    const shows = (selector: string, text: string | RegExp) =>
      soon(async () => expect(await page.locator(selector).textContent()).toMatch(text));
    const showsGroups = (...ids: string[]) =>
      soon(async () => expect(await page.locator("#groups > :not([hidden]) h2 a").allTextContents()).toEqual(ids));
    const titles = (selector: string) => page.locator(selector).evaluateAll((all) => all.map((tile) => tile.title));
    await shows("#link", "Live");
    return { server, url, context, page, errors, hosts, card, soon, shows, showsGroups, titles };
  }

  return { serve, visit };
}
