import { randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, open, readdir, readFile, rename, rm, stat, symlink, writeFile } from "node:fs/promises";
import { connect, createServer } from "node:net";
import { hostname, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { plainText } from "../support/text.js";

// The lock is a listening Unix socket, because the kernel knows whether its process lives: a killed one refuses
// connections at once, and a stopped one still queues them. Process ids and timestamps cannot tell the two apart, least
// of all between containers. Each contender shows a socket of its own and then looks for others, so of two at least
// one sees the other. No name is used twice, so removing a dead one cannot hit a live one.

const ATTEMPTS = 40;
const LONGEST_PAUSE_MS = 100;
// A socket's whole path may have 103 bytes on macOS, and Node cuts off a longer one without a word.
const LONGEST_SOCKET_DIRECTORY = 80;

type Release = () => Promise<void>;

export interface DirectoryLock {
  /** False once its socket has been deleted or replaced by a copy. */
  isHeld(): Promise<boolean>;
  readonly release: Release;
}

interface Place {
  readonly path: string;
  /** Leads to the same directory, and is short enough for a socket. */
  readonly shortPath: string;
}

/** Keeps every other process on this machine out of the state directory, until released or until this one ends. */
export async function lockDirectory(directory: string): Promise<DirectoryLock> {
  const path = resolve(directory, "lock");
  await mkdir(path, { recursive: true, mode: 0o700 });
  return withShortPath(path, async (shortPath) => {
    const place = { path, shortPath };
    let holder: string | undefined;
    for (let attempt = 0; attempt < ATTEMPTS && !holder; attempt++) {
      const id = randomBytes(8).toString("hex");
      const release = await showSocket(place, id);
      try {
        const rivals = await liveRivals(place, id);
        if (rivals.length === 0) {
          await writeFile(join(path, `${id}.holder`), `process ${process.pid} on ${hostname()}`);
          const socket = join(path, `${id}.sock`);
          const { ino } = await stat(socket);
          return { isHeld: async () => (await stat(socket).catch(() => undefined))?.ino === ino, release };
        }
        holder = await holderAmong(place, rivals);
      } catch (error) {
        await release();
        throw error;
      }
      await release();
      // The rival is starting too, and may have stepped back as well.
      if (!holder) await setTimeout(randomInt(LONGEST_PAUSE_MS));
    }
    throw new Error(
      `it is locked by another kubellows (${holder ?? "still starting"}). Stop that one, or give each a directory of its own.`,
    );
  });
}

async function showSocket({ path, shortPath }: Place, id: string): Promise<Release> {
  const server = createServer((connection) => connection.destroy()).unref();
  const release = async (): Promise<void> => {
    await new Promise((closed) => server.close(closed));
    await removeContender(path, id);
  };
  // A socket looks dead between bind and listen, so it gets its real name only afterwards.
  server.listen({ path: join(shortPath, `${id}.new`), writableAll: true });
  await once(server, "listening");
  await rename(join(path, `${id}.new`), join(path, `${id}.sock`)).catch(async (error: unknown) => {
    await release();
    throw error;
  });
  return release;
}

/** Also clears away the dead ones. */
async function liveRivals({ path, shortPath }: Place, ownId: string): Promise<string[]> {
  const live: string[] = [];
  for (const name of await readdir(path)) {
    const id = /^([0-9a-f]{16})\.sock$/.exec(name)?.[1];
    if (id === undefined || id === ownId) continue;
    if (await isListening(join(shortPath, name))) live.push(id);
    else await removeContender(path, id);
  }
  return live;
}

async function isListening(socketPath: string): Promise<boolean> {
  const socket = connect(socketPath);
  try {
    await once(socket, "connect");
    return true;
  } catch (error) {
    // Anything else, such as the full queue of a stopped process, is no proof of death.
    return !["ECONNREFUSED", "ENOENT", "ENOTSOCK"].includes((error as NodeJS.ErrnoException).code ?? "");
  } finally {
    socket.destroy();
  }
}

async function holderAmong({ path }: Place, ids: readonly string[]): Promise<string | undefined> {
  const notes = await Promise.all(ids.map((id) => readFile(join(path, `${id}.holder`), "utf8").catch(() => "")));
  return notes.map((note) => plainText(note, 120)).find((note) => note !== "");
}

async function removeContender(path: string, id: string): Promise<void> {
  for (const ending of ["holder", "sock"]) await rm(join(path, `${id}.${ending}`), { force: true });
}

async function withShortPath<T>(path: string, use: (shortPath: string) => Promise<T>): Promise<T> {
  if (Buffer.byteLength(path) <= LONGEST_SOCKET_DIRECTORY) return use(path);
  if (process.platform === "linux") {
    // This needs no writable temporary directory, which a container may lack.
    const handle = await open(path, "r");
    return use(`/proc/self/fd/${handle.fd}`).finally(() => handle.close());
  }
  const temporary = await mkdtemp(join(tmpdir(), "lock-"));
  try {
    await symlink(path, join(temporary, "to"));
    return await use(join(temporary, "to"));
  } finally {
    await rm(temporary, { recursive: true, force: true });
  }
}
