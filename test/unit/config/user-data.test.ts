import { describe, expect, it } from "@jest/globals";
import { directoryWith, problemsOf, read } from "./fixtures.js";

async function compile(userData: unknown, more = {}) {
  const compiled = (await read({ group: { userData }, ...more })).groups[0]?.userData;
  if (!compiled) throw new Error("the group has no user data");
  return compiled;
}

describe("user data", () => {
  const template = {
    labels: {
      "example.com/tier": "batch",
      "node-role.kubernetes.io/worker": "",
      "node-restriction.kubernetes.io/team": "a",
      "k8s.io/a": "a",
      "topology.kubernetes.io/zone": "z",
      "pool.node.kubernetes.io/a": "",
    },
    taints: ["a=b:NoSchedule", "c:NoExecute"],
  };

  it.each([
    ["name", "m1"],
    ["group", "workers"],
    ["cluster", "prod"],
    ["labels", "example.com/tier=batch,topology.kubernetes.io/zone=z,pool.node.kubernetes.io/a="],
    ["labelsJson", '{"example.com/tier":"batch","topology.kubernetes.io/zone":"z","pool.node.kubernetes.io/a":""}'],
    ["taints", "a=b:NoSchedule,c:NoExecute"],
    ["taintsJson", '[{"key":"a","value":"b","effect":"NoSchedule"},{"key":"c","effect":"NoExecute"}]'],
  ])("has kubellows.%s filled in", async (variable, value) => {
    const userData = await compile(`{{ kubellows.${variable} }} {{kubellows.${variable}}}`, { template });
    expect(userData.render({ name: "m1" })).toBe(`${value} ${value}`);
    expect(userData.usesJoinToken).toBe(false);
  });

  it("is never rendered without the join token that it needs", async () => {
    const userData = await compile("--token {{ kubellows.joinToken }}", { top: { kubernetes: { inCluster: true } } });
    expect(userData.usesJoinToken).toBe(true);
    expect(userData.render({ name: "m1", joinToken: "a.$&" })).toBe("--token a.$&");
    expect(() => userData.render({ name: "m1" })).toThrow("needs a value for joinToken");
  });

  it("keeps shell and Jinja syntax", async () => {
    const text = "${HOME} $(id) $$ {{ ds.meta_data.name }} {% if a %}{{ 'kubellows.dev/gpu' }}{% endif %}\n";
    expect((await compile(text)).render({ name: "m1" })).toBe(text);
  });

  it("from a file that was saved on Windows is a script that runs", async () => {
    const directory = directoryWith({ "join.sh": "\uFEFF#!/bin/sh\r\necho {{ kubellows.name }}\r\n" });
    expect((await compile({ file: "join.sh" }, { directory })).render({ name: "m1" })).toBe("#!/bin/sh\necho m1\n");
  });

  it("can come from the environment", async () => {
    process.env.KUBELLOWS_TEST_USER_DATA = "in {{ kubellows.group }}";
    expect((await compile({ env: "KUBELLOWS_TEST_USER_DATA" })).render({ name: "m1" })).toBe("in workers");
  });

  it("is refused for an unknown variable or a filter", async () => {
    const userData = "a\n{{ kubellows.token }}\n{{ kubellows.name | upper }}";
    expect(await problemsOf(read({ group: { userData } }))).toEqual([
      "groups[0].userData: line 2 of the template: unknown variable kubellows.token; did you mean joinToken?",
      "groups[0].userData: line 3 of the template: write exactly {{ kubellows.name }}, with no filter",
    ]);
  });
});
