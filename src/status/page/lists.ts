import { element, keyed, type Child } from "./dom.js";

interface ListOptions<Item> {
  /** Tells the list from the others of its owner. */
  readonly name: string;
  readonly className?: string;
  readonly shownAtFirst?: number;
  readonly items: readonly Item[];
  /** Only called for the items that show. It should give each a key. */
  readonly draw: (item: Item) => HTMLElement;
  /** Such items come first, and are marked. */
  readonly isMatch?: (item: Item) => boolean;
}

/** Lists that show their first few items, and remember between redraws whether the reader has unfolded them. */
export class Lists {
  readonly #unfolded = new Set<string>();

  constructor(private readonly redraw: () => void) {}

  /** A list under its name as a heading, or nothing if it is empty. */
  titled<Item>(options: ListOptions<Item>): Child {
    if (options.items.length === 0) return undefined;
    return keyed(options.name, element("div", "part", element("h3", "", options.name), ...this.bare(options)));
  }

  bare<Item>({ name, className = "", shownAtFirst = 4, items, draw, isMatch }: ListOptions<Item>): Child[] {
    const matches = new Set(isMatch ? items.filter(isMatch) : []);
    const ordered = [...matches, ...items.filter((item) => !matches.has(item))];
    const isUnfolded = this.#unfolded.has(name);
    const rows = (isUnfolded ? ordered : ordered.slice(0, shownAtFirst)).map((item) => {
      const row = draw(item);
      if (matches.has(item)) row.classList.add("match");
      return row;
    });
    const list = element("ul", `list ${className}`, ...rows);
    if (items.length <= shownAtFirst) return [list];
    const toggle = element("button", "more", isUnfolded ? "Show fewer" : `Show ${items.length - shownAtFirst} more`);
    toggle.ariaExpanded = String(isUnfolded);
    toggle.onclick = () => {
      if (!this.#unfolded.delete(name)) this.#unfolded.add(name);
      this.redraw();
    };
    return [list, toggle];
  }
}
