/* A static Linux program. Its data may be executed, as that is where native code is loaded. */
ENTRY(_start)

PHDRS {
    code PT_LOAD FLAGS(5); /* read, execute */
    data PT_LOAD FLAGS(7); /* read, write, execute */
}

SECTIONS {
    . = 0x400000;
    /* Xtensa reaches a literal only backwards, so each stays just before its code. */
    .text : { *(.literal .text .literal.* .text.*) } :code
    .rodata : { *(.rodata .rodata.* .srodata*) }
    .ARM.exidx : { *(.ARM.exidx*) }

    . = 0x600000;
    .data : { LONG(0) *(.data .data.* .sdata*) } :data /* never empty, or the segment is dropped */
    .bss : { *(.sbss* .bss .bss.* COMMON) }
}
