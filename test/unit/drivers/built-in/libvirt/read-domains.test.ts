import { expect, it } from "@jest/globals";
import type { MachineState } from "../../../../../src/drivers/contract.js";
import { withoutMigrationTraces } from "../../../../../src/drivers/built-in/libvirt/read-domains.js";

const copy = (state: MachineState) => ({
  id: "1",
  name: "n1",
  memoryMib: 1,
  disks: [],
  state,
  active: state !== "stopped",
});

it.each<[MachineState[], MachineState[]]>([
  [["running", "stopped"], ["running"]],
  [["unknown", "running"], ["running"]],
  [["unknown", "stopped"], ["unknown"]],
  [["stopped", "stopped"], ["stopped"]],
  [
    ["running", "running"],
    ["running", "running"],
  ],
])("lists a domain that two hosts have as %j as %j", (states, listed) => {
  expect(withoutMigrationTraces(states.map(copy)).map(({ state }) => state)).toEqual(listed);
});
