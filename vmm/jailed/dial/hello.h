/* The little of TLS that is read where the gateway does not end it. These are pure functions. */
#pragma once

#include "lib/base/cursor.h"

enum {
    TLS_CHANGE_CIPHER = 20,
    TLS_ALERT = 21,
    TLS_HANDSHAKE = 22,
    TLS_DATA = 23,
    HELLO_SIZE_MAX = 32768, /* with its records' headers */
};

struct tls_record {
    unsigned type;
    struct cursor content;
};

/* Of protocols, by ALPN. */
struct offer {
    bool has_any, has_http1, has_http2;
};

struct hello {
    size_t size; /* of its records */
    bool has_name;
    uint8_t name[255]; /* as it was sent */
    size_t name_size;
    struct offer offer;
};

enum hello_result { HELLO_PARTIAL, HELLO_WHOLE, HELLO_MALFORMED };

/* Moves `bytes` past the record only if that is whole. */
enum hello_result tls_record_read(struct cursor *bytes, struct tls_record *record);
/* Reads the ClientHello that `bytes` begins with. */
enum hello_result hello_read(struct cursor bytes, struct hello *hello);

/* Whether a server that begins with these bytes may be asking for a second ClientHello. */
enum hello_answer { ANSWER_PARTIAL, ANSWER_RETRY, ANSWER_FINAL };
enum hello_answer hello_read_answer(struct cursor bytes);
