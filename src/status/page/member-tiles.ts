import type { PageGroup } from "../http/page-types.js";
import { element } from "./dom.js";

const ARROWS = new Set(["ArrowLeft", "ArrowUp", "ArrowRight", "ArrowDown"]);

/** A tile for each member. Tiles are kept between updates, so that focus and hover stay where they are. */
export class MemberTiles {
  readonly node = element("div", "tiles");
  readonly #tiles = new Map<string, HTMLButtonElement>();

  constructor(select: (memberName: string) => void) {
    this.node.addEventListener("click", ({ target }) => {
      if (target instanceof HTMLButtonElement) select(target.value);
    });
    // One tab stop for the whole group, and arrow keys within it.
    this.node.addEventListener("keydown", (event) => {
      if (!ARROWS.has(event.key) || !(event.target instanceof HTMLElement)) return;
      event.preventDefault();
      const back = event.key === "ArrowLeft" || event.key === "ArrowUp";
      const next = back ? event.target.previousElementSibling : event.target.nextElementSibling;
      if (next instanceof HTMLElement) next.focus();
    });
  }

  update(members: PageGroup["tiles"]): void {
    this.node.classList.toggle("dense", members.length > 40);
    const names = new Set(members.map(({ name }) => name));
    for (const [name, tile] of this.#tiles) {
      if (names.has(name)) continue;
      tile.remove();
      this.#tiles.delete(name);
    }
    for (const { name, state } of members) {
      const tile = this.#tiles.get(name) ?? this.#add(name);
      if (tile.className === `tile ${state}`) continue;
      tile.className = `tile ${state}`;
      tile.title = `${name}: ${state}`;
    }
    this.node.firstElementChild?.setAttribute("tabindex", "0");
  }

  #add(name: string): HTMLButtonElement {
    const tile = element("button", "");
    tile.value = name;
    tile.tabIndex = -1;
    this.#tiles.set(name, tile);
    this.node.append(tile);
    return tile;
  }
}
