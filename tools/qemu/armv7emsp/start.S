    .syntax unified
    .thumb
    .global _start, system_call

    .thumb_func
_start:
    mov r0, sp
    bl start_micropython

// Linux takes the number in r7 and the arguments in r0 to r3.
    .thumb_func
system_call:
    push {r7, lr}
    mov r7, r0
    mov r0, r1
    mov r1, r2
    mov r2, r3
    ldr r3, [sp, #8]
    svc 0
    pop {r7, pc}
