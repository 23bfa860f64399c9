/* A flawed build has the flaws that the file `flaws` beside it names, in lines of "PROGRAM FLAW".
 * The linker's --wrap leads the product's calls here; scripts/verify.mk has the lists. */
#pragma once

#include <stdbool.h>

/* Declares the product's own function as real_NAME, and begins the one that takes its place. */
#define WRAP(type, name, ...) \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name); \
    type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
    type wrap_##name(__VA_ARGS__)

/* Neither makes a system call. */
bool program_has_flaw(const char *program, const char *flaw);
bool has_flaw(const char *flaw);
