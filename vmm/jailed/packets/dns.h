/* DNS messages (RFC 1035): a query of one question, and an answer that fits a datagram. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/protocol/network.h"

enum { DNS_ANSWER_MAX = 512, DNS_NAME_MAX = 255 };
enum {
    DNS_TYPE_A = 1,
    DNS_TYPE_PTR = 12,
    DNS_TYPE_TXT = 16,
    DNS_TYPE_AAAA = 28,
    DNS_TYPE_SRV = 33
};
enum dns_code {
    DNS_NO_ERROR,
    DNS_MALFORMED,
    DNS_SERVER_FAILURE,
    DNS_NO_SUCH_NAME,
    DNS_NOT_IMPLEMENTED,
};

struct dns_query {
    uint16_t id, flags, type;
    enum dns_code fault;    /* with one, it has no question */
    struct cursor question; /* as it was sent, for the answer to repeat */
    /* Labels and dots. A byte that would be ambiguous there, or unsafe to print, is as \xNN. */
    char name[4 * DNS_NAME_MAX];
};

struct dns_answer {
    enum dns_code code;
    const char *name;     /* if not NULL, a PTR record; canonical */
    size_t address_count; /* or an A record for each, as far as there is room */
    uint32_t addresses[GROUP_MEMBERS_MAX];
};

/* False for what deserves no answer at all. */
bool dns_read_query(struct cursor message, struct dns_query *query);
size_t dns_write_answer(const struct dns_query *query, struct dns_answer answer,
                        uint8_t message[DNS_ANSWER_MAX]);
