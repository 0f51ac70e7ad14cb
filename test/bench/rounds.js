export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * Runs the contenders in turn, in an order that reverses every round, after a round that only warms them up. It prints
 * each one's medians. The function that it resolves to gives the median over the rounds of one's time a call against
 * another's, which a drift in the machine's speed disturbs less than it does the times.
 */
export async function interleave(contenders, rounds) {
  const names = Object.keys(contenders);
  const results = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round <= rounds; round++) {
    for (const name of round % 2 === 0 ? names : names.toReversed()) {
      const result = await contenders[name]();
      if (round > 0) results[name].push(result);
    }
  }
  for (const [name, runs] of Object.entries(results)) {
    const perCall = (key) => (median(runs.map((run) => run[key] / run.calls)) * 1e6).toFixed(0);
    const times = runs.map(({ seconds }) => seconds.toFixed(2)).join(", ");
    console.log(`  ${name}: ${perCall("seconds")} µs a call, ${perCall("cpuSeconds")} µs of server CPU (${times} s)`);
  }
  const timeOf = ({ seconds, calls }) => seconds / calls;
  return (name, other) => median(results[name].map((run, round) => timeOf(run) / timeOf(results[other][round])));
}
