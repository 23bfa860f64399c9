/* Judging a request, and writing the one that is sent in its place. These are pure functions. */
#pragma once

#include "gateway/dial/destination.h"
#include "gateway/dial/http_head.h"

struct request {
    char *path;         /* as it is sent, without its query */
    struct buffer head; /* with the secrets in it */
    bool is_last;       /* on its connection */
};

/* Either way, `request` is the caller's to free. */
bool request_admit(const struct destination *destination, const struct http_head *head,
                   struct request *request, struct refusal *refusal);
void request_free(struct request *request);
