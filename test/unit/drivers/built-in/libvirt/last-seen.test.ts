import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "@jest/globals";
import { LastSeen } from "../../../../../src/drivers/built-in/libvirt/last-seen.js";
import { systemClock } from "../../../../../src/support/clock.js";
import { recordingLog } from "../../../../support/log.js";
import { scratchDirectory } from "../../../../support/scratch.js";

const domain = { id: "1", name: "n1", memoryMib: 64, disks: [] };
const atMinute = (minute: number) => ({ ...systemClock, now: () => minute * 60_000, wallTime: () => minute * 60_000 });

it("is trusted after a short gap, but not once another replica may have been at work", async () => {
  const opened = { log: recordingLog().log, directory: scratchDirectory() };
  await (await LastSeen.open(opened, atMinute(0))).update([["qemu:///system", [domain]]]);
  expect((await LastSeen.open(opened, atMinute(9))).on("qemu:///system")).toEqual([domain]);
  expect((await LastSeen.open(opened, atMinute(11))).on("qemu:///system")).toBeUndefined();
});

it("knows nothing from a damaged file, and goes on in memory if it cannot save", async () => {
  const { log, lines } = recordingLog();
  const directory = scratchDirectory();
  writeFileSync(join(directory, "last-seen.json"), '{"savedAt":');
  expect((await LastSeen.open({ log, directory })).on("qemu:///system")).toBeUndefined();

  const lastSeen = await LastSeen.open({ log, directory: join(directory, "absent") });
  await lastSeen.update([["qemu:///system", [domain]]]);
  expect(lastSeen.on("qemu:///system")).toEqual([domain]);
  expect(lines).toMatchObject([
    { msg: expect.stringContaining("cannot save"), error: expect.stringContaining("no such file") },
  ]);
});
