// An analog multiplexer in front of ADC0, whose inputs play the rows of a CSV of 12-bit counts.

import fs from "node:fs";
import { GPIOPinState } from "rp2040js";

// The RP2040's converter, as five measured chips show it: these codes are too wide, by these counts.
const WIDE_CODES = [[511, 9], [1535, 8], [2559, 9], [3583, 8]];
const OFFSET = 17;
const FUNCTION_PIO0 = 6;

function convert(level) {
  let code = Math.round(level) + OFFSET;
  for (const [wide, extra] of WIDE_CODES) if (code > wide) code = Math.max(wide, code - extra);
  return Math.max(0, Math.min(4095, code));
}

export class Multiplexer {
  rows = [];
  row = 0;
  /** Counts added to an input, by its number. */
  offsets = new Map();
  /** While true, a select pin that PIO drives reads as low: a board on which DMA scans fail. */
  ignoresPio = false;
  #lastInput = -1;

  constructor(selectPins) {
    this.selectPins = selectPins;
  }

  /** Lines that are not all numbers, such as a header, are left out. */
  load(path) {
    const lines = fs.readFileSync(path, "utf8").trim().split("\n");
    this.rows = lines.map((line) => line.split(",").map(Number)).filter((r) => !r.some(isNaN));
    this.rewind();
  }

  rewind() {
    this.row = 0;
    this.#lastInput = -1;
  }

  /** One conversion. Going back to a lower input starts the next row, so oversampling works. */
  read(gpio) {
    const isHigh = (pin) =>
      gpio[pin].value === GPIOPinState.High &&
      !(this.ignoresPio && gpio[pin].functionSelect === FUNCTION_PIO0);
    const input = this.selectPins.reduce((sum, pin, bit) => sum | (isHigh(pin) << bit), 0);
    if (input < this.#lastInput) this.row++;
    this.#lastInput = input;
    const level = this.rows[this.row % this.rows.length]?.[input] ?? 0;
    return convert(level + (this.offsets.get(input) ?? 0));
  }
}
