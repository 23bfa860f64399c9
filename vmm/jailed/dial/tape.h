/* One HTTP/1 exchange on its way into a recording, or out of one. Only what the guest gets is kept,
 * so a secret is masked in it. Of a request, only its line and a hash are. */
#pragma once

#include "jailed/dial/destination.h"
#include "jailed/dial/http_fields.h"
#include "jailed/dial/request.h"
#include "jailed/dial/warc.h"
#include "lib/base/buffer.h"
#include "lib/base/digest.h"
#include "lib/base/error.h"

struct tape {
    char *address; /* NULL unless the sandbox has a recording */
    struct buffer request_head;
    struct hasher key;

    struct http_head response;
    struct stretch *body;
    size_t body_count;

    bool is_found;
    struct stretch unplayed;
};

/* Once it is sealed, as a recording is not trusted. */
bool tapes_open(enum recording_mode mode, struct error *error);
enum recording_mode tapes_mode(void);

/* `asked` is the guest's own head. Takes out of `request` what would let a server omit the body. */
void tape_begin(struct tape *tape, const struct destination *destination,
                const struct http_head *asked, struct request *request);
void tape_hear_request(struct tape *tape, const struct buffer *content);
void tape_free(struct tape *tape);

/* These do nothing unless it records. They leave the cause of a failure in errno. */
void tape_keep_head(struct tape *tape, const struct http_head *head);
bool tape_keep_body(struct tape *tape, const struct buffer *content);
bool tape_commit(struct tape *tape, bool has_body);

/* Once all of the request was heard. */
bool tape_find(struct tape *tape);
/* Adds some more of the response, as a server would send it. False at its end. */
bool tape_play(struct tape *tape, struct buffer *bytes);
