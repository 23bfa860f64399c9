/* What a server would make of the bytes that it got, read without the gateway's parsers. */
#pragma once

#include "world.h"

struct expectation {
    const char *host;
    bool is_strict;         /* only GET and POST, beneath /pub/ */
    bool may_have_switched; /* to a WebSocket */
};

void judge_requests(struct buffer *bytes, struct expectation expected);
void judge_streams(struct cursor bytes, struct expectation expected);
/* The parts that both versions of HTTP have. */
void judge_method(const char *method, struct expectation expected);
void judge_target(char *target, struct expectation expected);
void judge_field(const char *name, const char *value, struct expectation expected);
/* OpenSSL reads the ClientHello, and the second one too if the server's `answer` asks for that. */
void judge_tls(struct cursor bytes, struct cursor answer, const char *host);
