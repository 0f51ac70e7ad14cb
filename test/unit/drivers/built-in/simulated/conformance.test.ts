import { expect, test } from "@jest/globals";
import { driverFor } from "../../../../../src/drivers/built-in/simulated/index.js";
import { testDriver } from "../../../../../src/testing/index.js";

test.each([
  ["machines", { machines: 12 }],
  ["pool", { machine: { hosts: [{ name: "a" }, { name: "b" }] }, host: "a" }],
  ["scaling-group", { machines: 12 }],
])("the simulated driver of kind %s passes the conformance kit with no warning", async (kind, target) => {
  const options = { kind, bootDelay: "20ms", callDelay: "5ms" };
  const report = await testDriver({ driver: driverFor(options), options, strict: true, ...target });
  expect(report.kind).toBe(kind);
  expect(report.checks.filter(({ outcome }) => outcome !== "passed")).toEqual([]);
});
