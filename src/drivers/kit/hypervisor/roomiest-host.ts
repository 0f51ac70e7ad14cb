import { DriverError } from "../../driver-error.js";
import { MIB } from "./machine-fields.js";

interface MemoryLimits {
  readonly reservedMemory: number;
  readonly memoryOvercommit: number;
}

interface HostMemory {
  readonly name: string;
  readonly totalMib: number;
  readonly takenMib: number;
  readonly limits: MemoryLimits;
}

/** The host with the most free memory. Throws `out-of-capacity` if the machine fits on none. */
export function roomiestHost<Host extends HostMemory>(hosts: readonly Host[], neededMib: number): Host {
  const freeMib = ({ totalMib, takenMib, limits }: Host): number =>
    Math.floor((totalMib - limits.reservedMemory / MIB) * limits.memoryOvercommit - takenMib);
  const [best] = [...hosts].sort((a, b) => freeMib(b) - freeMib(a));
  if (best && freeMib(best) >= neededMib) return best;
  const most = best ? `${best.name} has the most, ${Math.max(freeMib(best), 0)}Mi` : "none takes new machines";
  throw new DriverError("out-of-capacity", `no host has ${neededMib}Mi of memory free: ${most}`);
}
