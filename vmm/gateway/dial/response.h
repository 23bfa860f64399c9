/* The heads that the guest gets: an upstream's, written anew, or one of our own. */
#pragma once

#include "gateway/dial/http_head.h"

enum { STATUS_MALFORMED = 400, STATUS_DENIED = 403, STATUS_NO_UPSTREAM = 502 };

static inline bool response_is_interim(const struct http_head *head)
{
    return head->status < 200;
}

enum http_framing response_framing(const struct http_head *head, bool answers_head);
/* NULL, or a phrase for why it cannot be passed on. */
const char *response_problem(const struct http_head *head, enum http_framing framing,
                             const struct string_list *masked);
/* Masks `head` as it goes. */
void response_put(struct buffer *bytes, struct http_head *head, const struct string_list *masked,
                  bool closes);
void response_put_own(struct buffer *bytes, unsigned status, const char *why, bool answers_head);
