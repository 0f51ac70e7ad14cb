import type { ClusterLink } from "../../cluster/types.js";
import type { GroupConfig } from "../../config/types.js";
import type { MachineRef } from "../../drivers/contract.js";
import type { Call, CallResult, GuardedDriver } from "../../drivers/runtime/guarded-driver.js";
import type { Redactor } from "../../support/redactor.js";
import { messageOf, plainText } from "../../support/text.js";
import type { Action } from "../model/actions.js";

type Result = CallResult<string | undefined>;

export interface Performer {
  readonly config: GroupConfig;
  readonly driver: GuardedDriver;
  readonly cluster?: ClusterLink;
  readonly redactor: Redactor;
  readonly call: Call;
}

/** Makes the call that an action stands for. It never throws. */
export async function perform(action: Action, performer: Performer): Promise<Result> {
  const { config, driver, cluster, call, redactor } = performer;
  try {
    switch (action.operation) {
      case "start":
        return await start(action.subject, action.machine, performer);
      case "stop":
      case "sweep":
        return await driver.stop(action.machine, call);
      case "resize":
        return await driver.resize(action.size, call);
      case "updateNode":
        await cluster?.nodeWriter.update(action.node, action.change);
        break;
      case "deleteNode":
        await cluster?.nodeWriter.delete(action.node);
        break;
      case "revokeToken":
        await cluster?.joinTokens.revoke(config.id, action.subject);
    }
    return { status: "ok", value: undefined };
  } catch (error) {
    return { status: "failed", message: plainText(redactor.redact(messageOf(error))) };
  }
}

async function start(memberName: string, machine: MachineRef, performer: Performer): Promise<Result> {
  const { config, driver, cluster, call, redactor } = performer;
  if (!config.userData) return driver.start(machine, {}, call);
  const joinToken = config.userData.usesJoinToken
    ? await cluster?.joinTokens.ensure(config.id, memberName, config.joinToken)
    : undefined;
  const userData = config.userData.render({ name: machine.name, joinToken });
  const reveal = redactor.add(userData);
  try {
    return await driver.start(machine, { userData }, call);
  } finally {
    reveal();
  }
}
