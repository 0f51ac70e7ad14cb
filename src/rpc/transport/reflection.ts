import { readFile } from "node:fs/promises";
import { BinaryReader } from "@bufbuild/protobuf/wire";
import { ReflectionService } from "@grpc/reflection";
import { packagePath } from "../../support/package-path.js";

type Definitions = ConstructorParameters<typeof ReflectionService>[0];

/**
 * Reflection for the named services, from the descriptors that buf builds. Those that proto-loader makes up lack their
 * imports, and grpcurl can neither describe nor call with them.
 */
export async function loadReflection(services: readonly string[]): Promise<ReflectionService> {
  const descriptorSet = new BinaryReader(await readFile(packagePath("proto/descriptors.binpb")));
  const fileDescriptorProtos: Uint8Array[] = [];
  // A FileDescriptorSet has one field: its files.
  while (descriptorSet.pos < descriptorSet.len) {
    descriptorSet.tag();
    fileDescriptorProtos.push(descriptorSet.bytes());
  }
  // The library reads nothing else of a definition.
  const definitions = { all: { fileDescriptorProtos } } as unknown as Definitions;
  return new ReflectionService(definitions, { services: [...services] });
}
