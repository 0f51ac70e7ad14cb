import { InvalidArgumentError, Option, type Command } from "commander";
import { parseDuration } from "../../support/duration.js";
import type { Verb } from "./request-kinds.js";
import type { RequestFlags } from "./request.js";

const DESCRIPTIONS: Record<Verb, string> = {
  replace: "add a machine, drain the Node, and destroy its machine once the moved pods are well",
  remove: "drain the Node and destroy its machine",
  hold: "keep the Node from being replaced, repaired, scaled down or switched on",
  release: "end a hold",
};

/** The four commands that ask for something by annotating Nodes. */
export function addRequestCommands(program: Command, setExitCode: (code: number) => void): void {
  for (const [verb, description] of Object.entries(DESCRIPTIONS) as [Verb, string][]) {
    const command = program
      .command(verb)
      .description(description)
      .argument("[node...]", "the names of Nodes")
      .option("--group <id>", "every Node of this group, in place of names");
    if (verb !== "release") command.option("--reason <text>", "why, for the annotation and the history");
    if (verb === "replace" || verb === "remove") command.option("--cancel", "call an earlier request off");
    command
      .option("--wait", "show progress until it is done; exit with 1 if it halts or is called off")
      .addOption(
        new Option("--timeout <duration>", "wait, but no longer than this; the request stands")
          .argParser(durationOf)
          .implies({ wait: true }),
      )
      .option("--kubeconfig <file>", "as for kubectl (default: KUBECONFIG, ~/.kube/config, or the pod's own account)")
      .option("--context <name>", "as for kubectl")
      .action(async (names: string[], flags: RequestFlags) => {
        // Both together could mean those Nodes or the whole group.
        if (names.length > 0 === (flags.group !== undefined)) command.error("error: give either Nodes or --group");
        setExitCode(await (await import("./request.js")).request(verb, names, flags));
      });
  }
}

function durationOf(text: string): number {
  const durationMs = parseDuration(text);
  if (!durationMs) throw new InvalidArgumentError("Write a duration such as 30m.");
  return durationMs;
}
