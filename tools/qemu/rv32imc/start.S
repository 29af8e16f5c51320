    .global _start, system_call

_start:
    mv a0, sp
    call start_micropython

// Linux takes the number in a7 and the arguments in a0 to a3.
system_call:
    mv a7, a0
    mv a0, a1
    mv a1, a2
    mv a2, a3
    mv a3, a4
    ecall
    ret
