ENTRY(_start)
SECTIONS {
    . = 0x40200000;
    .text : { *(.text.start) *(.text*) }
    .rodata : { *(.rodata*) }
    . = ALIGN(CONSTANT(MAXPAGESIZE));
    .data : { *(.data*) }
    .bss : { *(.bss*) *(COMMON) }
    /DISCARD/ : { *(.eh_frame*) *(.note*) *(.comment) }
}
