import { go } from "./address.js";
import { element, keyed, patch } from "./dom.js";
import type { Member } from "./standing.js";

const MOST_LARGE_TILES = 40;

/** A tile for each member, with one tab stop for all of them and arrow keys within. */
export class MemberTiles {
  readonly node = element("div", "tiles");

  constructor(groupId: string) {
    this.node.role = "group";
    this.node.ariaLabel = `Members of ${groupId}`;
    this.node.addEventListener("click", ({ target }) => {
      if (target instanceof HTMLButtonElement) go({ member: `${groupId}/${target.value}` });
    });
    this.node.addEventListener("keydown", (event) => this.#move(event));
  }

  /** With matches, they come first and the others fade. */
  update(members: readonly Member[], matches: ReadonlyMap<string, unknown>): void {
    this.node.classList.toggle("dense", members.length > MOST_LARGE_TILES);
    this.node.classList.toggle("searched", matches.size > 0);
    const ordered = members.toSorted((a, b) => Number(matches.has(b.name)) - Number(matches.has(a.name)));
    const stop = ordered.find(({ name }) => name === this.#focused()?.value) ?? ordered[0];
    const tiles = ordered.map((member) => {
      const { name, state, marks } = member;
      const tile = element("button", ["tile", state, ...marks, ...(matches.has(name) ? ["match"] : [])].join(" "));
      tile.value = name;
      tile.title = `${name}: ${[state, ...marks].join(", ")}`;
      tile.tabIndex = member === stop ? 0 : -1;
      return keyed(name, tile);
    });
    patch(this.node, ...tiles);
  }

  #focused(): HTMLButtonElement | undefined {
    const { activeElement } = document;
    return activeElement instanceof HTMLButtonElement && this.node.contains(activeElement) ? activeElement : undefined;
  }

  #move(event: KeyboardEvent): void {
    const from = this.#focused();
    // Alt with an arrow is the browser's Back and Forward.
    if (!from || event.altKey || event.metaKey) return;
    const tiles = [...this.node.querySelectorAll("button")];
    const at = tiles.indexOf(from);
    const secondRow = tiles.findIndex(({ offsetTop }) => offsetTop > (tiles[0]?.offsetTop ?? 0));
    const columns = secondRow > 0 ? secondRow : tiles.length;
    const last = tiles.length - 1;
    const isLastRow = Math.floor(at / columns) === Math.floor(last / columns);
    const targets: Readonly<Record<string, number>> = {
      ArrowLeft: at - 1,
      ArrowRight: at + 1,
      ArrowUp: at - columns,
      ArrowDown: isLastRow ? at : Math.min(at + columns, last),
      Home: 0,
      End: last,
    };
    const index = targets[event.key];
    if (index === undefined) return;
    event.preventDefault();
    const to = tiles[index] ?? from;
    for (const stop of this.node.querySelectorAll<HTMLElement>('[tabindex="0"]')) stop.tabIndex = -1;
    to.tabIndex = 0;
    to.focus();
  }
}
