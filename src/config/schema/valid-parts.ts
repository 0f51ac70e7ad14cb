import { z } from "zod";
import { isPlainMap } from "../key-path.js";

/** `T` with any part of it missing. */
export type ValidParts<T> = T extends readonly (infer Item)[]
  ? readonly (ValidParts<Item> | undefined)[]
  : T extends object
    ? { readonly [Key in keyof T]?: ValidParts<T[Key]> }
    : T;

/** Parses as much as is valid, so that a rule across keys is checked even while some other key is wrong. */
export function validParts<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
): ValidParts<z.output<Schema>> | undefined {
  return partsOf(schema, input) as ValidParts<z.output<Schema>> | undefined;
}

function partsOf(schema: z.core.$ZodType, input: unknown): unknown {
  const whole = z.safeParse(schema, input);
  if (whole.success) return whole.data;
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodPrefault) return partsOf(schema.unwrap(), input);
  if (schema instanceof z.ZodArray && Array.isArray(input)) return input.map((item) => partsOf(schema.element, item));
  if (!isPlainMap(input)) return undefined;
  if (schema instanceof z.ZodRecord) {
    return Object.fromEntries(Object.entries(input).map(([key, item]) => [key, partsOf(schema.valueType, item)]));
  }
  if (!(schema instanceof z.ZodObject)) return undefined;
  const { shape, catchall = z.never() } = schema.def as z.core.$ZodObjectDef;
  const fields = { ...Object.fromEntries(Object.keys(input).map((key) => [key, catchall])), ...shape };
  return Object.fromEntries(Object.entries(fields).map(([key, field]) => [key, partsOf(field, input[key])]));
}
