/* Deciding a request, in whichever version of HTTP, and telling the supervisor of it. */
#pragma once

#include "jailed/dial/connection.h"
#include "jailed/dial/http_fields.h"
#include "jailed/dial/request.h"

/* What the guest gets in place of a response. */
struct answer {
    unsigned status;
    struct error why;
};

/* If it is allowed, nothing of it may be sent until the connection's new ticket is logged. Either
 * way, `request` is the caller's to free. */
bool admission_take(struct connection *connection, const struct http_head *head,
                    struct request *request, struct answer *answer);
/* Reports a request that cannot be read. */
struct answer admission_refuse_malformed(const struct connection *connection, const char *problem);
