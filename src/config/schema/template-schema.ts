import { z } from "zod";
import { quantity } from "./quantity-schema.js";

const NAME = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const SUBDOMAIN = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/;
const NAME_RULE = "up to 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit";

export const LABEL_KEY_RULE = `must be a name of ${NAME_RULE}, after an optional lower-case prefix such as example.com/`;

/** Whether Kubernetes takes this as the key of a label or a taint. */
export function isLabelKey(key: string): boolean {
  const slash = key.indexOf("/");
  return NAME.test(key.slice(slash + 1)) && (slash < 0 || (slash <= 253 && SUBDOMAIN.test(key.slice(0, slash))));
}

export const labelKey = z.string().refine(isLabelKey, LABEL_KEY_RULE);

const labelValue = z
  .string()
  .refine((value) => value === "" || NAME.test(value), `must be empty, or ${NAME_RULE}`)
  // An editor should not flag an unquoted 1.10 or true, which are read as text.
  .meta({ type: ["string", "number", "boolean", "null"] });

const taint = z
  .preprocess(
    (value, context) => {
      if (typeof value !== "string") return value;
      const parts = /^(?<key>[^=:]*)(?:=(?<value>[^:]*))?:(?<effect>[^:]*)$/.exec(value)?.groups;
      if (!parts) context.addIssue("must be key=value:Effect or key:Effect, such as dedicated=batch:NoSchedule");
      return { ...parts };
    },
    z.strictObject({
      key: labelKey.describe("The taint's key."),
      value: labelValue.optional().describe("The taint's value."),
      effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]).describe("What it does to other pods."),
    }),
  )
  .meta({ type: ["object", "string"], pattern: ":(NoSchedule|PreferNoSchedule|NoExecute)$" });

const resources = z
  .object({
    cpu: quantity("cores").optional().describe("Cores, such as 4 or 500m."),
    memory: quantity("bytes").optional().describe("A size such as 16Gi."),
    "ephemeral-storage": quantity("bytes").optional().describe("A size such as 100Gi."),
    pods: quantity("pieces").optional().describe("A number of pods. The capacity's default is 110."),
    "hugepages-2Mi": quantity("bytes").optional().describe("Memory in pages of 2Mi."),
    "hugepages-1Gi": quantity("bytes").optional().describe("Memory in pages of 1Gi."),
  })
  .catchall(quantity("any"));

export const STANDARD_RESOURCES = Object.keys(resources.shape);

export const templateSchema = z.strictObject({
  capacity: resources.describe("One Node's resources, extended ones such as nvidia.com/gpu included."),
  reserved: resources.prefault({}).describe("What pods cannot use. Allocatable is capacity less this."),
  labels: z.record(z.string(), labelValue.default("")).prefault({}).describe("The labels of each Node."),
  taints: z.array(taint).prefault([]).describe("The taints of each Node, as maps or as key=value:Effect."),
  startupTaints: z.array(taint).prefault([]).describe("Taints that a Node registers with, and that a daemon lifts."),
});
