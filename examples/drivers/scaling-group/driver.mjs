import { Fleet } from "./fleet.mjs";

const STATES = { Pending: "starting", InService: "running", Terminating: "stopping" };

export default {
  kind: "scaling-group",

  open() {
    // One fleet for each name prefix keeps owners and groups apart.
    const fleets = new Map();
    const fleetOf = ({ namePrefix }) => fleets.get(namePrefix) ?? fleets.set(namePrefix, new Fleet()).get(namePrefix);
    const liveIn = async (fleet) => (await fleet.describe()).instances.filter((one) => one.lifecycle !== "Terminating");

    return {
      async list({ group }) {
        const { capacity, soldOut, instances } = await fleetOf(group).describe();
        return {
          desiredSize: capacity,
          machines: instances.map(({ id, lifecycle }) => ({
            name: id,
            providerId: `fleet://${id}`,
            state: STATES[lifecycle] ?? "unknown",
          })),
          // This makes the autoscaler turn to another group at once, instead of waiting for machines that never come.
          error: soldOut ? { code: "out-of-capacity", message: "the zone is sold out" } : undefined,
        };
      },

      // The fleet would pick a victim that nobody has drained, so the live machines are counted afresh.
      async resize(size, { group }) {
        const { length } = await liveIn(fleetOf(group));
        if (size < length) throw Object.assign(new Error(`${length} machines are live`), { driverCode: "rejected" });
        await fleetOf(group).setCapacity(size);
      },

      // The fleet lowers its capacity on every call, so a machine that is gone or going is skipped.
      async delete({ name }, { group }) {
        const fleet = fleetOf(group);
        if ((await liveIn(fleet)).some(({ id }) => id === name)) await fleet.terminateAndDecrement(name);
      },
    };
  },
};
