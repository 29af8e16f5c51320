// node webassembly.mjs PACKAGE SCRIPT: runs SCRIPT under MicroPython's WebAssembly build with ulab.
// The build has no access to the disk, so Python sources under the working directory are copied
// in, and every other file there becomes a device that reads or appends to the real one.
import fs from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";

const [folder, script] = process.argv.slice(2);
const { loadMicroPython } = await import(pathToFileURL(path.join(folder, "micropython.mjs")));
const python = await loadMicroPython({
  url: path.join(folder, "micropython-ulab.wasm"),
  heapsize: 16 << 20,
  pystack: 1 << 16, // a table literal is built on this stack
});
const { FS } = python;

function forward(name, minor) {
  const device = FS.makedev(100, minor);
  const reader = fs.openSync(name, "r");
  const writer = fs.openSync(name, "a");
  FS.registerDevice(device, {
    read: (_, heap, offset, length) => fs.readSync(reader, heap, offset, length, null),
    write: (_, heap, offset, length) => fs.writeSync(writer, heap, offset, length),
  });
  FS.mkdev(name, device);
}

FS.mkdir("/script");
FS.chdir("/script");
for (const [index, name] of fs.readdirSync(".", { recursive: true }).sort().entries()) {
  if (fs.statSync(name).isDirectory()) FS.mkdir(name);
  else if (name.endsWith(".py")) FS.writeFile(name, fs.readFileSync(name));
  else forward(name, index);
}

try {
  python.runPython(fs.readFileSync(script, "utf8"));
  // Garbage is collected only when Python returns to us, so take one step at a time.
  do python.runPython("more = next(steps, steps) is not steps");
  while (python.globals.get("more"));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
