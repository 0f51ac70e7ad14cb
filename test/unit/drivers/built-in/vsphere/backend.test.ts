import { text } from "node:stream/consumers";
import { afterEach, expect, it } from "@jest/globals";
import { loadConfig } from "../../../../../src/config/load-config.js";
import driver from "../../../../../src/drivers/built-in/vsphere/index.js";
import { machineSchema } from "../../../../../src/drivers/built-in/vsphere/schemas.js";
import { isPodVolume } from "../../../../../src/drivers/built-in/vsphere/vm-actions.js";
import { namePrefixOf } from "../../../../../src/drivers/runtime/driver-group.js";
import { packagePath } from "../../../../../src/support/package-path.js";
import { openHypervisor, refusal } from "../../../../support/hypervisor.js";
import { listen } from "../../../../support/wire-server.js";

const machine = { template: "/DC/vm/debian", folder: "/DC/vm/k8s", resourcePool: "/DC/host/C/Resources" };
const name = `${namePrefixOf("prod", "workers")}a`;

const property = (path: string, value: string) =>
  `<propSet><name>${path}</name><val xsi:type="xsd:string">${value}</val></propSet>`;
const missing = (fault: string, path = "name") =>
  `<missingSet><path>${path}</path><fault><fault xsi:type="${fault}"/><localizedMessage/></fault></missingSet>`;
const page = (...vms: string[]) =>
  `<returnval>${vms.map((vm, index) => `<objects><obj type="VirtualMachine">vm-${index}</obj>${vm}</objects>`).join("")}</returnval>`;
const fault = (type: string, detail = "") =>
  `<soapenv:Fault><faultstring>no</faultstring><detail><${type}Fault xsi:type="${type}">${detail}</${type}Fault></detail></soapenv:Fault>`;
const beingCloned = property("name", name) + property("runtime.connectionState", "connected");

/** A vCenter that gives these pages to listings, in turn. The simulator never gives most of them. */
async function vcenterWith(pages: string[], apiType = "VirtualCenter", path = "") {
  const services = ["rootFolder", "propertyCollector", "viewManager", "sessionManager", "searchIndex"];
  const content = services.map((service) => `<${service} type="Service">${service}</${service}>`).join("");
  const answers: Record<string, string> = {
    RetrieveServiceContent: `<returnval>${content}<about><apiType>${apiType}</apiType></about></returnval>`,
    CreateContainerView: '<returnval type="ContainerView">view-1</returnval>',
    FindByInventoryPath: '<returnval type="Folder">group-1</returnval>',
  };
  const calls: string[] = [];
  const { url } = await listen((request, response) => {
    void text(request).then((body) => {
      const method = /Body><(\w+)/.exec(body)![1];
      calls.push(method);
      if (request.url !== "/sdk") return response.writeHead(404).end();
      const answer = method.includes("RetrieveProperties")
        ? pages.length > 1
          ? pages.shift()!
          : pages[0]
        : (answers[method] ?? "");
      if (answer.startsWith("<html")) return response.writeHead(503).end(answer);
      const isFault = answer.startsWith("<soapenv:Fault");
      const inner = isFault ? answer : `<${method}Response xmlns="urn:vim25">${answer}</${method}Response>`;
      response.writeHead(isFault ? 500 : 200, { "Set-Cookie": 'vmware_soap_session="s"; Path=/' });
      response.end(
        `<?xml version="1.0"?>\n<soapenv:Envelope>\n<soapenv:Body>\n${inner}\n</soapenv:Body>\n</soapenv:Envelope>`,
      );
    });
  });
  const vsphere = await openHypervisor(
    driver,
    { url: new URL(url).origin + path, username: "user", password: "password" },
    machine,
  );
  // This vCenter has no template, which only the first listing that gets so far tells.
  const list = () =>
    vsphere
      .list()
      .catch((error: Error) => (/machine.template/.test(error.message) ? vsphere.list() : Promise.reject(error)));
  return { list, logins: () => calls.filter((call) => call === "Login").length };
}

afterEach(() => void delete process.env.VSPHERE_PASSWORD);

