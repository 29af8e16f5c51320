/* The instructions of an ESP32 that the ESP8266's assembler lacks, spelled out as bytes. */

/* .La3 and .Lf3 are 3: a register's number, by its name. */
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    .set .La\n, \n
    .set .Lf\n, \n
.endr
.set .Lsp, 1

/* The format of most instructions: six fields of four bits, of which the lowest is 0. */
.macro rrr op2, op1, r, s, t
    .byte (\t) << 4, (\r) << 4 | (\s), (\op2) << 4 | (\op1)
.endm

/* Register windows */

.macro entry stack, bytes
    .byte 0x36, ((\bytes) >> 3 & 15) << 4 | .L\stack, (\bytes) >> 7
.endm

.macro retw
    rrr 0, 0, 0, 0, 9
.endm

.macro retw.n
    .byte 0x1d, 0xf0
.endm

.macro callx8 target
    rrr 0, 0, 0, .L\target, 14
.endm

/* The linker cannot fill in an offset here, so the call goes through the register that it clobbers. */
.macro call8 function
    movi a8, \function
    callx8 a8
.endm

.macro movsp to, from
    rrr 0, 0, 1, .L\from, .L\to
.endm

.macro linux_syscall
    rrr 0, 0, 5, 0, 0
.endm

/* Division and floating point */

.macro three_registers name, op2, op1
    .macro \name r, s, t
        rrr \op2, \op1, .L\r, .L\s, .L\t
    .endm
.endm

three_registers quou, 12, 2
three_registers quos, 13, 2
three_registers remu, 14, 2
three_registers rems, 15, 2
three_registers add.s, 0, 10
three_registers sub.s, 1, 10
three_registers mul.s, 2, 10

.macro two_registers name, op2, op1, t
    .macro \name r, s
        rrr \op2, \op1, .L\r, .L\s, \t
    .endm
.endm

two_registers float.s, 12, 10, 0
two_registers ufloat.s, 13, 10, 0
two_registers rfr, 15, 10, 4
two_registers wfr, 15, 10, 5

/* Starts a function with a frame of this size. */
.macro function name, bytes=32
    .align 4
    .global \name
\name:
    entry a1, \bytes
.endm
