export type Mutable<T> = T extends object ? { -readonly [Key in keyof T]: Mutable<T[Key]> } : T;

/** The generated types ask for mutable lists, though encoding only reads them. Every field is still type-checked. */
export const asMessage = <T>(value: T): Mutable<T> => value as Mutable<T>;
