import { z } from "zod";
import { parseQuantity } from "../../support/quantity.js";

type Measure = "bytes" | "cores" | "pieces" | "any";

const HOW_TO_WRITE: Readonly<Record<Measure, string>> = {
  bytes: "must be a size such as 512Mi or 16Gi",
  cores: "must be a number of cores such as 4 or 0.5, or of thousandths such as 500m",
  pieces: "must be a whole number",
  any: "must be a quantity such as 2 or 512Mi",
};

/** A Kubernetes quantity, in base units. Spellings that are valid there but never meant are refused. */
export function quantity(measure: Measure): z.ZodType<number, string | number> {
  return z.union([z.string(), z.number()], HOW_TO_WRITE[measure]).transform((value, context) => {
    const text = String(value).trim();
    const amount = parseQuantity(text);
    const problem = problemWith(measure, text, amount);
    if (amount !== undefined && problem === undefined) return measure === "bytes" ? Math.ceil(amount) : amount;
    context.addIssue(problem ?? HOW_TO_WRITE[measure]);
    return z.NEVER;
  });
}

function problemWith(measure: Measure, text: string, amount: number | undefined): string | undefined {
  if (amount !== undefined && amount < 0) return "must not be negative";
  if (amount !== undefined && amount >= 2 ** 63) return "is too large";
  if (measure === "bytes") return problemWithSize(text, amount);
  if (amount === undefined) return HOW_TO_WRITE[measure];
  if (measure === "pieces" && !Number.isInteger(amount)) return HOW_TO_WRITE.pieces;
  if (measure === "cores" && (!/[\dm.]$/.test(text) || (amount > 0 && amount < 0.001))) return HOW_TO_WRITE.cores;
  return undefined;
}

function problemWithSize(text: string, amount: number | undefined): string | undefined {
  const [, digits, letter = "", binary] = /^(\d+(?:\.\d+)?) ?([kmgtp])(i)?b?$/i.exec(text) ?? [];
  if (digits !== undefined && (amount === undefined || text.endsWith("m"))) {
    const prefix = letter.toUpperCase();
    if (binary) return `${text} is not how Kubernetes writes it: write ${digits}${prefix}i`;
    const cause = amount === undefined ? "is ambiguous" : "means thousandths of a byte";
    const decimal = prefix === "K" ? "k" : prefix;
    return `${text} ${cause}: write ${digits}${prefix}i (powers of 1024) or ${digits}${decimal} (powers of 1000)`;
  }
  if (amount === undefined || /[mun]$/.test(text)) return HOW_TO_WRITE.bytes;
  if (/^[\d.]+$/.test(text) && amount > 0 && amount < 2 ** 20) {
    return `has no unit, so it means ${text} bytes: write ${text}Mi or ${text}Gi`;
  }
  return undefined;
}
