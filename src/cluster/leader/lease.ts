import { ownerLabels } from "../api/ownership.js";

/** How long the others wait, from the last change that they saw, before they take the Lease. */
export const LEASE_SECONDS = 13;

const ADDRESS_ANNOTATION = "kubellows.dev/leader-address";

export interface Lease {
  readonly metadata: {
    readonly name: string;
    readonly resourceVersion?: string;
    readonly labels?: Readonly<Record<string, string>>;
    readonly annotations?: Readonly<Record<string, string | undefined>>;
  };
  readonly spec?: {
    readonly holderIdentity?: string;
    readonly leaseDurationSeconds?: number;
    readonly leaseTransitions?: number;
    readonly acquireTime?: string;
    readonly renewTime?: string;
  };
}

export function newLease(clusterName: string): Lease {
  return { metadata: { name: `kubellows-${clusterName}`, labels: ownerLabels(clusterName) } };
}

/** The Lease, taken or renewed. Its times are for people to read: no replica trusts another's clock. */
export function heldLease(lease: Lease, holder: string, address: string | undefined, now: number): Lease {
  // The API wants microseconds.
  const time = new Date(now).toISOString().replace("Z", "000Z");
  const { spec } = lease;
  const taken = { acquireTime: time, leaseTransitions: (spec?.leaseTransitions ?? -1) + 1 };
  return {
    metadata: withAddress(lease, address),
    spec: {
      ...spec,
      ...(spec?.holderIdentity === holder ? {} : taken),
      holderIdentity: holder,
      leaseDurationSeconds: LEASE_SECONDS,
      renewTime: time,
    },
  };
}

export function releasedLease(lease: Lease): Lease {
  return { metadata: withAddress(lease, undefined), spec: { ...lease.spec, holderIdentity: undefined } };
}

export function addressIn(lease: Lease): string | undefined {
  return lease.metadata.annotations?.[ADDRESS_ANNOTATION];
}

function withAddress({ metadata }: Lease, address: string | undefined): Lease["metadata"] {
  return { ...metadata, annotations: { ...metadata.annotations, [ADDRESS_ANNOTATION]: address } };
}
