import { z } from "zod";

// BMCs stray from the standard in many ways, so a part that is not as expected counts as absent.
const lenient = <Value>(schema: z.ZodType<Value>): z.ZodType<Value | undefined> => schema.optional().catch(undefined);

const text = lenient(z.string());
const link = z.object({ "@odata.id": z.string() }).transform((target) => target["@odata.id"]);

export const serviceRoot = z.object({
  Systems: lenient(link),
  Links: lenient(z.object({ Sessions: lenient(link) })),
});

export const collection = z.object({ Members: z.array(link) });

export const session = lenient(link);

const resetAction = z.object({
  target: z.string(),
  "ResetType@Redfish.AllowableValues": lenient(z.array(z.string())),
  "@Redfish.ActionInfo": text,
});
export type ResetAction = z.output<typeof resetAction>;

export const computerSystem = z.object({
  PowerState: text,
  UUID: text,
  Actions: lenient(z.object({ "#ComputerSystem.Reset": lenient(resetAction) })),
});

export const actionInfo = z.object({
  Parameters: lenient(z.array(z.object({ Name: text, AllowableValues: lenient(z.array(z.string())) }))),
});

export const errorMessage = lenient(
  z
    .object({
      error: z.object({ message: text, "@Message.ExtendedInfo": lenient(z.array(z.object({ Message: text }))) }),
    })
    .transform(({ error }) => error["@Message.ExtendedInfo"]?.[0]?.Message ?? error.message),
);
