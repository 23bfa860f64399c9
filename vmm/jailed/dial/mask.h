/* Writing asterisks over a secret where a server repeats it. Lengths do not change. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

/* Adds the forms that a server is likely to repeat `value` in. */
void mask_add_forms(struct string_list *forms, const char *value);
void mask_text(const struct string_list *forms, char *text);

struct masker {
    struct buffer held; /* the end of the stream so far, if that could begin a form; unmasked */
    size_t covered;     /* how much of it is in a form that began earlier */
};

/* Replaces the next piece of a stream by what can be passed on now. */
void mask_stream(const struct string_list *forms, struct masker *masker, struct buffer *piece,
                 bool is_last);
