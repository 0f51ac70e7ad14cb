import type { DriverKind } from "./contract.js";

export const DRIVER_KINDS = ["machines", "pool", "scaling-group"] as const satisfies readonly DriverKind[];

/** The two functions that a backend of each kind has besides `list`. */
export const BACKEND_FUNCTIONS = {
  machines: { start: "create", stop: "delete" },
  pool: { start: "powerOn", stop: "powerOff" },
  "scaling-group": { start: "resize", stop: "delete" },
} as const satisfies Record<DriverKind, object>;

/** The functions of the kind that are absent from what a driver's `open` returned. */
export function missingFunctions(kind: DriverKind, backend: unknown): string[] {
  const members = Object(backend) as Record<string, unknown>;
  return ["list", ...Object.values(BACKEND_FUNCTIONS[kind])].filter((name) => typeof members[name] !== "function");
}
