import { z } from "zod";

// BMCs stray from the standard in many ways, so a part that is not as expected counts as absent.
const lenient = <Value>(schema: z.ZodType<Value>): z.ZodType<Value | undefined> => schema.optional().catch(undefined);

const text = lenient(z.string());
const link = z.object({ "@odata.id": z.string() }).transform((target) => target["@odata.id"]);

export const serviceRoot = z.object({
  Systems: lenient(link),
  Links: lenient(z.object({ Sessions: lenient(link) })),
});

export const collection = z.object({ Members: z.array(link), "Members@odata.nextLink": text });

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

// iLO spells the id's key its own way, and gives no text but the arguments.
const message = z
  .object({ MessageId: text, MessageID: text, Message: text, MessageArgs: lenient(z.array(z.coerce.string())) })
  .transform(({ MessageId, MessageID, Message, MessageArgs }) => ({
    id: MessageId ?? MessageID,
    text: Message ?? MessageArgs?.join(", "),
  }));
const messages = lenient(z.union([z.array(message), message.transform((one) => [one])]));
const errorBody = z.object({ code: text, message: text, "@Message.ExtendedInfo": messages });

type Complaint = z.output<typeof message>;

/** What an error's body says: its details, or failing these its summary. */
export const complaints = z
  .union([z.object({ error: errorBody }).transform(({ error }) => error), errorBody])
  .transform(({ code, message, "@Message.ExtendedInfo": details }): Complaint[] =>
    details?.some(({ id, text }) => id ?? text) ? details : [{ id: code, text: message }],
  )
  .catch([]);
