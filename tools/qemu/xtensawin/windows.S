// What must know about register windows: spilling them to the stack, setjmp and longjmp.
//
// A spilled function has its a0 to a3 in the 16 bytes below its callee's stack pointer, and its
// a4 to a7 from 32 bytes below its caller's. a1 is the stack pointer, so the frames form a chain.
    .include "xtensawin/opcodes.inc"
    .text
    .literal_position

// Calls itself a2 times.
function descend
    beqz a2, 1f
    addi a10, a2, -1
    call8 descend
1:  mov a15, a15 // touching a register spills the window that had it
    retw

// Ten windows of eight registers push all the callers out of the 64 that there are at most.
// gcc calls this for __builtin_unwind_init.
function __xtensa_libgcc_window_spill
    movi a10, 10
    call8 descend
    retw

.macro copy_four_words from, from_offset, to, to_offset
    .irp word, 0, 4, 8, 12
        l32i a7, \from, \from_offset + \word
        s32i a7, \to, \to_offset + \word
    .endr
.endm

// The parts of a jmp_buf. "Caller" is the function that called setjmp.
#define CALLER_A0 0
#define CALLER_SP 4
#define CALLER_A4 16
#define OUTER_A0 48 // of the caller's caller
#define OUTER_SP 52
#define RETURN_ADDRESS 64

function setjmp
    call8 __xtensa_libgcc_window_spill
    addi a5, a1, -16
    copy_four_words a5, 0, a2, CALLER_A0
    l32i a5, a2, CALLER_SP
    addi a5, a5, -16
    copy_four_words a5, 0, a2, OUTER_A0
    l32i a5, a2, OUTER_SP
    addi a5, a5, -32
    copy_four_words a5, 0, a2, CALLER_A4
    s32i a0, a2, RETURN_ADDRESS
    movi a2, 0
    retw

// Puts the saved registers where retw will load its caller's from.
function longjmp
    call8 __xtensa_libgcc_window_spill
    addi a5, a1, -16
    copy_four_words a2, CALLER_A0, a5, 0
    l32i a5, a2, CALLER_SP
    addi a5, a5, -16
    copy_four_words a2, OUTER_A0, a5, 0
    l32i a5, a2, OUTER_SP
    addi a5, a5, -32
    copy_four_words a2, CALLER_A4, a5, 0
    l32i a0, a2, RETURN_ADDRESS
    mov a2, a3
    retw
