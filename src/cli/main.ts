#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { Command, CommanderError, Option } from "commander";
import { ConfigError } from "../config/config-error.js";
import { packagePath } from "../support/package-path.js";
import { messageOf, plainText } from "../support/text.js";
import type { DemoFlags } from "./demo/demo.js";
import type { DoctorFlags } from "./doctor.js";
import type { DriverTestFlags } from "./driver-test.js";
import type { ExplainFlags } from "./explain.js";
import type { HistoryFlags } from "./history.js";
import type { ReportFlags } from "./report.js";
import { addRequestCommands } from "./requests/add-request-commands.js";
import type { ServeFlags } from "./serve.js";
import type { StatusFlags } from "./status.js";
import type { ValidateFlags } from "./validate.js";
import { UsageError } from "./usage-error.js";

const { version } = JSON.parse(readFileSync(packagePath("package.json"), "utf8")) as { version: string };
const configOption = (): Option =>
  new Option("--config <file>", "the configuration, in YAML or JSON").makeOptionMandatory();
const outputOption = (more = ""): Option =>
  new Option("-o, --output <format>", `table, wide, json, yaml, name, ${more}jsonpath=TEMPLATE or custom-columns=SPEC`);
const headersOption = (): Option => new Option("--no-headers", "with custom-columns: leave out the first line");
const repeated = (value: string, earlier: string[] | undefined): string[] => [...(earlier ?? []), value];
const isPlugin = basename(process.argv[1] ?? "").startsWith("kubectl-");
let exitCode = 0;

// A reader such as `head` may leave before the output ends.
process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));

// Each command is imported when it runs, so that none waits for another's dependencies to load.
const program = new Command(isPlugin ? "kubectl kubellows" : "kubellows")
  .description("Lets Kubernetes' cluster-autoscaler scale any infrastructure.")
  .version(version)
  .showHelpAfterError("Add --help to see the usage.")
  .exitOverride();

program
  .command("serve")
  .description("serve the externalgrpc protocol")
  .addOption(configOption())
  .option("--dry-run", "show what would be adopted, created, deleted or left unmatched, and change nothing")
  .option("--advertise-host <host>", "with leader election: where the other replicas reach this one")
  .action(async (flags: ServeFlags) => {
    // What a driver prints may be lost, as on a full disk, but the server goes on.
    if (!flags.dryRun) process.stdout.removeAllListeners("error").on("error", () => {});
    exitCode = await (await import("./serve.js")).serve(flags);
  });

program
  .command("demo")
  .description("serve a few simulated groups on loopback")
  .option("--port <port>", "the gRPC port", "8086")
  .option("--http-port <port>", "the status page's port", "8087")
  .action(async (flags: DemoFlags) => {
    exitCode = await (await import("./demo/demo.js")).demo(flags);
  });

program
  .command("validate")
  .description("check a configuration, or the chart's values")
  .option("--config <file>", "the configuration, in YAML or JSON; - reads standard input")
  .option("--values <file>", "the chart's values, as its pods would see them; may be repeated, or be -", repeated)
  .option("--set-file <key=file>", "as Helm's flag, for files.NAME and driverFiles.NAME; may be repeated", repeated)
  .option("--no-secrets", "pass over the variables, secret files and certificates that are not here")
  .action(async (flags: ValidateFlags) => {
    exitCode = await (await import("./validate.js")).validate(flags);
  });

/** A command that asks a running kubellows. */
const asking = (parent: Command, name: string): Command =>
  parent
    .command(name)
    .option("--address <host:port>", "where it serves gRPC (default: 127.0.0.1:8086)")
    .option("--config <file>", "take the address from this configuration")
    .option("--cacert <file>", "for mutual TLS: the CA of the server's certificate")
    .option("--cert <file>", "for mutual TLS: the client's certificate")
    .option("--key <file>", "for mutual TLS: the client's key");

asking(program, "status")
  .description("show how the groups of a running kubellows are doing")
  .argument("[group]", "show this group, with its members")
  .option("-w, --watch", "print again on every change")
  .addOption(outputOption())
  .addOption(headersOption())
  .action(async (group: string | undefined, flags: StatusFlags) => {
    exitCode = await (await import("./status.js")).status({ ...flags, group });
  });

