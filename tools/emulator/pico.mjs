// An emulated Raspberry Pi Pico that mpremote reaches on a socket. docs/emulator.md is its manual.

import fs from "node:fs";
import net from "node:net";
import readline from "node:readline";
import { parseArgs } from "node:util";
import { GPIOPinState } from "rp2040js";
import { Board } from "./board.mjs";
import { flashed } from "./flash.mjs";
import { Multiplexer } from "./multiplexer.mjs";

const USAGE = "usage: node pico.mjs IMAGE BOOTROM [--port N] [--csv FILE] [--select 2,3,4,5]";
const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    port: { type: "string", default: "0" },
    csv: { type: "string" },
    select: { type: "string", default: "2,3,4,5" },
  },
});
if (positionals.length !== 2) {
  console.error(USAGE);
  process.exit(2);
}

const [image, bootrom] = positionals.map((path) => fs.readFileSync(path));
const multiplexer = new Multiplexer(options.select.split(",").map(Number));
if (options.csv) multiplexer.load(options.csv);
const board = new Board(flashed(image), bootrom, multiplexer);

/** Each line of standard input is one of these, and gets one line of JSON in answer. */
const commands = {
  power: () => board.powerCycle(),
  writes: () => board.flashWriter.writes,
  tear: (n) => (board.flashWriter.tearAt = board.flashWriter.writes + Number(n)),
  save: (path) => fs.writeFileSync(path, board.flash),
  flash: (path) => board.powerCycle(flashed(fs.readFileSync(path))),
  csv: (path) => multiplexer.load(path),
  offset: (text) => void multiplexer.offsets.set(...text.split(" ").map(Number)),
  nopio: () => void (multiplexer.ignoresPio = true),
  pin: (number) => board.mcu.gpio[number].value === GPIOPinState.High,
  stall: () => (board.hostReads = false),
  read: () => (board.hostReads = true),
  uart: () => Buffer.concat(uartOutput.splice(0)).toString("hex"),
  time: () => board.clock.nanos / 1e9,
  scans: () => [multiplexer.row, board.clock.nanos / 1e9],
  asleep: () => board.asleepNs / 1e9,
};
const uartOutput = [];
board.on("uart", (bytes) => uartOutput.push(bytes));

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const [name, ...words] = line.trim().split(" ");
  try {
    if (!Object.hasOwn(commands, name)) throw new Error(`try ${Object.keys(commands).join(", ")}`);
    console.log(JSON.stringify(commands[name](words.join(" ")) ?? null));
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
  }
});

let client = null;
board.on("usb", (bytes) => client?.write(bytes));
board.on("reset", () => client?.destroy()); // as a real USB port vanishes

const server = net.createServer({ noDelay: true }, (socket) => {
  client?.destroy();
  client = socket;
  socket.on("data", (bytes) => board.receive(bytes));
  socket.on("error", () => socket.destroy());
});

function run() {
  const sleptMs = board.runSlice();
  if (sleptMs >= 2) setTimeout(run, sleptMs);
  else setImmediate(run);
}

server.listen(Number(options.port), "127.0.0.1", () => {
  console.log(`socket://127.0.0.1:${server.address().port}`);
  run();
});
