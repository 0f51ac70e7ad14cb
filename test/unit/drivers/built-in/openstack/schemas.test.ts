import { writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { afterEach, expect, it } from "@jest/globals";
import { loadConfig } from "../../../../../src/config/load-config.js";
import { optionsSchema } from "../../../../../src/drivers/built-in/openstack/schemas.js";
import { withConfigDirectory } from "../../../../../src/drivers/kit/config-path.js";
import { packagePath } from "../../../../../src/support/package-path.js";
import { certificateAuthority } from "../../../../support/certificates.js";
import { scratchDirectory } from "../../../../support/scratch.js";

// Laid out as the dashboard's two downloads are.
const WITH_CREDENTIAL = `# A comment of several lines.
clouds:
  openstack:
    
    auth:
      
      auth_url: https://keystone.example.com:5000
      
      application_credential_id: "0123"
      application_credential_secret: "the-secret"
    
    regions:
        
    - RegionOne
        
    interface: "public"
    identity_api_version: 3
    auth_type: "v3applicationcredential"
`;
const WITH_USER = `clouds:
  openstack:
    auth:
      auth_url: https://keystone.example.com:5000/v3
      username: "ops"
      project_id: 1234e567
      project_name: "k8s"
      user_domain_name: "Default"
    region_name: "RegionTwo"
    interface: "internal"
    identity_api_version: 3
`;
const credential = { authUrl: "https://keystone.example.com", applicationCredential: { id: "a", secret: "b" } };

afterEach(() => void delete process.env.OS_APPLICATION_CREDENTIAL_SECRET);

it("loads the example, with the driver's own listLag", async () => {
  process.env.OS_APPLICATION_CREDENTIAL_SECRET = "secret";
  const { drivers } = await loadConfig(packagePath("examples/openstack/kubellows.yaml"));
  expect([...drivers.values()]).toMatchObject([{ use: "openstack", listLagMs: 120_000 }]);
});

it.each([WITH_CREDENTIAL, `\uFEFF${WITH_CREDENTIAL.replaceAll("\n", "\r\n")}`])(
  "reads an application credential's clouds.yaml, however it was saved (%#)",
  (cloudsYaml) => {
    const { auth, ...rest } = optionsSchema.parse({ cloudsYaml });
    expect(auth).toEqual({
      identity: { methods: ["application_credential"], application_credential: { id: "0123", secret: "the-secret" } },
    });
    expect(rest).toMatchObject({
      authUrl: "https://keystone.example.com:5000",
      region: "RegionOne",
      interface: "public",
    });
    expect(rest.tls).toEqual({});
  },
);

it("reads a user's clouds.yaml, and keeps what looks like a number as text", () => {
  const user = { name: "ops", domain: { name: "Default" }, password: "007" };
  const auth = { identity: { methods: ["password"], password: { user } }, scope: { project: { id: "1234e567" } } };
  const typedIn = WITH_USER.replace("      username", "      password: 007\n      username");
  for (const options of [{ cloudsYaml: WITH_USER, password: "007" }, { cloudsYaml: typedIn }]) {
    expect(optionsSchema.parse(options)).toMatchObject({ auth, region: "RegionTwo", interface: "internal" });
  }
});

it.each([
  ["region_name: null\n    regions:\n    interface:\n    verify:\n    cacert: ~", {}],
  ["region-name: RegionTwo", { region: "RegionTwo" }],
  ["endpoint_type: internalURL", { interface: "internal" }],
  ["insecure: true", { tls: { insecure: true } }],
])("reads %j as OpenStack's own clients do", (lines, expected) => {
  const auth = "{ auth-url: https://a.example, application-credential-id: a, application-credential-secret: b }";
  const {
    region,
    interface: kind,
    tls,
  } = optionsSchema.parse({
    cloudsYaml: `clouds:\n  one:\n    auth: ${auth}\n    ${lines}\n`,
  });
  expect({ region, interface: kind, tls }).toEqual({ interface: "public", tls: {}, ...expected });
});

it("logs a user in to the file's default domain", () => {
  const cloudsYaml = WITH_USER.replace('user_domain_name: "Default"', "default_domain_name: corp");
  expect(optionsSchema.parse({ cloudsYaml, password: "p" }).auth).toMatchObject({
    identity: { password: { user: { domain: { name: "corp" } } } },
  });
});

it("follows the file's cacert and verify, unless the options say otherwise", async () => {
  const directory = scratchDirectory();
  const ca = (await certificateAuthority()).cert;
  writeFileSync(join(directory, "ca.pem"), ca);
  const tlsWith = (line: string, options = {}) =>
    withConfigDirectory(
      directory,
      () => optionsSchema.parse({ cloudsYaml: `${WITH_CREDENTIAL}    ${line}`, ...options }).tls,
    );
  expect(tlsWith("cacert: ca.pem")).toEqual({ ca });
  expect(tlsWith("verify: False")).toEqual({ insecure: true });
  expect(tlsWith("cacert: /gone.pem", { tls: { ca } })).toEqual({ ca });
  expect(() => tlsWith("cacert: gone.pem")).toThrow(/cannot be read.*gone.pem/);
  expect(() => tlsWith("cacert: ~/gone.pem")).toThrow(join(homedir(), "gone.pem"));
});

it.each([
  [{}, /is required, unless you give cloudsYaml/],
  [{ ...credential, authUrl: "http://keystone.example.com" }, /must be an https URL/],
  [{ ...credential, password: "x" }, /no effect without cloudsYaml/],
  [{ ...credential, cloudsYaml: WITH_USER }, /cannot go with cloudsYaml/],
  [{ cloudsYaml: "./clouds.yaml" }, /write { file: PATH }/],
  [{ cloudsYaml: "clouds: { one: { profile: vendor } }" }, /auth_url: is required, since profiles are not read/],
  [{ cloudsYaml: WITH_USER.replace("      username", "      password: null\n      username") }, /has no password/],
  [{ cloudsYaml: WITH_USER }, /has no password, which a download leaves out/],
  [{ cloudsYaml: `${WITH_CREDENTIAL}  other: {}` }, /has the clouds openstack, other: set the option cloud/],
  [{ cloudsYaml: WITH_CREDENTIAL.replace("v3applicationcredential", "v3oidcpassword") }, /auth_type: must be/],
  [{ cloudsYaml: WITH_CREDENTIAL.replace('"the-secret"', "the-secret: x") }, /is not valid YAML at line 10/],
])("says what is wrong with options, and quotes no secret (%#)", (options, message) => {
  const { error } = optionsSchema.safeParse(options);
  expect(error?.message).toMatch(message);
  expect(error?.message).not.toContain("the-secret");
});
