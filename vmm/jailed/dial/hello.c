/* A ClientHello may be cut into any number of records, so they are joined before any of it is
 * read. It is refused wherever a server could find another name in it than we do: with two
 * server_name extensions, two names in one, lengths that disagree, or more in its last record.
 *
 * An encrypted_client_hello extension is let through. Browsers send a decoy on every connection,
 * which is made to look like a real one; and a real one reaches no further than a false Host inside
 * the tunnel does. */
#include "jailed/dial/hello.h"

#include <string.h>

#include "lib/base/buffer.h"

enum {
    RECORD_SIZE_MAX = 16384 + 2048,
    MESSAGE_HEADER_SIZE = 4,
    CLIENT_HELLO = 1,
    VERSION_SIZE = 2,
    RANDOM_SIZE = 32,
    SERVER_NAME = 0,
    HOST_NAME = 0,
    PROTOCOLS = 16,
};

static size_t take_number(struct cursor *bytes, size_t width)
{
    size_t number = 0;
    for (uint8_t byte; width > 0 && cursor_copy(bytes, &byte, 1); width--)
        number = number << 8 | byte;
    return number;
}

static struct cursor take_vector(struct cursor *bytes, size_t width)
{
    return cursor_part(bytes, take_number(bytes, width));
}

enum hello_result tls_record_read(struct cursor *bytes, struct tls_record *record)
{
    struct cursor rest = *bytes;
    record->type = (unsigned)take_number(&rest, 1);
    if (!rest.failed && (record->type < TLS_CHANGE_CIPHER || record->type > TLS_DATA))
        return HELLO_MALFORMED;
    size_t major_version = take_number(&rest, VERSION_SIZE) >> 8;
    size_t size = take_number(&rest, 2);
    if (!rest.failed && (major_version != 3 || size == 0 || size > RECORD_SIZE_MAX))
        return HELLO_MALFORMED;
    record->content = cursor_part(&rest, size);
    if (rest.failed)
        return HELLO_PARTIAL;
    *bytes = rest;
    return HELLO_WHOLE;
}

static bool read_name(struct cursor extension, struct hello *hello)
{
    struct cursor list = take_vector(&extension, 2);
    size_t type = take_number(&list, 1);
    struct cursor name = take_vector(&list, 2);
    if (hello->has_name || type != HOST_NAME || !cursor_finished(&list) ||
        !cursor_finished(&extension) || name.left > sizeof hello->name)
        return false;
    hello->has_name = true;
    hello->name_size = name.left;
    return cursor_copy(&name, hello->name, name.left);
}

static bool spells(struct cursor bytes, const char *text)
{
    return bytes.left == strlen(text) && memcmp(bytes.bytes, text, bytes.left) == 0;
}

static void read_offer(struct cursor extension, struct offer *offer)
{
    offer->has_any = true;
    for (struct cursor list = take_vector(&extension, 2); list.left > 0 && !list.failed;) {
        struct cursor protocol = take_vector(&list, 1);
        offer->has_http1 |= spells(protocol, "http/1.1");
        offer->has_http2 |= spells(protocol, "h2");
    }
}

static bool read_message(struct cursor message, struct hello *hello)
{
    cursor_part(&message, VERSION_SIZE + RANDOM_SIZE);
    take_vector(&message, 1); /* the session */
    take_vector(&message, 2); /* ciphers */
    take_vector(&message, 1); /* compression */
    if (cursor_finished(&message))
        return true;
    struct cursor extensions = take_vector(&message, 2);
    while (extensions.left > 0 && !extensions.failed) {
        size_t type = take_number(&extensions, 2);
        struct cursor extension = take_vector(&extensions, 2);
        if (type == SERVER_NAME && !read_name(extension, hello))
            return false;
        if (type == PROTOCOLS)
            read_offer(extension, &hello->offer);
    }
    return cursor_finished(&extensions) && cursor_finished(&message);
}

enum hello_result hello_read(struct cursor bytes, struct hello *hello)
{
    AUTO_BUFFER struct buffer joined = {0};
    size_t offered = bytes.left < HELLO_SIZE_MAX ? bytes.left : HELLO_SIZE_MAX;
    struct cursor records = cursor_part(&bytes, offered);
    for (;;) {
        struct tls_record record;
        enum hello_result result = tls_record_read(&records, &record);
        if (result == HELLO_PARTIAL && offered < HELLO_SIZE_MAX)
            return HELLO_PARTIAL;
        if (result != HELLO_WHOLE || record.type != TLS_HANDSHAKE)
            return HELLO_MALFORMED;
        buffer_add(&joined, record.content.bytes, record.content.left);

        struct cursor messages = cursor_over(buffer_bytes(&joined), joined.length);
        if (take_number(&messages, 1) != CLIENT_HELLO)
            return HELLO_MALFORMED;
        struct cursor message = take_vector(&messages, 3);
        if (messages.failed)
            continue;
        *hello = (struct hello){.size = offered - records.left};
        return messages.left == 0 && read_message(message, hello) ? HELLO_WHOLE : HELLO_MALFORMED;
    }
}

enum hello_answer hello_read_answer(struct cursor bytes)
{
    /* RFC 8446, 4.1.3: a ServerHello with this for its random value is a HelloRetryRequest. */
    static const uint8_t retry[RANDOM_SIZE] = {
        0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11, 0xbe, 0x1d, 0x8c,
        0x02, 0x1e, 0x65, 0xb8, 0x91, 0xc2, 0xa2, 0x11, 0x16, 0x7a, 0xbb,
        0x8c, 0x5e, 0x07, 0x9e, 0x09, 0xe2, 0xc8, 0xa8, 0x33, 0x9c,
    };
    struct tls_record record;
    enum hello_result result = tls_record_read(&bytes, &record);
    if (result == HELLO_PARTIAL)
        return ANSWER_PARTIAL;
    if (result == HELLO_MALFORMED || record.type != TLS_HANDSHAKE)
        return ANSWER_FINAL;
    cursor_part(&record.content, MESSAGE_HEADER_SIZE + VERSION_SIZE);
    struct cursor random = cursor_part(&record.content, RANDOM_SIZE);
    return record.content.failed || memcmp(random.bytes, retry, RANDOM_SIZE) == 0 ? ANSWER_RETRY
                                                                                  : ANSWER_FINAL;
}
