import { hostname } from "node:os";
import type { ClusterConnection } from "../../cluster/client.js";
import { electLeader } from "../../cluster/leader.js";
import { formatAddress } from "../../support/format-address.js";
import { startForwarder, type Forwarder } from "../../rpc/forwarder.js";
import { startTerm, type Term, type TermOptions } from "./term.js";

export interface RoleOptions extends Omit<TermOptions, "mayAct"> {
  /** Where other replicas reach this one. With it, a standby passes the autoscaler's connection on to the leader. */
  readonly advertiseHost?: string;
  readonly began: (term: Term) => void;
  readonly failed: (error: unknown) => void;
}

/** Whether this process is in charge or standing by. */
export interface Role {
  term(): Term | undefined;
  /** Why it cannot take the autoscaler's connection while it has no term, if it cannot. */
  obstacle(): string | undefined;
  stop(): Promise<void>;
}

/** The only process: in charge from start to stop. */
export async function takeCharge(options: RoleOptions): Promise<Role> {
  const term = await startTerm({ ...options, mayAct: () => true });
  options.began(term);
  return { term: () => term, obstacle: () => undefined, stop: () => term.stop() };
}

/** One of several replicas: in charge while it holds the Lease. */
export function campaign(
  options: RoleOptions & { readonly client: ClusterConnection; readonly namespace: string },
): Role {
  const { config, client, namespace, clock, log, advertiseHost, began, failed } = options;
  const { clusterName, server } = config();
  const address = advertiseHost === undefined ? undefined : formatAddress({ ...server.address, host: advertiseHost });
  let current: { readonly term: Term; readonly lead: number } | undefined;
  let forwarder: Forwarder | undefined;
  let stopping = false;
  // Counts the leads that were lost. A term never acts again under a later one: another replica may have led between.
  let lead = 0;
  let switching = Promise.resolve();

  const otherLeader = (): string | undefined => {
    const leader = leadership.leaderAddress();
    return leader === address ? undefined : leader;
  };

  async function switchRole(): Promise<void> {
    if (current && (stopping || current.lead !== lead)) {
      const { term } = current;
      current = undefined;
      await term.stop();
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
    const term = await startTerm({ ...options, mayAct: () => lead === ownLead && leadership.isLeader() });
    current = { term, lead: ownLead };
    // The configuration may have been reloaded while the term was starting.
    term.reconfigure();
    began(term);
  }
  const queueSwitch = (): Promise<void> => (switching = switching.then(switchRole).catch(failed));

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
    term: () => (current?.lead === lead && leadership.isLeader() ? current.term : undefined),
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
