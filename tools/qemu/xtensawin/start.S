    .include "xtensawin/opcodes.inc"
    .text
    .literal_position

// A caller's stack pointer is kept 12 bytes below its callee's. Spilling the first window reads
// that word, so _start makes up a frame above its own.
    .align 4
    .global _start
_start:
    mov a10, a1
    addi a1, a1, -64
    addi a2, a1, 48
    addi a3, a1, -12
    s32i a2, a3, 0
    call8 start_micropython

// Linux takes the number in a2 and the arguments in a6, a3, a4 and a5.
function system_call
    mov a7, a6
    mov a6, a3
    mov a3, a4
    mov a4, a5
    mov a5, a7
    linux_syscall
    retw
