#include "jailed/packets/dns.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "jailed/packets/packet.h"

enum {
    HEADER_SIZE = 12,
    RECORD_HEAD_SIZE = 12,
    FLAG_RESPONSE = 0x8000,
    FLAG_OPERATION = 0x7800,
    FLAG_AUTHORITATIVE = 0x0400,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
    CLASS_INTERNET = 1,
    LABEL_MAX = 63,
    POINTER_TO_QUESTION = 0xc000 | HEADER_SIZE,
    /* Short, because a restored guest's new gateway has not heard of what a suffix matched. */
    SECONDS_TO_LIVE = 5,
};

/* The first name in a message has nothing before it to point to, so a pointer is malformed. */
static bool read_name(struct cursor *message, char *text)
{
    size_t total = 1;
    for (uint8_t size; (size = take_u8(message)) != 0;) {
        if (size > LABEL_MAX || total + 1 + size > DNS_NAME_MAX)
            return false;
        if (total > 1)
            *text++ = '.';
        total += 1u + size;
        while (size-- > 0) {
            uint8_t byte = take_u8(message);
            if (byte > ' ' && byte <= '~' && byte != '.' && byte != '\\')
                *text++ = (char)byte;
            else
                text += snprintf(text, sizeof "\\xNN", "\\x%02x", byte);
        }
    }
    return true;
}

bool dns_read_query(struct cursor message, struct dns_query *query)
{
    *query = (struct dns_query){0};
    query->id = take_be16(&message);
    query->flags = take_be16(&message);
    uint16_t question_count = take_be16(&message);
    cursor_part(&message, 3 * sizeof(uint16_t)); /* records, such as EDNS's, are passed over */
    if (message.failed || query->flags & FLAG_RESPONSE)
        return false;

    struct cursor start = message;
    bool has_name = question_count == 1 && read_name(&message, query->name);
    query->type = take_be16(&message);
    uint16_t class = take_be16(&message);
    if (!has_name || message.failed)
        query->fault = DNS_MALFORMED;
    else if (query->flags & FLAG_OPERATION || class != CLASS_INTERNET)
        query->fault = DNS_NOT_IMPLEMENTED;
    else
        query->question = cursor_part(&start, start.left - message.left);
    return true;
}

static uint8_t *put_name(uint8_t *next, const char *name)
{
    while (*name) {
        size_t size = strcspn(name, ".");
        *next++ = (uint8_t)size;
        next = mempcpy(next, name, size);
        name += size + (name[size] == '.');
    }
    *next++ = 0;
    return next;
}

size_t dns_write_answer(const struct dns_query *query, struct dns_answer answer,
                        uint8_t message[DNS_ANSWER_MAX])
{
    struct cursor question = query->question;
    size_t room = DNS_ANSWER_MAX - HEADER_SIZE - question.left;
    size_t count =
        answer.name ? 1 : MIN(answer.address_count, room / (RECORD_HEAD_SIZE + sizeof(uint32_t)));
    unsigned flags = FLAG_RESPONSE | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE | answer.code |
                     (query->flags & (FLAG_OPERATION | FLAG_RECURSION_DESIRED));
    uint8_t *next = put_be16(put_be16(message, query->id), (uint16_t)flags);
    next = put_be32(put_be16(put_be16(next, question.left > 0), (uint16_t)count), 0);
    if (question.left > 0)
        next = mempcpy(next, question.bytes, question.left);

    /* A name takes 2 bytes more than its text. */
    INVARIANT(!answer.name || RECORD_HEAD_SIZE + 2 + strlen(answer.name) <= room);
    for (size_t i = 0; i < count; i++) {
        next = put_be16(put_be16(next, POINTER_TO_QUESTION), query->type);
        uint8_t *size = put_be32(put_be16(next, CLASS_INTERNET), SECONDS_TO_LIVE);
        uint8_t *data = size + sizeof(uint16_t);
        next = answer.name ? put_name(data, answer.name) : put_be32(data, answer.addresses[i]);
        put_be16(size, (uint16_t)(next - data));
    }
    return (size_t)(next - message);
}
