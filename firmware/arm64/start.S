/* The monitor starts us as it starts Linux: with the MMU off, and the device tree in x0. Until the
 * MMU is on, memory is not cached, and so not coherent with the monitor's view of it. */
#define BLOCK 0x401                     /* valid, and accessed */
#define DEVICE (BLOCK | (3 << 53))      /* never executed */
#define MEMORY (BLOCK | 0x304)          /* shared, and of the second type in MAIR_EL1 */

        .section .text.start, "ax"
        .globl _start
_start: ldr x1, =stack_top
        mov sp, x1
        ldr x1, =vectors
        msr vbar_el1, x1
        mov x1, #3 << 20                /* compiled C uses SIMD */
        msr cpacr_el1, x1
        mov x1, #0xff00                 /* device memory, and write-back */
        msr mair_el1, x1
        ldr x1, =1 << 23 | 0x3500 | 32  /* one table, cached and shared, of 32-bit addresses */
        msr tcr_el1, x1
        ldr x1, =gigabytes
        msr ttbr0_el1, x1
        isb
        mrs x1, sctlr_el1
        ldr x2, =1 << 12 | 1 << 2 | 1   /* both caches, and the MMU */
        orr x1, x1, x2
        msr sctlr_el1, x1
        isb
        b platform_start

/* Any exception resets the machine. */
        .balign 2048
vectors:
        .rept 16
        .balign 128
        b platform_reset
        .endr

/* The first 4 GiB, mapped to themselves. */
        .section .rodata
        .balign 64
gigabytes:
        .quad DEVICE, 1 << 30 | MEMORY, 2 << 30 | MEMORY, 3 << 30 | MEMORY

        .bss
        .balign 16
        .skip 65536
stack_top:

        .section .note.GNU-stack, "", @progbits
