import { status } from "@grpc/grpc-js";

const BUCKETS = [0.0001, 0.00025, 0.001, 0.005, 0.025, 0.1, 0.25, 1, 5];
const CODE_COUNT = status.UNAUTHENTICATED + 1;

interface MethodCounts {
  readonly byCode: Float64Array;
  /** Not cumulative. The last one is for calls slower than every bound. */
  readonly byBucket: Float64Array;
  seconds: number;
}

/** Counts RPCs in plain arrays: the autoscaler makes thousands a second, and prom-client hashes labels on each. */
export class CallMetrics {
  readonly #methods = new Map<string, MethodCounts>();

  observer(method: string): (code: number, seconds: number) => void {
    const counts = this.#methods.get(method) ?? {
      byCode: new Float64Array(CODE_COUNT),
      byBucket: new Float64Array(BUCKETS.length + 1),
      seconds: 0,
    };
    this.#methods.set(method, counts);
    const { byCode, byBucket } = counts;
    return (code, seconds) => {
      let bucket = 0;
      while (seconds > (BUCKETS[bucket] ?? Infinity)) bucket++;
      byBucket[bucket] = (byBucket[bucket] ?? 0) + 1;
      byCode[code] = (byCode[code] ?? 0) + 1;
      counts.seconds += seconds;
    };
  }

  /** In Prometheus' text format. */
  render(): string {
    const [total, duration] = ["kubellows_rpc_requests_total", "kubellows_rpc_duration_seconds"];
    const totals = [`# HELP ${total} RPCs answered, by gRPC status code.`, `# TYPE ${total} counter`];
    const durations = [`# HELP ${duration} Time taken to answer an RPC.`, `# TYPE ${duration} histogram`];
    for (const [method, { byCode, byBucket, seconds }] of this.#methods) {
      const label = `method=${JSON.stringify(method)}`;
      byCode.forEach((count, code) => {
        if (count > 0 || code === 0) totals.push(`${total}{${label},code="${status[code]}"} ${count}`);
      });
      let calls = 0;
      byBucket.forEach((count, bucket) => {
        calls += count;
        durations.push(`${duration}_bucket{${label},le="${BUCKETS[bucket] ?? "+Inf"}"} ${calls}`);
      });
      durations.push(`${duration}_sum{${label}} ${seconds}`, `${duration}_count{${label}} ${calls}`);
    }
    return [...totals, ...durations, ""].join("\n");
  }
}
