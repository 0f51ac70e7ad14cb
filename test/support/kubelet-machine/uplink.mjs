// A machine's only way out: it offers the API server's port inside, and passes connections to the test's Unix socket.
// It ends, and the machine with it, when the power button is pressed or the test has gone.
import { existsSync } from "node:fs";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";

const { API_PORT, API_SOCKET, POWER_SOCKET } = process.env;

createServer((inside) => pipeline(inside, connect(API_SOCKET), inside, () => {})).listen(Number(API_PORT), "127.0.0.1");

connect(POWER_SOCKET)
  .on("close", () => process.exit())
  .resume();
setInterval(() => existsSync("power-button") && process.exit(), 100);
