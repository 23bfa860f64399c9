/* The heads that the guest gets: an upstream's, made anew, or one of our own. */
#pragma once

#include "jailed/dial/http_fields.h"

enum {
    STATUS_SWITCHING = 101,
    STATUS_MALFORMED = 400,
    STATUS_DENIED = 403,
    STATUS_NO_UPSTREAM = 502
};

static inline bool response_is_interim(const struct http_head *head)
{
    return head->status < 200;
}

enum http_framing response_framing(const struct http_head *head, bool answers_head);
/* Masks it, and takes out the fields that are about its own connection. */
void response_clean(struct http_head *head, const struct string_list *masked);
void response_make_own(unsigned status, const char *why, struct http_head *head,
                       struct buffer *body);
