import type { DriverKind } from "../../../drivers/contract.js";
import type { MatchedGroup } from "../../match/match-group.js";
import { machinesRules } from "./machines.js";
import { poolRules } from "./pool.js";
import type { KindRules } from "./rules.js";
import { scalingGroupRules } from "./scaling-group.js";

export const RULES: Readonly<Record<DriverKind, KindRules>> = {
  machines: machinesRules,
  pool: poolRules,
  "scaling-group": scalingGroupRules,
};

export function rulesOf({ record }: MatchedGroup): KindRules {
  return RULES[record.kind];
}
