/* The monitor starts us as it starts Linux: in 64-bit mode, with the first 4 GiB mapped to
 * themselves and boot_params in %rsi. */
        .section .text.start, "ax"
        .globl _start
_start: lea stack_top(%rip), %rsp
        mov %cr4, %rax
        or $0x600, %rax                 /* compiled C uses SSE */
        mov %rax, %cr4
        mov %rsi, %rdi
        call platform_start

        .bss
        .balign 16
        .skip 65536
stack_top:

        .section .note.GNU-stack, "", @progbits
