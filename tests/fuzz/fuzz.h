/* What the fuzzers share. docs/fuzzing.md says what each one covers and asserts.
 *
 * An input is read from the front as a script, and what is missing reads as zeros, so every input
 * means something. The monotonic clock moves only when a fuzzer moves it, no wait blocks, and the
 * process cannot make a network socket. */
#pragma once

#include <string.h>
#include <sys/param.h>

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

/* Each fuzzer defines these. The first is called once. */
void fuzz_prepare(void);
void fuzz_one(struct cursor input);

/* What libFuzzer, or replay.c, calls. */
int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* A function that the linker puts in the place of `name`, which scripts/fuzz.mk lists. The original
 * is then `real_NAME`. */
#define STAND_IN(type, name, ...) \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name); \
    type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
    type wrap_##name(__VA_ARGS__)

#define PROPERTY(condition, claim) ((condition) ? (void)0 : property_broken(claim, __LINE__))
_Noreturn void property_broken(const char *claim, int line);

/* A place that the committed inputs must reach. Without these, a change of format that had them all
 * refused at their first byte would pass. */
#define MILESTONE(what) \
    do { \
        static const char *unreached __attribute__((section("milestones"), used)) = what; \
        *(const char *volatile *)&unreached = NULL; \
    } while (0)

uint8_t draw_u8(struct cursor *input);
uint16_t draw_u16(struct cursor *input);
/* Takes one byte. */
#define DRAW_FROM(input, array) ((array)[draw_u8(input) % COUNT_OF(array)])
/* After a length of 16 bits; or all that is left, if that is less. */
struct cursor draw_piece(struct cursor *input);
bool cursor_holds(struct cursor bytes, const char *text);

static inline struct cursor cursor_of(const struct buffer *buffer)
{
    return cursor_over(buffer_bytes(buffer), buffer->length);
}

/* The rest of the line, without its newline. */
struct cursor draw_line(struct cursor *input);
/* Whether it is UTF-8 with nothing that a terminal acts on, but newlines. */
bool is_harmless(struct cursor text);

/* If set, this is called whenever the product's event loop would wait. */
extern void (*instead_of_waiting)(void);
void let_time_pass(int64_t time);
/* Unix sockets that never block. */
void make_socket_pair(int type, int *first, int *second);
/* Appends all that can be read now, and says whether more may come. */
bool read_available(int fd, struct buffer *bytes);
int file_holding(struct cursor bytes);
/* Makes the working folder a new one in $TMPDIR, which is removed at exit. It is also
 * $CORDON_HOME. Returns its path. */
const char *enter_own_folder(void);
void write_file(const char *path, struct cursor bytes);
