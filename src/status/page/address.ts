import { element, type Child } from "./dom.js";

/** What the page shows. It is kept after the `#`, so that it can be linked to and Back undoes a step. */
interface Address {
  /** Only this group. */
  readonly group: string;
  /** `GROUP/NAME` of the member whose details are open. */
  readonly member: string;
  readonly q: string;
  /** Not empty for only the groups that need attention. */
  readonly attention: string;
}

export function currentAddress(): Address {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const read = (name: keyof Address): string => parameters.get(name) ?? "";
  return { group: read("group"), member: read("member"), q: read("q"), attention: read("attention") };
}

function hrefWith(changes: Partial<Address>): string {
  const set = Object.entries({ ...currentAddress(), ...changes }).filter(([, value]) => value !== "");
  return `#${new URLSearchParams(set).toString().replaceAll("%2F", "/")}`;
}

/** Changes the address as a link would. `replaces` leaves no step for Back. */
export function go(changes: Partial<Address>, replaces = false): void {
  history[replaces ? "replaceState" : "pushState"](null, "", hrefWith(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export function link(changes: Partial<Address>, ...content: Child[]): HTMLAnchorElement {
  const anchor = element("a", "", ...content);
  anchor.href = hrefWith({ member: "", ...changes });
  return anchor;
}

export function groupLink(id: string): HTMLAnchorElement {
  return link({ group: id, q: "", attention: "" }, id);
}

export function memberLink(groupId: string, name: string): HTMLAnchorElement {
  return link({ member: `${groupId}/${name}` }, name);
}
