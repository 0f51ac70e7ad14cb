import { afterEach, describe, expect, test } from "@jest/globals";
import type { KubeClient } from "../../../src/cluster/api/client.js";
import { watchResource } from "../../../src/cluster/watch/watch.js";
import { eventually } from "../../support/eventually.js";
import { FakeClock } from "../../support/fake-clock.js";
import { recordingLog } from "../../support/log.js";

const BACKLOG_PADDING = " ".repeat(1024 * 1024);
let stop: () => void;
afterEach(() => stop());

/** A watch whose server is played by the test. Each round lasts five seconds. */
function start() {
  const clock = new FakeClock();
  const server = { version: 1 };
  const rounds: { onText: (text: string) => Promise<void>; end: () => void }[] = [];
  const client: KubeClient = {
    close() {},
    request: <T>() => Promise.resolve({ metadata: { resourceVersion: String(server.version) }, items: [] } as T),
    stream: (_request, onOpen, onText) =>
      new Promise((end) => {
        onOpen();
        rounds.push({ onText, end });
      }),
  };
  const states: string[] = [];
  const watch = watchResource({
    client,
    clock,
    log: recordingLog().log,
    path: "/api/v1/pods",
    slim: () => ({}),
    onChange() {},
    onHealth: () => void states.push(watch.health.state),
  });
  stop = () => watch.stop();

  /** Delivers the event of that version, if any, and keeps the stream from falling silent, while the server moves on to `serverVersion`. */
  async function round(version: number | undefined, serverVersion: number, padding = "") {
    await eventually(() => expect(rounds).toHaveLength(1), { intervalMs: 2 });
    const [current] = rounds.splice(0);
    const event = { type: "ADDED", object: { metadata: { name: "a", resourceVersion: String(version) } } };
    if (version !== undefined) await current?.onText(`${JSON.stringify(event)}${padding}\n`);
    for (let second = 0; second < 5; second++) {
      await clock.advance(1000);
      if (version !== undefined) await current?.onText("\n");
    }
    server.version = serverVersion;
    current?.end();
  }
  async function fallBehind() {
    for (let i = 1; i <= 4; i++) await round(10 * i, 100 * i, BACKLOG_PADDING);
  }
  return { watch, states, round, fallBehind };
}

describe("a watch with a backlog", () => {
  test("goes stale while it reads old events, and says why", async () => {
    const { watch, states, fallBehind } = start();
    await fallBehind();
    expect(states).toEqual(["fresh", "stale"]);
    expect(watch.health.message).toContain("may need more CPU");
  });

  test("stays fresh if it keeps up, however large the batches", async () => {
    const { states, round } = start();
    for (let i = 1; i <= 6; i++) await round(100 * i, 100 * i + 50, BACKLOG_PADDING);
    expect(states.at(0)).toBe("fresh");
    expect(states).not.toContain("stale");
  });

  test("is fresh again only once it has reached the server's version", async () => {
    const { watch, round, fallBehind } = start();
    await fallBehind();
    await round(399, 500, BACKLOG_PADDING);
    await round(498, 500);
    await round(499, 600);
    expect(watch.health.state).toBe("stale");
    await round(600, 600);
    expect(watch.health.state).toBe("fresh");
  });

  test("is fresh again once the server has nothing more to send", async () => {
    const { watch, round, fallBehind } = start();
    await fallBehind();
    await round(undefined, 400);
    expect(watch.health.state).toBe("fresh");
  });
});
