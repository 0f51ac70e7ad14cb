import type { KubeClient } from "../../cluster/api/client.js";
import type { Driver, OpenContext } from "../contract.js";

/** What a built-in driver that uses the cluster itself asks for. It is no part of the public contract. */
export interface ClusterNeeds {
  /** How doctor names what needs the rights. */
  readonly feature: string;
  readonly rights: readonly {
    readonly group: string;
    readonly resource: string;
    readonly verbs: readonly string[];
    readonly namespace?: string;
  }[];
}

export interface ClusterOpenContext extends OpenContext {
  /** Only for a driver that has asked, and only from a server: a dry run must write nothing. */
  readonly cluster?: KubeClient;
}

const needs = new WeakMap<Driver, ClusterNeeds>();

export function withClusterNeeds(driver: Driver, clusterNeeds: ClusterNeeds): Driver {
  needs.set(driver, clusterNeeds);
  return driver;
}

export function clusterNeedsOf(driver: Driver): ClusterNeeds | undefined {
  return needs.get(driver);
}
