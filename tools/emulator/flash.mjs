// The Pico's flash chip. rp2040js has none behind its SSI, so this stands in for the two boot ROM
// routines that write to it.

export const XIP_BASE = 0x10000000;
const FLASH_BYTES = 2 << 20;
const UF2_MAGIC = 0x0a324655;

/** The flash's content after `image`, a .uf2 or a .bin, was written to it. */
export function flashed(image) {
  const flash = new Uint8Array(FLASH_BYTES).fill(0xff);
  if (image.readUInt32LE(0) !== UF2_MAGIC) {
    flash.set(image);
    return flash;
  }
  for (let block = 0; block < image.length; block += 512) {
    const address = image.readUInt32LE(block + 12);
    const length = image.readUInt32LE(block + 16);
    flash.set(image.subarray(block + 32, block + 32 + length), address - XIP_BASE);
  }
  return flash;
}

export class FlashWriter {
  writes = 0;
  /** The value of `writes` at which the power fails, half-way through that write. */
  tearAt = -1;

  constructor(bootrom) {
    this.erase = romFunction(bootrom, "RE");
    this.program = romFunction(bootrom, "RP");
  }

  /** Does the call at the program counter. Returns false if the power failed during it. */
  call(mcu) {
    const { core, flash } = mcu;
    const [offset, second, third] = core.registers;
    const torn = ++this.writes === this.tearAt;
    if (core.PC === this.erase) {
      flash.fill(0xff, offset, offset + (torn ? second / 2 : second));
    } else {
      const length = torn ? third / 2 : third;
      for (let i = 0; i < length; i++) flash[offset + i] &= mcu.readUint8(second + i);
    }
    core.PC = core.LR & ~1;
    return !torn;
  }
}

function romFunction(bootrom, tag) {
  for (let entry = bootrom.readUInt16LE(0x14); bootrom.readUInt16LE(entry); entry += 4) {
    if (bootrom.toString("latin1", entry, entry + 2) === tag) {
      return bootrom.readUInt16LE(entry + 2) & ~1;
    }
  }
  throw new Error(`the boot ROM has no function ${tag}`);
}
