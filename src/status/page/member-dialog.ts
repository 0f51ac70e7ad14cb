import type { MemberStatus, Status } from "../types.js";
import { podsKnown } from "../wording.js";
import { byId, element, fact, region, type Child } from "./dom.js";
import { findingList, loadMeters } from "./findings.js";

type Details = { readonly member: MemberStatus; readonly podsKnown: boolean } | string;

/** One member's details. They are fetched only while it is open, which keeps the event stream small. */
export class MemberDialog {
  readonly #dialog = byId("member", HTMLDialogElement);
  readonly #opened = new Set<string>();
  readonly #show = region(byId("member-details", HTMLElement), (details: Details) => this.#draw(details));
  #subject = { groupId: "", name: "" };
  #latestRequest = 0;

  constructor() {
    this.#dialog.addEventListener("click", ({ target }) => {
      if (target === this.#dialog) this.#dialog.close();
    });
  }

  open(groupId: string, name: string): void {
    this.#subject = { groupId, name };
    byId("member-name", HTMLElement).textContent = name;
    this.#show("Loading");
    this.#dialog.showModal();
    this.groupChanged(groupId);
  }

  groupChanged(groupId: string): void {
    if (!this.#dialog.open || groupId !== this.#subject.groupId) return;
    const request = ++this.#latestRequest;
    void this.#fetch()
      .catch(() => "kubellows did not answer.")
      .then((details) => request === this.#latestRequest && this.#show(details));
  }

  async #fetch(): Promise<Details> {
    const { groupId, name } = this.#subject;
    const response = await fetch(`api/status?group=${encodeURIComponent(groupId)}`);
    const [group] = response.status === 404 ? [] : ((await response.json()) as Status).groups;
    const member = group?.members.find((candidate) => candidate.name === name);
    return group && member ? { member, podsKnown: podsKnown(group) } : "This member is gone.";
  }

  #draw(details: Details): Child[] {
    if (typeof details === "string") return [element("p", "note", details)];
    const { member } = details;
    const time = (text?: string): string | undefined => text && new Date(text).toLocaleString();
    const facts = Object.entries({
      Phase: `${member.phase}, ${member.ready ? "ready" : "not ready"}`,
      Node: member.nodeName,
      Machine: member.machineName && `${member.machineName} (${member.machineState ?? "not listed"})`,
      "Instance id": member.instanceId,
      Requested: time(member.requestedAt),
      Joined: time(member.joinedAt),
    });
    return [
      member.failure && element("p", "note error", `${member.failure.code}: ${member.failure.message}`),
      member.trouble && element("p", "note warning", member.trouble),
      member.outdated && element("p", "note", "Made from an older machine or userData."),
      element("dl", "facts", ...facts.map(([term, value]) => value && fact(term, value))),
      details.podsKnown && loadMeters(member),
      ...findingList("Problems", member.problems, this.#opened),
      ...findingList("Would block a scale-down", member.blockers, this.#opened),
    ];
  }
}
