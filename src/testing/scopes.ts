import { randomInt } from "node:crypto";
import type { DriverGroup } from "../drivers/contract.js";
import { namePrefixOf } from "../drivers/runtime/driver-group.js";
import type { Scope } from "./probe.js";

export function randomText(length: number): string {
  return Array.from({ length }, () => randomInt(36).toString(36)).join("");
}

export function scopeOf(owner: string, group: Omit<DriverGroup, "namePrefix">): Scope {
  return { owner, group: { ...group, namePrefix: namePrefixOf(owner, group.id) } };
}

/** A mark that no cluster has, and that is valid as a `clusterName`. */
export function testOwner(): string {
  return `test-${randomText(10)}`;
}

// The neighbours' names are the start of ours, which catches a driver that matches by substring.

export function otherOwner({ owner, group }: Scope): Scope {
  return scopeOf(owner.slice(0, -1), group);
}

export function otherGroup({ owner, group }: Scope): Scope {
  return scopeOf(owner, { ...group, id: group.id.replace(/-*.$/, "") || `${group.id}2` });
}
