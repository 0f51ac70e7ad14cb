import { expect, it } from "@jest/globals";
import { checkDefinitions, checkRights } from "../../../src/doctor/check-rights.js";
import { neededRights } from "../../../src/doctor/needed-rights.js";
import { groupConfig } from "../../support/group-config.js";

function rights(on: boolean) {
  const groups = [groupConfig({ userData: { usesJoinToken: on, render: () => "" } })];
  const state = on ? ({ kind: "configMaps" } as const) : ({ kind: "directory", directory: "" } as const);
  const features = { watchPods: on, leaderElection: on, statusResources: on };
  return neededRights(
    { clusterName: "prod", state, groups, drivers: [] },
    { connection: { kind: "inCluster" }, namespace: "ops", ...features },
  );
}

it("asks only for the rights of the features that are on", () => {
  const resources = (on: boolean) => [...new Set(rights(on).map(({ resource }) => resource))].join(" ");
  expect(resources(false)).toBe("nodes events");
  expect(resources(true)).toBe(
    "nodes pods poddisruptionbudgets daemonsets pods/eviction persistentvolumeclaims persistentvolumes events leases configmaps secrets nodegroups groupmembers nodegroups/status groupmembers/status",
  );
});

it("gives the rule that is missing", () => {
  const without = (name: string) =>
    checkRights({ value: rights(true).map((right) => ({ ...right, allowed: right.name !== name })) });
  expect(without("another")).toMatchObject([{ status: "ok" }]);
  expect(without("kubellows-prod.workers")).toMatchObject([
    {
      fix: 'bind a Role in ops with { apiGroups: [""], resources: [configmaps], resourceNames: [kubellows-prod.workers], verbs: [get, update] }',
    },
  ]);
});

it("only warns of a missing right to keep the history", () => {
  const value = rights(true).map((right) => ({ ...right, allowed: !right.name?.startsWith("kubellows.prod.") }));
  expect(checkRights({ value })).toMatchObject([
    {
      status: "warning",
      fix: expect.stringContaining("[kubellows.prod.costs, kubellows.prod.history, kubellows.prod.history.workers]"),
    },
  ]);
});

it("reports missing definitions", () => {
  expect([true, false].map((value) => checkDefinitions({ value })[0].status)).toEqual(["ok", "problem"]);
});
