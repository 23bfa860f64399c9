/* Errors of the host: a function that fails returns false and leaves a message for the user.
 * A message gives the cause and, after a semicolon, the remedy. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct error {
    char message[1024];
};

PRINTF_LIKE(2) void error_set(struct error *error, const char *format, ...);
/* Appends ": " and the text of errno, and leaves errno as it was. A shortage of descriptors or of
 * memory can be the cause of any failure, so it gets its remedy here, and no other after it. */
PRINTF_LIKE(2) void error_set_errno(struct error *error, const char *format, ...);
PRINTF_LIKE(2) void error_prepend(struct error *error, const char *format, ...);
PRINTF_LIKE(2) void error_append(struct error *error, const char *format, ...);
PRINTF_LIKE(2) void error_add_remedy(struct error *error, const char *format, ...);

/* Each is false, for `return fail(...)`. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_errno(...) (error_set_errno(__VA_ARGS__), false)
#define fail_within(...) (error_prepend(__VA_ARGS__), false)
#define fail_remedy(error, ...) (error_add_remedy(error, "; " __VA_ARGS__), false)

/* For our own bugs only: never for what a guest, a user or the host can cause. */
#define INVARIANT(condition) \
    ((condition) ? (void)0 : invariant_broken(#condition, __FILE__, __LINE__))
_Noreturn void invariant_broken(const char *condition, const char *file, int line);
