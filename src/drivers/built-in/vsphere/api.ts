import type { LoginSession } from "../../kit/login-session.js";
import { pollTask } from "../../kit/poll-task.js";
import { elementsAt, textAt, type XmlElement } from "../../kit/xml.js";
import type { ManagedObject, Session } from "./session.js";
import { localizedFault, referenceOf, type Reference, type SoapCall } from "./soap.js";

/** vCenter, for the length of one call of the driver. */
export class Api {
  constructor(
    private readonly login: LoginSession<Session>,
    private readonly signal: AbortSignal,
  ) {}

  /** The properties by path, or undefined if the object does not exist. */
  async read(object: Reference, ...paths: string[]): Promise<XmlElement | undefined> {
    return (await this.readObject(object, paths))?.properties;
  }

  readObject(object: Reference, paths: readonly string[]): Promise<ManagedObject | undefined> {
    return this.login.use(this.signal, (session) => session.read(object, paths, this.signal));
  }

  readAll(type: string, paths: readonly string[]): Promise<ManagedObject[]> {
    return this.login.use(this.signal, (session) => session.readAll(type, paths, this.signal));
  }

  /** Calls a method of the search index. It finds only what the account may see. */
  async search(method: string, parameters: XmlElement): Promise<Reference[]> {
    const found = await this.login.use(this.signal, (session) =>
      session.call({ method, on: session.service("searchIndex"), parameters }, this.signal),
    );
    return found.flatMap((element) => referenceOf(element) ?? []);
  }

  async startTask(call: SoapCall): Promise<Reference> {
    const [answer] = await this.login.use(this.signal, (session) => session.call(call, this.signal));
    const task = referenceOf(answer);
    if (!task) throw new Error(`vCenter's answer to ${call.method} names no task`);
    return task;
  }

  /** Throws the task's `Fault`, if it fails. */
  async awaitTask(task: Reference, subject: string): Promise<void> {
    const info = await pollTask(`${subject} (${task.id})`, this.signal, async () => {
      const [info] = elementsAt((await this.read(task, "info")) ?? {}, "info");
      if (!info) throw new Error("vCenter no longer knows it");
      return hasEnded(info) ? info : undefined;
    });
    if (textAt(info, "state/#text") === "error") throw localizedFault(elementsAt(info, "error")[0], subject);
  }

  async run(call: SoapCall): Promise<void> {
    await this.awaitTask(await this.startTask(call), call.method);
  }

  /** The `info` of the tasks that run on the VM, or that have in the last few minutes. */
  recentTasksOf(vm: Reference): Promise<ManagedObject[]> {
    return this.login.use(this.signal, (session) =>
      session.readLinked(vm, "recentTask", "Task", ["info"], this.signal),
    );
  }
}

export function hasEnded(info: XmlElement): boolean {
  return ["success", "error"].includes(textAt(info, "state/#text") ?? "");
}