asking(program, "history")
  .description("show what has happened to the groups, oldest first")
  .argument("[group]", "only this group")
  .option("--since <when>", "an age such as 12h or 7d, a date in UTC or an RFC 3339 time (default: all that is kept)")
  .option("--limit <count>", "at most so many of the newest entries (default: 1000)")
  .addOption(outputOption())
  .addOption(headersOption())
  .action(async (group: string | undefined, flags: HistoryFlags) => {
    exitCode = await (await import("./history.js")).history({ ...flags, group });
  });

asking(program, "report")
  .description("show what the groups have cost, and for whom, over whole days in UTC")
  .option("--since <when>", "the first day: an age such as 7d, or a date (default: 30d)")
  .option("--until <when>", "where to stop: a date that is given is left out (default: now)")
  .addOption(outputOption("csv, "))
  .addOption(headersOption())
  .action(async (flags: ReportFlags) => {
    exitCode = await (await import("./report.js")).report(flags);
  });

const explain = program.command("explain").description("say why a pod has no node, or why a Node stays");

asking(explain, "pod")
  .aliases(["pods", "po"])
  .description("say for each group whether a new node would take the pod, and what would help")
  .argument("<namespace/name>", "the pod")
  .option("-n, --namespace <name>", "for a pod that is named without one (default: default)")
  .addOption(outputOption())
  .addOption(headersOption())
  .action(async (pod: string, flags: ExplainFlags) => {
    exitCode = await (await import("./explain.js")).explainPod(pod, flags);
  });

asking(explain, "node")
  .aliases(["nodes", "no"])
  .description("say why a Node is not scaled down")
  .argument("<name>", "the Node, or its member")
  .addOption(outputOption())
  .addOption(headersOption())
  .action(async (node: string, flags: ExplainFlags) => {
    exitCode = await (await import("./explain.js")).explainNode(node, flags);
  });

program
  .command("doctor")
  .description("look for what is wrong with a set-up and say how to fix it, changing nothing")
  .addOption(configOption().env("KUBELLOWS_CONFIG"))
  .option("--cloud-config <file>", "the autoscaler's cloud config (default: the one that it mounts)")
  .option("--autoscaler-version <version>", "such as 1.35 (default: its image's tag)")
  .option("--max-node-provision-time <duration>", "the autoscaler's flag of that name (default: read from its command)")
  .option("--server-name <name>", "a host that the server's certificate must be valid for; may be repeated", repeated)
  .option("--timeout <duration>", "how long to wait for the drivers and the API server", "30s")
  .action(async (flags: DoctorFlags) => {
    exitCode = await (await import("./doctor.js")).doctor(flags);
  });

addRequestCommands(program, (code) => (exitCode = code));

const driver = program.command("driver").description("write and test drivers");

driver
  .command("new")
  .description("write a working, typed driver project")
  .argument("<dir>", "a directory that is empty or does not exist")
  .action(async (directory: string) => {
    exitCode = await (await import("./driver-new.js")).driverNew({ directory });
  });

driver
  .command("test")
  .description("check a group's driver against the contract, on its live backend")
  .addOption(configOption())
  .requiredOption("--group <id>", "the group whose driver and machine to use")
  .option("--yes", "do not ask before creating machines")
  .option("--host <name>", "for a pool: the host that may be switched on and off")
  .option("--host-may-be-on", "for a pool: go ahead even if that host is running")
  .option("--machines <count>", "also check paging, with so many machines at once")
  .option("--address <ip/prefix...>", "spare addresses to give to the test's machines")
  .option("--strict", "count warnings as failures")
  .action(async (flags: DriverTestFlags) => {
    exitCode = await (await import("./driver-test.js")).driverTest(flags);
  });

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    const lines = messageOf(error).split("\n");
    process.stderr.write(`kubellows: ${lines.map((line) => plainText(line, 2000)).join("\n  ")}\n`);
    exitCode = error instanceof ConfigError || error instanceof UsageError ? 2 : 1;
  }
}

// A driver may have left a timer or a socket open, so the process is ended, once its output has gone out.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write("", resolve))),
);
process.exit(exitCode);
