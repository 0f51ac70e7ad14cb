import { setFlagsFromString } from "node:v8";

/**
 * On a machine with plenty of memory, V8 lets the heap grow to four times what is alive before it collects. A list of
 * pods leaves garbage enough to get there, and a container's limit would have to allow for it. With much less room
 * than this, a full collection would interrupt the autoscaler's loop every few seconds.
 */
export function limitHeapGrowth(): void {
  setFlagsFromString("--heap-growing-percent=35");
}
