// The routines that gcc calls for division and for floats.
    .include "xtensawin/opcodes.inc"
    .text
    .literal_position

// libgcc leaves these to the ESP8266's ROM. An ESP32 has an instruction for each.

.macro on_integers name, instruction
function \name
    \instruction a2, a2, a3
    retw
.endm

.macro on_floats name, instruction
function \name
    wfr f0, a2
    wfr f1, a3
    \instruction f0, f0, f1
    rfr a2, f0
    retw
.endm

.macro to_float name, instruction
function \name
    \instruction f0, a2
    rfr a2, f0
    retw
.endm

on_integers __divsi3, quos
on_integers __udivsi3, quou
on_integers __modsi3, rems
on_integers __umodsi3, remu
on_floats __addsf3, add.s
on_floats __subsf3, sub.s
on_floats __mulsf3, mul.s
to_float __floatsisf, float.s
to_float __floatunsisf, ufloat.s

// Only the type code "d" of array and struct needs doubles, and the node has none.
.irp name, __extendsfdf2, __truncdfsf2, __floatsidf
function \name
    call8 abort
.endr

// libgcc has the others, but for callers without windows. The linker sends their calls here.
.irp name, CALL0_ROUTINES
function __wrap_\name, 48
    mov a15, a15 // spill now whatever the routine may overwrite
    s32i a0, a1, 0
    addi a1, a1, -32 // keep its frame off our caller's spilled registers
    movi a8, __real_\name
    callx0 a8
    addi a1, a1, 32
    l32i a0, a1, 0
    retw
.endr
