import { plainText } from "../../support/text.js";

const COLOURS = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33 };
const GAP = 3;

export type Colour = keyof typeof COLOURS;
export type Cell = string | number | { readonly text: string; readonly colour: Colour | undefined };

/** Colour only on a terminal, and not if NO_COLOR is set. */
export function wantsColour(stream: { readonly isTTY?: boolean }, env: NodeJS.ProcessEnv): boolean {
  return stream.isTTY === true && !env.NO_COLOR && env.TERM !== "dumb";
}

/** Aligned columns under a header, as kubectl prints them. Every cell is made plain, whatever it came from. */
export function renderTable(header: readonly string[], rows: readonly (readonly Cell[])[], coloured: boolean): string {
  const lines = [header.map((text): Cell => ({ text, colour: "bold" })), ...rows].map((row) =>
    row.map((cell) => {
      const { text, colour } = typeof cell === "object" ? cell : { text: String(cell), colour: undefined };
      return { text: plainText(text), colour };
    }),
  );
  const widths = header.map((_, column) =>
    lines.reduce((most, line) => Math.max(most, line[column]?.text.length ?? 0), 0),
  );
  return lines
    .map((line) => {
      const cells = line.map(({ text, colour }, column) => {
        const padding = " ".repeat((widths[column] ?? 0) - text.length + GAP);
        return (coloured && colour && text ? `\x1b[${COLOURS[colour]}m${text}\x1b[0m` : text) + padding;
      });
      return `${cells.join("").trimEnd()}\n`;
    })
    .join("");
}
