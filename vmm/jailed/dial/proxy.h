/* Asking a proxy for a tunnel. Nothing here touches a socket. */
#pragma once

#include "jailed/dial/http_head.h"
#include "jailed/dial/plan.h"

/* `host` is a name or an address. */
void proxy_put_request(const struct plan *plan, const char *host, uint16_t port,
                       struct buffer *bytes);
/* Takes its answer from the front of `bytes`. What follows is the server's. READ_MALFORMED is any
 * refusal; `why` repeats none of the proxy's words, which the guest will see. */
enum http_result proxy_read_answer(struct http_head_reader *reader, struct buffer *bytes,
                                   struct error *why);
