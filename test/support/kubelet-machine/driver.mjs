// An exec driver whose machines are namespaces of this host. Each is a folder under $MACHINES.
import { spawn } from "node:child_process";
import { existsSync, mkdirSync, openSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const { operation, group, name, userData, machine } = await json(process.stdin);
const fileOf = (machineName, ...file) => join(process.env.MACHINES, machineName, ...file);
const isOff = (machineName) => existsSync(fileOf(machineName, "halted"));

function powerOn(machineName) {
  for (const file of ["halted", "power-button"]) rmSync(fileOf(machineName, file), { force: true });
  const log = openSync(fileOf(machineName, "console.log"), "a");
  const script = fileURLToPath(new URL("power-on.sh", import.meta.url));
  spawn("bash", [script, machineName], {
    cwd: fileOf(machineName),
    detached: true,
    stdio: ["ignore", log, log],
  }).unref();
}

async function powerOff(machineName) {
  writeFileSync(fileOf(machineName, "power-button"), "");
  while (!isOff(machineName)) await setTimeout(100);
}

if (operation === "list") {
  const machines = readdirSync(process.env.MACHINES)
    .filter((found) => found.startsWith(group.namePrefix))
    .map((found) => ({ name: found, state: isOff(found) ? "stopped" : "running" }));
  console.log(JSON.stringify({ machines }));
} else if (operation === "create" && !existsSync(fileOf(name))) {
  mkdirSync(fileOf(name));
  writeFileSync(fileOf(name, "user-data"), userData, { mode: 0o700 });
  powerOn(name);
} else if (operation === "restart") {
  await powerOff(machine.name);
  powerOn(machine.name);
} else if (operation === "delete" && existsSync(fileOf(machine.name))) {
  await powerOff(machine.name);
  rmSync(fileOf(machine.name), { recursive: true });
}
