import { expect, it } from "@jest/globals";
import fc from "fast-check";
import { formatDomain, parseDomain } from "../../../../../src/drivers/built-in/libvirt/domain-xml.js";
import { machineSchema } from "../../../../../src/drivers/built-in/libvirt/schemas.js";
import { elementsAt, parseXml, textAt } from "../../../../../src/drivers/kit/xml.js";

const size = { cpus: 2, memoryMib: 512, diskMib: 0 };
const mark = { owner: "prod", group: "workers", name: "n1", pool: "default" };

it("keeps any value as text", () => {
  const pieces = fc.constantFrom(
    "<",
    ">",
    "&",
    '"',
    "'",
    "&amp;",
    "&#60;",
    "]]>",
    "<!--",
    "/>",
    "é",
    "$&",
    "true",
    "1",
  );
  fc.assert(
    fc.property(fc.string({ unit: pieces, minLength: 1 }), (text) => {
      const machine = machineSchema.parse({ baseImage: "base", networks: [{ bridge: text }] });
      const xml = formatDomain({ ...mark, pool: text }, machine, size, `/${text}`);
      expect(textAt(parseXml(xml), "domain/devices/interface/source/@bridge")).toBe(text);
      expect(parseDomain(xml).mark?.pool).toBe(text);
      expect(parseDomain(xml).disks[0].path).toContain(`/${text}/n1-`);
    }),
  );
});

it("keeps the devices of domainXml, and overrides its identity and size", () => {
  const domainXml = `<?xml version="1.0"?><domain type="kvm"><name>golden</name><currentMemory>1</currentMemory>
    <vcpu cpuset="2-9">8</vcpu><devices><hostdev type="pci"/><controller type="scsi" model="lsilogic"/></devices></domain>`;
  const xml = parseXml(formatDomain(mark, machineSchema.parse({ baseImage: "base", domainXml }), size, "/pool"));
  const texts = [
    "name/#text",
    "memory/#text",
    "currentMemory/#text",
    "vcpu/#text",
    "vcpu/@cpuset",
    "devices/hostdev/@type",
  ];
  expect(texts.map((path) => textAt(xml, `domain/${path}`))).toEqual(["n1", "512", undefined, "2", "2-9", "pci"]);
  expect(elementsAt(xml, "domain/devices/controller")).toHaveLength(1);
});

const formatFrom = (inner: string) =>
  formatDomain(mark, machineSchema.parse({ baseImage: "base", domainXml: `<domain>${inner}</domain>` }), size, "/pool");

it("gives each machine its own firmware variables, console port and tap device", () => {
  const xml = formatFrom(`<os><nvram template="/usr/share/VARS.fd">/nvram/golden_VARS.fd</nvram></os><devices>
    <graphics type="vnc" port="5901" autoport="no"/><interface type="bridge"><target dev="golden0"/></interface></devices>`);
  expect(xml).toContain('<nvram template="/usr/share/VARS.fd"/>');
  expect(xml).toContain('<graphics type="vnc"/>');
  expect(xml).not.toContain("golden");
});

it("keeps a CPU topology only if it adds up to the machine's CPUs", () => {
  expect(formatFrom('<cpu><topology sockets="1" cores="1" threads="2"/></cpu>')).toContain("<topology");
  expect(formatFrom('<cpu><topology sockets="2" cores="1" threads="2"/></cpu>')).not.toContain("<topology");
});

it("refuses a disk that every machine would write to, and keeps one that is made for sharing", () => {
  const withDisk = (extra: string) => formatFrom(`<devices><disk><target dev="vdb"/>${extra}</disk></devices>`);
  expect(() => withDisk("")).toThrow("every machine would write to the disk vdb of domainXml");
  for (const extra of ["<readonly/>", "<shareable/>", "<transient/>"]) expect(withDisk(extra)).toContain(extra);
});

it.each([
  [{ domainXml: "<domain><os></domain>" }, "not well-formed"],
  [{ domainXml: "<network/>" }, "one <domain>"],
  [{ memory: 4096 }, "write a size with a unit"],
  [{ pool: "a\nb" }, "one line"],
  [{ networks: [{ network: "a", bridge: "b" }] }, "{ network: NAME } or { bridge: NAME }"],
  [{ image: "base" }, "image"],
])("refuses the machine %j", (fields, message) => {
  expect(machineSchema.safeParse({ baseImage: "base", ...fields }).error?.issues[0].message).toContain(message);
});