it.each([
  ["a fault", [fault("NotAuthenticated")]],
  ["a missing property", [page(missing("NotAuthenticated"))]],
  ["a view that is gone", [fault("ManagedObjectNotFound", '<obj type="ContainerView">view-1</obj>')]],
  ["a fault on the second page", ["<returnval><token>1</token></returnval>", fault("NotAuthenticated")]],
])("an expired session that shows as %s is renewed, and never gives an empty listing", async (_face, pages) => {
  const vcenter = await vcenterWith([...pages, page(beingCloned)]);
  expect(await vcenter.list()).toMatchObject([{ name }]);
  expect(vcenter.logins()).toBe(2);
  await expect((await vcenterWith(pages)).list()).rejects.toThrow(/NotAuthenticated|ManagedObjectNotFound/);
});

it("a VM whose mark cannot be read is unknown if its name is the group's, and one that has just gone is skipped", async () => {
  const inaccessible = (name: string) => property("name", name) + property("runtime.connectionState", "inaccessible");
  const vcenter = await vcenterWith([
    page(beingCloned, inaccessible(`${name}b`), inaccessible("database"), missing("ManagedObjectNotFound")),
  ]);
  expect(await vcenter.list()).toMatchObject([
    { name, state: "unknown", error: { message: expect.stringContaining("as during a clone") } },
    { name: `${name}b`, state: "unknown", error: { message: "vCenter shows it as inaccessible" } },
  ]);
});

it("a running VM of which only the mark fails to be read is unknown, and not a stranger's", async () => {
  const running = beingCloned + property("config.uuid", "42") + property("runtime.powerState", "poweredOn");
  const listWith = async (type: string) =>
    (await vcenterWith([page(running + missing(type, 'config.extraConfig["kubellows.mark"]'))])).list();
  expect(await listWith("SystemError")).toMatchObject([
    { name, state: "unknown", error: { message: expect.stringContaining("failed to read its config.extraConfig") } },
  ]);
  expect(await listWith("InvalidProperty")).toEqual([]);
});

it("a listing fails if a page that was promised does not come", async () => {
  const vcenter = await vcenterWith(["<returnval><token>1</token></returnval>", ""]);
  await expect(vcenter.list()).rejects.toThrow("promised another page");
});

it.each(["/", "/sdk", "/ui/", "/ui/app/home"])("a url that ends in %s leads to the API", async (path) => {
  expect(await (await vcenterWith([page(beingCloned)], "VirtualCenter", path)).list()).toHaveLength(1);
});

it.each([
  ["[ssd] kubevols/data.vmdk", true],
  ["[vsan] 3d6b8e5a-10c4-77aa-51f2-0cc47a6d5e10/kubernetes-dynamic-pvc-8e2f.vmdk", true],
  ["[ssd] prod-workers-a/prod-workers-a.vmdk", false],
])("whether the disk %s is a pod's, and outlives its VM: %s", (file, expected) => {
  expect(isPodVolume({ "@xsi:type": "VirtualDisk", backing: { fileName: { "#text": file } } })).toBe(expected);
});

it.each([
  ["a VM with no name", page(missing("SystemError")), /does not give the name of vm-0/],
  ["a proxy's error page", "<html><body>Service Unavailable", /with 503, and not in vCenter's SOAP/],
  [
    "a missing privilege",
    fault("NoPermission", '<object type="Folder">group-d1</object><privilegeId>System.View</privilegeId>'),
    /lacks System.View on group-d1/,
  ],
])("a listing fails on %s", async (_case, answer, message) => {
  await expect((await vcenterWith([answer])).list()).rejects.toThrow(message);
});

it("an ESXi host is told from a vCenter before the password is sent", async () => {
  const host = await vcenterWith([], "HostAgent");
  await expect(host.list()).rejects.toMatchObject(refusal("rejected", /is not a vCenter/));
  expect(host.logins()).toBe(0);
});

it("a bare name is refused where a path is needed", () => {
  expect(machineSchema.safeParse({ ...machine, template: "debian" }).error?.message).toContain("whole inventory path");
});

it("the example loads", async () => {
  process.env.VSPHERE_PASSWORD = "secret";
  const { groups } = await loadConfig(packagePath("examples/vsphere/kubellows.yaml"));
  expect(groups[0].machine).toMatchObject({ folder: "/dc1/vm/k8s", fullClone: true });
});
