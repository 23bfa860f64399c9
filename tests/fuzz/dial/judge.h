/* What a server would make of the bytes that it got, read without the gateway's parsers. */
#pragma once

#include "world.h"

struct expectation {
    const char *host;
    bool is_strict; /* only GET and POST, beneath /pub/ */
};

void judge_requests(struct buffer *bytes, struct expectation expected);
/* OpenSSL is the server. */
void judge_hello(struct cursor bytes, const char *host);
