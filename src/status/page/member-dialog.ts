import type { MemberDetails } from "../http/page-types.js";
import type { BlockerStatus, MemberStatus, ProblemStatus } from "../types.js";
import { describeRetiring } from "../wording.js";
import { currentAddress, go, groupLink } from "./address.js";
import { byId, element, fact, patch, type Child } from "./dom.js";
import { findingItem, loadMeters } from "./findings.js";
import { Lists } from "./lists.js";
import { fetchJson, oneAtATime } from "./poll.js";
import { entryItem } from "./timeline.js";

/** One member's details. They are fetched only while it is open, which keeps the polls small. */
export class MemberDialog {
  readonly #dialog = byId("member", HTMLDialogElement);
  readonly #lists = new Lists(() => this.#draw());
  readonly #load = oneAtATime(() => this.#fetch());
  /** `GROUP/NAME`, or empty while it is closed. */
  #subject = "";
  #details: MemberDetails | undefined;
  #failure: string | undefined;

  constructor() {
    this.#dialog.addEventListener("click", ({ target }) => {
      if (target === this.#dialog) this.#dialog.close();
    });
    this.#dialog.addEventListener("close", () => {
      if (!this.#dialog.open && currentAddress().member !== "") go({ member: "" });
    });
  }

  show(subject: string): void {
    if (subject === this.#subject) return;
    this.#subject = subject;
    if (subject === "") return this.#dialog.close();
    this.#details = this.#failure = undefined;
    byId("member-name", HTMLElement).textContent = partsOf(subject).name;
    this.#draw();
    if (!this.#dialog.open) this.#dialog.showModal();
    this.#load();
  }

  /** Fetches the details again if they may have changed, or could not be had. */
  refresh(hasChanged: (groupId: string) => boolean): void {
    if (this.#subject !== "" && (this.#failure !== undefined || hasChanged(partsOf(this.#subject).group))) this.#load();
  }

  async #fetch(): Promise<void> {
    const subject = this.#subject;
    const answer = await fetchJson<MemberDetails>("api/page/member", partsOf(subject)).catch((error: Error) => error);
    if (subject !== this.#subject) return;
    this.#failure = answer instanceof Error ? answer.message : undefined;
    if (!(answer instanceof Error)) this.#details = answer;
    this.#draw();
  }

  #draw(): void {
    const { member, podsKnown, entries = [] } = this.#details ?? {};
    const findings = (name: string, items: readonly (ProblemStatus | BlockerStatus)[] = []): Child =>
      this.#lists.titled({ name, className: "findings", items, draw: (finding) => findingItem(finding) });
    const absence = this.#details ? "This member is gone." : (this.#failure ?? "Loading");
    patch(
      byId("member-details", HTMLElement),
      ...(member ? describeMember(partsOf(this.#subject).group, member) : [element("p", "note", absence)]),
      member && podsKnown && loadMeters(member),
      findings("Problems", member?.problems),
      findings("Would block a scale-down", member?.blockers),
      this.#lists.titled({
        name: "What happened",
        className: "entries",
        items: entries.toReversed(),
        draw: (entry) => entryItem(entry),
      }),
    );
  }
}

/** A group's id has no slash, and a member's name may. */
function partsOf(subject: string): { group: string; name: string } {
  const [group = "", ...name] = subject.split("/");
  return { group, name: name.join("/") };
}

function describeMember(groupId: string, member: MemberStatus): Child[] {
  const { failure, trouble, retiring } = member;
  const time = (text?: string): string | undefined => text && new Date(text).toLocaleString();
  const facts = Object.entries<Child>({
    Group: groupLink(groupId),
    Phase: `${member.phase}, ${member.ready ? "ready" : "not ready"}`,
    Node: member.nodeName,
    Machine: member.machineName && `${member.machineName} (${member.machineState ?? "not listed"})`,
    "Instance id": member.instanceId,
    Address: member.address,
    Requested: time(member.requestedAt),
    Joined: time(member.joinedAt),
  });
  return [
    failure && element("p", "note error", `${failure.code}: ${failure.message}`),
    trouble && element("p", "note warning", trouble),
    retiring && element("p", "note busy", `Retiring. ${describeRetiring(retiring)}`),
    member.held && element("p", "note blocker", "Held: it is not replaced, repaired or scaled down."),
    member.cordoned && element("p", "note", "Cordoned: its Node takes no new pods."),
    member.outdated && element("p", "note", "Outdated: made from an older machine, userData, template or revision."),
    element("dl", "facts", ...facts.map(([term, value]) => value && fact(term, value))),
  ];
}
