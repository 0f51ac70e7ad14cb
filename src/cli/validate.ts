import { loadConfig } from "../config/load-config.js";
import { plainText, plural } from "../support/text.js";
import { checkCredentialFiles } from "./check-credential-files.js";

/** Checks a configuration without opening a driver or a connection. A bad one is thrown as a ConfigError. */
export async function validate(flags: { readonly config: string }): Promise<number> {
  const config = await loadConfig(flags.config);
  await checkCredentialFiles(config);
  const { groups, drivers, warnings } = config;
  for (const warning of warnings) process.stderr.write(`warning: ${warning}\n`);
  const counts = [plural(groups.length, "group"), plural(drivers.length, "driver"), plural(warnings.length, "warning")];
  process.stdout.write(`${plainText(flags.config)} is valid: ${counts.join(", ")}\n`);
  return 0;
}
