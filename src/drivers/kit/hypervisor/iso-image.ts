const SECTOR = 2048;
const PATH_TABLE_SIZE = 10;
// After 16 reserved sectors, the two volume descriptors and their terminator.
const FIRST_TREE_SECTOR = 19;
// A tree is two path tables and a root directory.
const TREE_SECTORS = 3;
const FIRST_FILE_SECTOR = FIRST_TREE_SECTOR + 2 * TREE_SECTORS;
// Some readers look ahead, and take an image that ends early for a damaged one.
const TRAILING_SECTORS = 8;

/** One of the two views of the same files. */
interface Tree {
  readonly index: 0 | 1;
  readonly encode: (text: string) => Buffer;
  readonly nameOf: (file: string) => string;
}

interface Extent {
  readonly name: string;
  readonly sector: number;
  readonly content: Buffer;
}

const PRIMARY: Tree = {
  index: 0,
  encode: (text) => Buffer.from(text, "ascii"),
  nameOf: (file) => `${file.toUpperCase().replace(/\W/g, "_")}.;1`,
};

// Plain ISO 9660 has neither hyphens nor lower case, so guests find `user-data` through Joliet.
const JOLIET: Tree = { index: 1, encode: (text) => Buffer.from(text, "utf16le").swap16(), nameOf: (file) => file };

/** An ISO 9660 image of a few files with short ASCII names. The same input gives the same bytes. */
export function isoImage(label: string, files: Readonly<Record<string, string>>): Buffer {
  let sectors = FIRST_FILE_SECTOR;
  const extents = Object.entries(files)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, text]) => {
      const extent = { name, sector: sectors, content: Buffer.from(text) };
      sectors += Math.ceil(extent.content.length / SECTOR);
      return extent;
    });
  const image = Buffer.alloc((sectors + TRAILING_SECTORS) * SECTOR);
  for (const tree of [PRIMARY, JOLIET]) writeTree(image, tree, label, extents);
  image.write("\xffCD001\x01", 18 * SECTOR, "latin1");
  for (const { sector, content } of extents) content.copy(image, sector * SECTOR);
  return image;
}

/** The offsets are those of ECMA-119, sections 8.4 and 9.4. */
function writeTree(image: Buffer, tree: Tree, label: string, extents: readonly Extent[]): void {
  const sectorAt = (sector: number): Buffer => image.subarray(sector * SECTOR, (sector + 1) * SECTOR);
  const littleTable = FIRST_TREE_SECTOR + tree.index * TREE_SECTORS;
  const bigTable = littleTable + 1;
  const root = littleTable + 2;
  const rootRecord = (name: number): Buffer => directoryRecord(Buffer.of(name), root, SECTOR, true);

  const descriptor = sectorAt(16 + tree.index);
  descriptor[0] = tree.index + 1;
  descriptor.write("CD001\x01", 1);
  descriptor.fill(tree.encode(" "), 8, 72).fill(tree.encode(" "), 190, 813);
  tree.encode(label).copy(descriptor, 40);
  writeBothEndian(descriptor, 80, 4, image.length / SECTOR);
  if (tree === JOLIET) descriptor.write("%/E", 88);
  writeBothEndian(descriptor, 120, 2, 1);
  writeBothEndian(descriptor, 124, 2, 1);
  writeBothEndian(descriptor, 128, 2, SECTOR);
  writeBothEndian(descriptor, 132, 4, PATH_TABLE_SIZE);
  descriptor.writeUInt32LE(littleTable, 140);
  descriptor.writeUInt32BE(bigTable, 148);
  rootRecord(0).copy(descriptor, 156);
  for (const date of [813, 830, 847, 864]) descriptor.fill("0", date, date + 16);
  descriptor[881] = 1;

  sectorAt(littleTable).set([1, 0, root, 0, 0, 0, 1, 0]);
  sectorAt(bigTable).set([1, 0, 0, 0, 0, root, 0, 1]);
  const records = extents.map(({ name, sector, content }) =>
    directoryRecord(tree.encode(tree.nameOf(name)), sector, content.length, false),
  );
  sectorAt(root).set(Buffer.concat([rootRecord(0), rootRecord(1), ...records]));
}

function directoryRecord(name: Buffer, sector: number, size: number, isDirectory: boolean): Buffer {
  const record = Buffer.alloc(34 + name.length - (name.length % 2));
  record[0] = record.length;
  writeBothEndian(record, 2, 4, sector);
  writeBothEndian(record, 10, 4, size);
  // 1 January 2000.
  record.set([100, 1, 1], 18);
  record[25] = isDirectory ? 2 : 0;
  writeBothEndian(record, 28, 2, 1);
  record[32] = name.length;
  name.copy(record, 33);
  return record;
}

function writeBothEndian(target: Buffer, offset: number, bytes: number, value: number): void {
  target.writeUIntLE(value, offset, bytes);
  target.writeUIntBE(value, offset + bytes, bytes);
}
