import { plural, someOf } from "../support/text.js";
import type { GroupFacts } from "./facts.js";
import { groupBy, orOk, problem, warning, type Finding, type Result } from "./result.js";

/** A listing is the one call that proves a driver's address and credentials and changes nothing. */
export function checkDrivers(groups: readonly GroupFacts[]): Result[] {
  const failures = groups.flatMap(({ config, listing }) => ("error" in listing ? [{ ...config, ...listing }] : []));
  const failed = [...groupBy(failures, ({ driver, error }) => `${driver} ${error}`).values()].map((alike) =>
    problem(
      `driver ${alike[0].driver} cannot list ${someOf(alike.map(({ id }) => id))}: ${alike[0].error}`,
      `mend what it names, in the group's machine or in drivers.${alike[0].driver}.options. If the backend cannot be ` +
        "reached from here, check its address; if it is only slow, raise --timeout",
    ),
  );
  return orOk([...failed, ...groups.flatMap(troubleInListing)], `${plural(groups.length, "group")} listed`);
}

function troubleInListing({ config, kind, listing }: GroupFacts): Finding[] {
  if ("error" in listing) return [];
  const { machines, error } = listing.value;
  const unread = machines.filter(({ state, disabled }) => state === "unknown" && !disabled);
  const findings = [...groupBy(unread, (machine) => machine.error?.message)].map(([why, alike]) => {
    const text = `${config.id}: the state of ${someOf(alike.map(({ name }) => name))} cannot be read${why ? `: ${why}` : ""}`;
    return kind === "pool"
      ? problem(text, "check each host's address and credentials in the group's machine, or disable the host there")
      : warning(text, "look at it in the backend; kubellows leaves it as it is until it can be read");
  });
  if (!error) return findings;
  const fix = "remove that cause in the backend, or lower maxSize";
  return [...findings, warning(`${config.id}: the backend cannot reach its desired size: ${error.message}`, fix)];
}
