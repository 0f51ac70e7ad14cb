import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const running = new Set();

process.on("exit", () => running.forEach((child) => child.kill("SIGKILL")));

/** Starts a program that ends with the scenario, or at the latest with this process. */
export function start(program, args, stdio = ["pipe", "pipe", "inherit"]) {
  const child = spawn(program, args, { stdio });
  running.add(child);
  child.exited = new Promise((resolve) => child.once("close", resolve)).finally(() => running.delete(child));
  return child;
}

export function stop(child) {
  child.kill();
  return child.exited;
}

/** The last started first, so that no server goes before its clients. */
export async function stopAll() {
  for (const child of [...running].reverse()) await stop(child);
}

/** A function that resolves to the child's next line of output. */
export function lineReader(child) {
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return async () => {
    const { value, done } = await lines.next();
    if (done) throw new Error(`${child.spawnfile} exited with ${await child.exited}`);
    return value;
  };
}

/** Unlike `performance.now()`, it is the same in every process. */
export const monotonicMs = () => Number(process.hrtime.bigint()) / 1e6;

/** From Linux's /proc. Megabytes are decimal. */
export function usageOf({ pid }) {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const megabytes = (key) => (Number(new RegExp(`${key}:\\s+(\\d+)`).exec(status)[1]) * 1024) / 1e6;
  const [userTicks, systemTicks] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 13);
  return {
    rssMb: megabytes("VmRSS"),
    peakRssMb: megabytes("VmHWM"),
    cpuSeconds: (Number(userTicks) + Number(systemTicks)) / 100,
    writtenMb: Number(/^write_bytes: (\d+)/m.exec(readFileSync(`/proc/${pid}/io`, "utf8"))[1]) / 1e6,
  };
}
