import { expect, it } from "@jest/globals";
import { parseDomain } from "../../../../../src/drivers/built-in/libvirt/domain-xml.js";
import { claimedVolumes, unsharedVolumes } from "../../../../../src/drivers/built-in/libvirt/own-volumes.js";

const volume = (name: string) => ({ pool: "p", name, path: `/p/${name}` });
const disk = (name: string, exclusive = true, boots = false) => ({
  path: `/p/${name}`,
  boots,
  exclusive,
  backing: [],
});
const mark = { owner: "prod", group: "workers", name: "web-1" };
const nobody = { otherDomains: [], baseImages: [], backingPaths: new Map() };

it("claims neither an installation disc, a longer name's disk nor a detached volume", () => {
  const volumes = ["web-1.iso", "root.img", "web-10.img", "web-1-data.img", "web-1-backup.img"].map(volume);
  const disks = [disk("web-1.iso", false), disk("root.img", true, true), disk("web-10.img"), disk("web-1-data.img")];
  expect(claimedVolumes(volumes, mark, { id: "1", name: "web-1", memoryMib: 1, disks })).toEqual(
    ["root.img", "web-1-data.img"].map(volume),
  );
});

it("does not take a visiting volume for the boot disk of a machine that boots from a shared one", () => {
  const disks = [disk("golden.img", false, true), disk("pvc-7.img")];
  const volumes = ["golden.img", "pvc-7.img"].map(volume);
  expect(claimedVolumes(volumes, mark, { id: "1", name: "web-1", memoryMib: 1, disks })).toEqual([]);
});

const diskXml = (name: string, extra = "", device = "disk") =>
  `<disk device="${device}"><source file="/p/${name}"/>${extra}</disk>`;
const order = (place: number) => `<boot order="${place}"/>`;
const bootDevs = (...devs: string[]) => devs.map((dev) => `<boot dev="${dev}"/>`).join("");
const twoDisks = diskXml("a") + diskXml("b");

it.each<[string, string, string, string[]]>([
  ["only a hard disk", bootDevs("hd"), diskXml("disc", "", "cdrom") + twoDisks, ["a"]],
  ["its second disk", "", diskXml("a") + diskXml("b", order(1)) + `<interface>${order(2)}</interface>`, ["b"]],
  ["a shared disk", bootDevs("hd"), diskXml("a", "<shareable/>") + diskXml("b"), []],
  ["the network", bootDevs("network"), twoDisks, []],
  ["the network, or else a disk", bootDevs("network", "hd"), twoDisks, []],
  ["any disk, or else the network", bootDevs("hd", "network"), twoDisks, []],
  ["a CD-ROM", bootDevs("cdrom"), twoDisks, []],
  ["a kernel on the host", `<kernel>/boot/vmlinuz</kernel>${bootDevs("hd")}`, twoDisks, []],
  ["an interface", "", `${twoDisks}<interface>${order(1)}</interface>`, []],
  ["an interface before a disk", "", `${diskXml("a", order(10))}<interface>${order(9)}</interface>`, []],
  ["a disc before a disk", "", diskXml("a", order(2)) + diskXml("disc", order(1), "cdrom"), []],
  ["a device of the host", "", `${twoDisks}<hostdev>${order(1)}</hostdev>`, []],
])("claims only a certain boot disk of an adopted machine that boots from %s", (_what, os, devices, claimed) => {
  const domain = parseDomain(
    `<domain><name>web-1</name><uuid>1</uuid><os>${os}</os><devices>${devices}</devices></domain>`,
  );
  expect(claimedVolumes(["a", "b", "disc"].map(volume), mark, domain)).toEqual(claimed.map(volume));
});

it("deletes a machine's own chain of overlays, unless another domain uses its top", () => {
  const chain = ["bottom", "top"].map(volume);
  const backingPaths = new Map([["/p/top", "/p/bottom"]]);
  const other = {
    id: "2",
    name: "other",
    memoryMib: 1,
    disks: [{ pool: "p", volume: "top", boots: true, exclusive: true, backing: [] }],
  };
  expect(unsharedVolumes(chain, { ...nobody, backingPaths })).toEqual(chain);
  expect(unsharedVolumes(chain, { ...nobody, backingPaths, otherDomains: [other] })).toEqual([]);
});
