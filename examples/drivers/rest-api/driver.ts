import { defineDriver, DriverError, type CallContext, type CreateRequest, type MachineState } from "kubellows";
import { z } from "zod";

const serverSchema = z.object({ id: z.number().transform(String), name: z.string(), status: z.string() });
const pageSchema = z.object({ servers: z.array(serverSchema), next: z.number().nullable() });
const machineSchema = z.strictObject({ plan: z.string() });

type Server = z.infer<typeof serverSchema>;
type Context = CallContext<z.infer<typeof machineSchema>>;

const STATES: Record<string, MachineState> = { provisioning: "starting", active: "running" };

export default defineDriver({
  kind: "machines",
  optionsSchema: z.strictObject({ url: z.url() }),
  machineSchema,

  open({ url }) {
    const creating = new Map<string, Promise<Server>>();

    async function call(method: string, path: string, signal: AbortSignal, body?: object): Promise<unknown> {
      const headers = { "Content-Type": "application/json" };
      const response = await fetch(new URL(path, url), { method, headers, signal, body: JSON.stringify(body) });
      if (response.ok || (method === "DELETE" && response.status === 404)) return response.json();
      const message = `${method} ${path} answered ${response.status}: ${await response.text()}`;
      // Only where this API says that nothing was created. After any other error, kubellows goes and looks.
      if (response.status === 402) throw new DriverError("out-of-capacity", message);
      if (response.status === 422) throw new DriverError("rejected", message);
      throw new Error(message);
    }

    /** With no tags, the name's prefix is the owner mark. Every page is read: a short list would drop members. */
    async function ownServers({ group, signal }: Context): Promise<Server[]> {
      const servers: Server[] = [];
      for (let after: number | null = 0; after !== null;) {
        const page = pageSchema.parse(await call("GET", `/servers?after=${after}`, signal));
        servers.push(...page.servers);
        after = page.next;
      }
      return servers.filter(({ name }) => name.startsWith(group.namePrefix));
    }

    async function findOrCreate({ name, userData }: CreateRequest, context: Context): Promise<Server> {
      const { group, signal } = context;
      if (!name.startsWith(group.namePrefix)) throw new DriverError("conflict", `${name} is not a name of this group`);
      const existing = (await ownServers(context)).find((server) => server.name === name);
      return (
        existing ?? serverSchema.parse(await call("POST", "/servers", signal, { name, userData, ...group.machine }))
      );
    }

    return {
      async list(context) {
        return (await ownServers(context)).map(({ id, name, status }) => ({
          id,
          name,
          state: STATES[status] ?? "unknown",
          providerId: `example://${id}`,
        }));
      },

      // Looking first cannot see a create that is still on its way, so calls for one name share one attempt.
      async create(request, context) {
        const { name } = request;
        const attempt = creating.get(name) ?? findOrCreate(request, context).finally(() => creating.delete(name));
        creating.set(name, attempt);
        return { id: (await attempt).id };
      },

      // By name, because the id is unknown when the answer to a create was lost, and a name may have been made twice.
      async delete({ name }, context) {
        for (const server of await ownServers(context)) {
          if (server.name === name) await call("DELETE", `/servers/${server.id}`, context.signal);
        }
      },
    };
  },
});
