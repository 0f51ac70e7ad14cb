import { expect, it } from "@jest/globals";
import { claimedVolumes, unsharedVolumes } from "../../../../src/drivers/libvirt/own-volumes.js";

const volume = (name: string) => ({ pool: "p", name, path: `/p/${name}` });
const disk = (name: string, exclusive = true, hard = exclusive) => ({
  path: `/p/${name}`,
  hard,
  exclusive,
  backing: [],
});
const mark = { owner: "prod", group: "workers", name: "web-1" };
const nobody = { otherDomains: [], baseImages: [], backingPaths: new Map() };

it("claims neither an installation disc, a longer name's disk nor a detached volume", () => {
  const volumes = ["web-1.iso", "root.img", "web-10.img", "web-1-data.img", "web-1-backup.img"].map(volume);
  const disks = [disk("web-1.iso", false), disk("root.img"), disk("web-10.img"), disk("web-1-data.img")];
  expect(claimedVolumes(volumes, mark, { id: "1", name: "web-1", memoryMib: 1, disks })).toEqual(
    ["root.img", "web-1-data.img"].map(volume),
  );
});

it("does not take a visiting volume for the boot disk of a machine that boots from a shared one", () => {
  const disks = [disk("golden.img", false, true), disk("pvc-7.img")];
  const volumes = ["golden.img", "pvc-7.img"].map(volume);
  expect(claimedVolumes(volumes, mark, { id: "1", name: "web-1", memoryMib: 1, disks })).toEqual([]);
});

it("deletes a machine's own chain of overlays, unless another domain uses its top", () => {
  const chain = ["bottom", "top"].map(volume);
  const backingPaths = new Map([["/p/top", "/p/bottom"]]);
  const other = {
    id: "2",
    name: "other",
    memoryMib: 1,
    disks: [{ pool: "p", volume: "top", hard: true, exclusive: true, backing: [] }],
  };
  expect(unsharedVolumes(chain, { ...nobody, backingPaths })).toEqual(chain);
  expect(unsharedVolumes(chain, { ...nobody, backingPaths, otherDomains: [other] })).toEqual([]);
});
