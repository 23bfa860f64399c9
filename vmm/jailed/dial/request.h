/* Judging a request, and making the one that is sent in its place. These are pure functions. */
#pragma once

#include "jailed/dial/destination.h"
#include "jailed/dial/http_fields.h"

struct request {
    char *path;            /* as it is sent, without its query; NULL if it was not got to */
    struct http_head head; /* with the secrets in it */
    size_t size;           /* of that, as HTTP/1 writes it */
    bool is_websocket;
};

/* Either way, `request` is the caller's to free. */
bool request_admit(const struct destination *destination, const struct http_head *head,
                   struct request *request, struct refusal *refusal);
void request_free(struct request *request);
