/* What a response's body goes through by a secret's rule: it is decoded, and masked. By any other
 * rule it is left alone. Each function that can fail returns NULL, or a phrase for why. */
#pragma once

#include "jailed/dial/http_fields.h"
#include "jailed/dial/mask.h"

struct censor {
    const struct string_list *forms;
    struct masker masker;
    struct decoder *decoder;
    struct buffer coded;
    bool has_more;        /* to give, before it is given more */
    bool has_messages;    /* as gRPC frames them */
    unsigned prefix_seen; /* of the message at hand */
    uint32_t message_left;
};

/* If it is to decode, it takes the encoding and the length out of `head`. */
const char *censor_begin(struct censor *censor, const struct string_list *forms,
                         struct http_head *head);
/* Replaces the next piece by what can be passed on now. While it `has_more`, the next is empty. */
const char *censor_pass(struct censor *censor, struct buffer *piece, bool is_last);
void censor_free(struct censor *censor);
