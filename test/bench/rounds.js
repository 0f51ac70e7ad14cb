// The machine's speed drifts within seconds, so contenders that each ran a whole loop would meet different machines.
const TURNS_A_ROUND = 12;

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * A contender makes as many calls as it is asked to. In a round each makes `callsARound`, a part at a time, in an order
 * that reverses at every turn. It prints each one's medians, and resolves to a
 * function that gives the median over the rounds of one's time against another's.
 */
export async function interleave(contenders, callsARound, rounds) {
  const names = Object.keys(contenders);
  const results = Object.fromEntries(names.map((name) => [name, []]));
  const callsBefore = (turn) => Math.round((callsARound * turn) / TURNS_A_ROUND);
  for (let round = 0; round < rounds; round++) {
    const totals = Object.fromEntries(names.map((name) => [name, { calls: 0, seconds: 0, cpuSeconds: 0 }]));
    for (let turn = 0; turn < TURNS_A_ROUND; turn++) {
      for (const name of turn % 2 === 0 ? names : names.toReversed()) {
        const result = await contenders[name](callsBefore(turn + 1) - callsBefore(turn));
        for (const key in totals[name]) totals[name][key] += result[key];
      }
    }
    for (const name of names) results[name].push(totals[name]);
  }
  for (const [name, runs] of Object.entries(results)) {
    const perCall = (key) => (median(runs.map((run) => run[key] / run.calls)) * 1e6).toFixed(0);
    const times = runs.map(({ seconds }) => seconds.toFixed(2)).join(", ");
    console.log(`  ${name}: ${perCall("seconds")} µs a call, ${perCall("cpuSeconds")} µs of server CPU (${times} s)`);
  }
  return (name, other) => median(results[name].map((run, round) => run.seconds / results[other][round].seconds));
}
