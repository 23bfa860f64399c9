/* Placeholders in a request's headers. These are pure functions. */
#pragma once

#include "jailed/dial/destination.h"
#include "jailed/dial/http_fields.h"

struct misuse {
    const struct live_secret *secret;
    const char *header;
};

/* Whether a header has the placeholder of a secret that belongs to another rule. */
bool secrets_find_misuse(const struct destination *destination, const struct http_head *head,
                         struct misuse *misuse);
/* A new string: the field's value as the upstream is to get it. */
char *secrets_fill_in(const struct destination *destination, const struct http_field *field);
