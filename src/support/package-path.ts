import { fileURLToPath } from "node:url";

/** The absolute path of a file that ships in the package. It is the same from src/ and from dist/. */
export function packagePath(relativePath: string): string {
  return fileURLToPath(new URL(`../../${relativePath}`, import.meta.url));
}
