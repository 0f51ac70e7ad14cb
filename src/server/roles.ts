import { hostname } from "node:os";
import type { ClusterConnection } from "../cluster/api/client.js";
import { electLeader } from "../cluster/leader/leader.js";
import { formatAddress } from "../support/format-address.js";
import { SerialQueue } from "../support/serial-queue.js";
import { startForwarder, type Forwarder } from "../rpc/transport/forwarder.js";
import { startActiveReplica, type ActiveReplica, type ActiveReplicaOptions } from "./active-replica.js";

export interface RoleOptions extends Omit<ActiveReplicaOptions, "mayAct"> {
  /** Where other replicas reach this one. With it, a standby passes the autoscaler's connection on to the leader. */
  readonly advertiseHost?: string;
  readonly began: (active: ActiveReplica) => void;
  readonly failed: (error: unknown) => void;
}

/** Whether this process is in charge or standing by. */
export interface Role {
  active(): ActiveReplica | undefined;
  /** Why it cannot take the autoscaler's connection while it is not active, if it cannot. */
  obstacle(): string | undefined;
  stop(): Promise<void>;
}

/** The only process: in charge from start to stop. */
export async function takeCharge(options: RoleOptions): Promise<Role> {
  const active = await startActiveReplica({ ...options, mayAct: () => true });
  options.began(active);
  return { active: () => active, obstacle: () => undefined, stop: () => active.stop() };
}

/** One of several replicas: in charge while it holds the Lease. */
export function campaign(
  options: RoleOptions & { readonly client: ClusterConnection; readonly namespace: string },
): Role {
  const { config, client, namespace, clock, log, advertiseHost, began, failed } = options;
  const { clusterName, server } = config();
  const address = advertiseHost === undefined ? undefined : formatAddress({ ...server.address, host: advertiseHost });
  let current: { readonly active: ActiveReplica; readonly lead: number } | undefined;
  let forwarder: Forwarder | undefined;
  let stopping = false;
  // Counts the leads that were lost. An active replica never acts again under a later one: another replica may have led between.
  let lead = 0;
  const switches = new SerialQueue();

  const otherLeader = (): string | undefined => {
    const leader = leadership.leaderAddress();
    return leader === address ? undefined : leader;
  };

  async function switchRole(): Promise<void> {
    if (current && (stopping || current.lead !== lead)) {
      const { active } = current;
      current = undefined;
      await active.stop();
    }
    const leads = !stopping && leadership.isLeader();
    if (leads || stopping) {
      await forwarder?.stop();
      forwarder = undefined;
    } else if (address !== undefined) {
      forwarder ??= await startForwarder({ address: server.address, target: otherLeader, log });
      forwarder.retarget();
    }
    if (!leads || current) return;
    const ownLead = lead;
    const active = await startActiveReplica({ ...options, mayAct: () => lead === ownLead && leadership.isLeader() });
    current = { active, lead: ownLead };
    // The configuration may have been reloaded while the replica was taking over.
    active.reconfigure();
    began(active);
  }
  const queueSwitch = (): Promise<void> => switches.run(switchRole).catch(failed);

  const onChange = (): void => {
    if (!leadership.isLeader()) lead += 1;
    void queueSwitch();
  };
  const leadership = electLeader({
    client,
    namespace,
    clusterName,
    identity: hostname(),
    address,
    clock,
    log,
    onChange,
  });
  log.info("waiting for the Lease");
  void queueSwitch();

  return {
    active: () => (current?.lead === lead && leadership.isLeader() ? current.active : undefined),
    obstacle() {
      if (leadership.isLeader()) return "it is taking over";
      return address === undefined || (forwarder && otherLeader()) ? undefined : "no replica holds the Lease";
    },
    async stop() {
      stopping = true;
      await queueSwitch();
      await leadership.stop();
    },
  };
}
