// One Pico: the chip, its flash and its USB serial port, across resets.

import { EventEmitter } from "node:events";
import { Simulator, USBCDC } from "rp2040js";
import { FlashWriter, XIP_BASE } from "./flash.mjs";

const WATCHDOG = 0x40058;
const CDC_IN_CONTROL = 0x90; // the buffer control word of the endpoint that carries serial output
const WFI = 0xbf30; // machine.lightsleep waits with this instruction, and time.sleep with WFE
const SLICE_INSTRUCTIONS = 100_000;
const SLICE_IDLE_NS = 2e6;

/** Emits "usb" and "uart" with the bytes that the board sent, and "reset". */
export class Board extends EventEmitter {
  #input = [];
  #output = { usb: [], uart: [] };
  #resetReason = null;
  #hostReads = true;
  #heldTransfer = null;

  constructor(flash, bootrom, multiplexer) {
    super();
    this.bootrom = new Uint32Array(Uint8Array.from(bootrom).buffer);
    this.flashWriter = new FlashWriter(bootrom);
    this.multiplexer = multiplexer;
    this.flashBytes = flash.length;
    this.#boot(flash, 0);
  }

  get flash() {
    return this.mcu.flash.slice(0, this.flashBytes);
  }

  powerCycle(flash = this.flash) {
    this.#boot(flash, 0);
  }

  receive(bytes) {
    for (const byte of bytes) this.#input.push(byte);
  }

  /** While false, the host keeps the port open but takes no data from it. */
  set hostReads(reads) {
    this.#hostReads = reads;
    if (reads) {
      this.#heldTransfer?.();
      this.#heldTransfer = null;
    }
  }

  /** Runs for a moment. Returns how many milliseconds of it the processor slept. */
  runSlice() {
    const { mcu, clock, cdc, flashWriter } = this;
    const { core } = mcu;
    const cycleNs = 1e9 / mcu.clkSys;
    if (cdc.initialized) {
      const room = cdc.txFIFO.size - cdc.txFIFO.itemCount;
      for (const byte of this.#input.splice(0, room)) cdc.sendSerialByte(byte);
    }
    let idleNs = 0;
    for (let i = 0; i < SLICE_INSTRUCTIONS && idleNs < SLICE_IDLE_NS; i++) {
      if (this.#resetReason !== null) break;
      if (core.waiting) {
        const ns = Math.min(clock.nanosToNextAlarm || 1e6, 1e6);
        clock.tick(ns);
        idleNs += ns;
        if (mcu.readUint16(core.PC - 2) === WFI) this.asleepNs += ns;
      } else if (core.PC === flashWriter.erase || core.PC === flashWriter.program) {
        if (!flashWriter.call(mcu)) this.#resetReason = 0;
      } else {
        clock.tick(core.executeInstruction() * cycleNs);
      }
    }
    for (const [port, chunks] of Object.entries(this.#output)) {
      if (chunks.length) this.emit(port, Buffer.concat(chunks.splice(0)));
    }
    if (this.#resetReason !== null) this.#boot(this.flash, this.#resetReason);
    return idleNs / 1e6;
  }

  #boot(flash, resetReason) {
    const { rp2040: mcu, clock } = new Simulator();
    Object.assign(this, { mcu, clock, asleepNs: 0 });
    const ignore = () => {};
    mcu.logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };
    mcu.loadBootrom(this.bootrom); // this also blanks the flash
    mcu.flash.set(flash);
    mcu.core.VTOR = XIP_BASE + 0x100; // past the second-stage boot loader, which needs a real chip
    mcu.core.reset();
    mcu.onBreak = () => {
      throw new Error(`breakpoint or hard fault at 0x${mcu.core.PC.toString(16)}`);
    };
    const watchdog = mcu.peripherals[WATCHDOG];
    watchdog.reason = resetReason;
    watchdog.onWatchdogTrigger = () => {
      watchdog.alarm.enable = false; // or it fires again at the same instant, for ever
      this.#resetReason = watchdog.reason;
    };
    const convert = mcu.adc.onADCRead;
    mcu.adc.onADCRead = (channel) => {
      if (channel === 0) mcu.adc.channelValues[0] = this.multiplexer.read(mcu.gpio);
      convert(channel);
    };
    for (const uart of mcu.uart) this.#connectUart(uart);
    this.#connectUsb(mcu.usbCtrl);
    this.#input = [];
    this.#resetReason = this.#heldTransfer = null;
    this.emit("reset");
  }

  #connectUart(uart) {
    // rp2040js never lets the transmit interrupt be cleared, which locks MicroPython in its handler.
    uart.checkInterrupts = () =>
      this.mcu.setInterrupt(uart.irq, Boolean(uart.interruptStatus & uart.interruptMask));
    uart.onByte = (byte) => this.#output.uart.push(Buffer.of(byte));
  }

  #connectUsb(controller) {
    this.cdc = new USBCDC(controller);
    this.cdc.onSerialData = (bytes) => this.#output.usb.push(Buffer.from(bytes));
    const transfer = controller.DPRAMUpdated.bind(controller);
    controller.DPRAMUpdated = (offset, value) => {
      if (this.#hostReads || offset !== CDC_IN_CONTROL) transfer(offset, value);
      else this.#heldTransfer = () => transfer(offset, value);
    };
  }
}
