import { GROUP_LABEL } from "../../support/node-marks.js";

const OWNER_LABEL = "kubellows.dev/owner";

interface Labelled {
  readonly labels?: Readonly<Record<string, string>>;
}

/** The labels on everything that kubellows creates in a cluster. */
export function ownerLabels(clusterName: string, groupId?: string): Record<string, string> {
  return {
    "app.kubernetes.io/managed-by": "kubellows",
    [OWNER_LABEL]: clusterName,
    ...(groupId === undefined ? {} : { [GROUP_LABEL]: groupId }),
  };
}

/** A label selector for what was created for the cluster's groups, other than those named. */
export function groupsSelector(clusterName: string, except: readonly string[]): string {
  const others = except.length > 0 ? [`${GROUP_LABEL} notin (${except.join(",")})`] : [];
  return [`${OWNER_LABEL}=${clusterName}`, GROUP_LABEL, ...others].join(",");
}

/** The clusterName that an object is marked with, or undefined if no kubellows made it. */
export function ownerOf(metadata: Labelled | undefined): string | undefined {
  return metadata?.labels?.[OWNER_LABEL];
}

/** For an error about an object that is someone else's. */
export function describeOwner(metadata: Labelled | undefined): string {
  const owner = ownerOf(metadata);
  return owner === undefined ? "something other than kubellows" : `the kubellows with clusterName ${owner}`;
}

/** The id of the group that an object is marked with, if any. */
export function groupOf(metadata: Labelled | undefined): string | undefined {
  return metadata?.labels?.[GROUP_LABEL];
}
