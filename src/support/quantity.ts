const MULTIPLIERS: Readonly<Record<string, number>> = {
  n: 1e-9,
  u: 1e-6,
  m: 1e-3,
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  P: 1e15,
  E: 1e18,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
  Pi: 2 ** 50,
  Ei: 2 ** 60,
};
const BINARY_SUFFIXES = ["Ei", "Pi", "Ti", "Gi", "Mi", "Ki"];
const QUANTITY = /^([+-]?(?:\d+\.?\d*|\.\d+))(?:([eE][+-]?\d+)|([KMGTPE]i|[numkMGTPE]))?$/;

/** Resource name to amount in base units: cores, bytes or pieces. */
export type Resources = Readonly<Record<string, number>>;

/** A Kubernetes quantity ("500m", "8Gi", "1e3") in base units, or undefined if the text is not one. */
export function parseQuantity(text: string): number | undefined {
  const [, digits, exponent = "", suffix = ""] = QUANTITY.exec(text) ?? [];
  if (digits === undefined) return undefined;
  const multiplier = MULTIPLIERS[suffix] ?? 1;
  const value = Number(digits + exponent);
  // Dividing keeps 700m at exactly 0.7.
  const amount = multiplier < 1 ? value / Math.round(1 / multiplier) : value * multiplier;
  return Number.isFinite(amount) ? amount : undefined;
}

/** Quantities by resource name, in base units. Those that do not parse are left out. */
export function parseResources(quantities: Readonly<Record<string, string>> | undefined): Resources {
  const resources: Record<string, number> = {};
  for (const [name, text] of Object.entries(quantities ?? {})) {
    const amount = parseQuantity(text);
    if (amount !== undefined) resources[name] = amount;
  }
  return resources;
}

export function isMeasuredInBytes(resource: string): boolean {
  return resource === "memory" || resource === "ephemeral-storage" || resource.startsWith("hugepages-");
}

/** The bytes in huge pages of all sizes. They count in a Node's memory capacity, but not in its allocatable memory. */
export function hugePagesIn(resources: Readonly<Record<string, number | undefined>>): number {
  return Object.entries(resources).reduce(
    (sum, [name, bytes = 0]) => sum + (name.startsWith("hugepages-") ? bytes : 0),
    0,
  );
}

/** An amount of the named resource as Kubernetes writes it: "3900m", "15872Mi", "110". */
export function formatQuantity(resource: string, amount: number): string {
  if (!isMeasuredInBytes(resource)) {
    const thousandths = Math.round(amount * 1000);
    return thousandths % 1000 === 0 ? String(thousandths / 1000) : `${thousandths}m`;
  }
  const bytes = Math.round(amount);
  for (const suffix of BINARY_SUFFIXES) {
    const units = bytes / (MULTIPLIERS[suffix] ?? 1);
    if (units >= 1 && Number.isInteger(units)) return `${units}${suffix}`;
  }
  return String(bytes);
}

export function formatResources(resources: Resources): Record<string, string> {
  return Object.fromEntries(Object.entries(resources).map(([name, amount]) => [name, formatQuantity(name, amount)]));
}
