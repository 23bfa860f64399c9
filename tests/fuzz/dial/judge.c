#include "judge.h"

#include <openssl/err.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

/* NULL if it is not whole. */
static char *take_line(struct cursor *bytes)
{
    char *line = (char *)bytes->bytes, *end = memchr(line, '\n', bytes->left);
    if (!end || bytes->failed)
        return NULL;
    PROPERTY(end > line && end[-1] == '\r', "lines end in CRLF");
    cursor_part(bytes, (size_t)(end + 1 - line));
    end[-1] = '\0';
    PROPERTY(line + strcspn(line, "\r") == end - 1, "no line holds a CR or a NUL");
    return line;
}

static bool names(const char *text, size_t size, const char *host)
{
    size_t length = strlen(host);
    return (size == length || (size == length + 1 && text[length] == '.')) &&
           strncasecmp(text, host, length) == 0;
}

void judge_method(const char *method, struct expectation expected)
{
    PROPERTY(strcasecmp(method, "CONNECT") != 0 &&
                 (!expected.is_strict || strcmp(method, "GET") == 0 || strcmp(method, "POST") == 0),
             "its method is allowed");
}

void judge_target(char *target, struct expectation expected)
{
    PROPERTY(*target == '/' || strcmp(target, "*") == 0,
             "a request is for a path of the server's own");
    if (!expected.is_strict)
        return;
    MILESTONE("a request passes a strict rule");
    const char *path = strsep(&target, "?");
    PROPERTY(strncmp(path, "/pub/", 5) == 0 && !strstr(path, "/../") &&
                 !strcasestr(path, "%2f..%2f") && !strcasestr(path, "/%2e%2e") &&
                 strcmp(strrchr(path, '/'), "/..") != 0,
             "its path is allowed");
}

void judge_field(const char *name, const char *value, struct expectation expected)
{
    PROPERTY(strcasecmp(name, "Upgrade") != 0 || strcmp(value, "websocket") == 0,
             "no request asks for another protocol");
    PROPERTY(!strstr(value, SECRET) || world.guest_knows_secret ||
                 (expected.is_strict && strcasecmp(name, "Authorization") == 0),
             "a secret goes only by its rule, in its header");
    PROPERTY(strcasecmp(name, "Host") != 0 || names(value, strcspn(value, ":"), expected.host),
             "its host was dialled");
}

static void judge_first_line(char *line, struct expectation expected)
{
    const char *method = strsep(&line, " ");
    char *target = strsep(&line, " ");
    PROPERTY(line && (strcmp(line, "HTTP/1.1") == 0 || strcmp(line, "HTTP/1.0") == 0),
             "a request is HTTP/1");
    judge_method(method, expected);
    judge_target(target, expected);
}

static void skip_chunks(struct cursor *bytes)
{
    for (char *line, *end; (line = take_line(bytes));) {
        size_t size = strtoull(line, &end, 16);
        PROPERTY(end > line && !*end, "a chunk begins with its size alone");
        cursor_part(bytes, size);
        line = take_line(bytes);
        PROPERTY(!line || !*line, "a chunk is as long as it says, and there is no trailer");
        if (size == 0)
            return;
    }
}

void judge_requests(struct buffer *all, struct expectation expected)
{
    struct cursor bytes = cursor_of(all);
    for (char *line; (line = take_line(&bytes));) {
        judge_first_line(line, expected);
        unsigned hosts = 0, framings = 0;
        bool has_chunks = false, is_websocket = false;
        size_t length = 0;
        while ((line = take_line(&bytes)) && *line) {
            const char *name = strsep(&line, ":");
            PROPERTY(line && *line++ == ' ' && *name && !strpbrk(name, " \t"), "a field is plain");
            judge_field(name, line, expected);
            is_websocket |= strcasecmp(name, "Upgrade") == 0;
            if (strcasecmp(name, "Host") == 0) {
                hosts++;
            } else if (strcasecmp(name, "Content-Length") == 0) {
                length = strtoull(line, NULL, 10);
                framings++;
            } else if (strcasecmp(name, "Transfer-Encoding") == 0) {
                has_chunks = true;
                framings++;
            }
        }
        if (!line)
            return;
        PROPERTY(hosts == 1 && framings <= 1, "a request has one host, and one length");
        if (is_websocket && expected.may_have_switched) {
            MILESTONE("a WebSocket is opened");
            return;
        }
        if (has_chunks)
            skip_chunks(&bytes);
        else
            cursor_part(&bytes, length);
    }
}

static int on_hello(SSL *tls, int *alert, void *host)
{
    enum { BEFORE_NAME = 5 };
    const unsigned char *names_sent;
    size_t size;
    MILESTONE("a ClientHello passes");
    PROPERTY(SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_server_name, &names_sent, &size) &&
                 size > BEFORE_NAME &&
                 names((const char *)names_sent + BEFORE_NAME, size - BEFORE_NAME, host),
             "the server finds the name that was dialled in the ClientHello");
    return SSL_CLIENT_HELLO_ERROR;
}

static void judge_hello(struct cursor bytes, const char *host)
{
    static SSL_CTX *context;
    context = context ?: SSL_CTX_new(TLS_server_method());
    SSL_CTX_set_client_hello_cb(context, on_hello, (void *)host);
    SSL *tls = SSL_new(context);
    SSL_set_bio(tls, BIO_new_mem_buf(bytes.bytes, (int)bytes.left), BIO_new(BIO_s_null()));
    SSL_accept(tls);
    SSL_free(tls);
    ERR_clear_error();
}

static struct cursor take_record(struct cursor *bytes)
{
    uint8_t header[SSL3_RT_HEADER_LENGTH] = {0};
    cursor_copy(bytes, header, sizeof header);
    return cursor_part(bytes, (size_t)header[3] << 8 | header[4]);
}

static bool asks_for_another_hello(struct cursor answer)
{
    enum { RANDOM_AT = 6 };
    static const char seed[] = "HelloRetryRequest";
    uint8_t random[SHA256_DIGEST_LENGTH];
    if (answer.left < 2 || answer.bytes[0] != SSL3_RT_HANDSHAKE || answer.bytes[1] != 3)
        return false;
    struct cursor record = take_record(&answer);
    SHA256((const uint8_t *)seed, strlen(seed), random);
    return !answer.failed && record.left >= RANDOM_AT + sizeof random &&
           record.left <= SSL3_RT_MAX_PLAIN_LENGTH &&
           memcmp(record.bytes + RANDOM_AT, random, sizeof random) == 0;
}

void judge_tls(struct cursor bytes, struct cursor answer, const char *host)
{
    judge_hello(bytes, host);
    if (!asks_for_another_hello(answer))
        return;
    MILESTONE("a server asks for another ClientHello");
    AUTO_BUFFER struct buffer first = {0};
    for (size_t size = SIZE_MAX; first.length < size && !bytes.failed;) {
        struct cursor record = take_record(&bytes);
        buffer_add(&first, record.bytes, record.left);
        const uint8_t *header = buffer_bytes(&first);
        if (first.length >= SSL3_HM_HEADER_LENGTH)
            size = SSL3_HM_HEADER_LENGTH + (size_t)(header[1] << 16 | header[2] << 8 | header[3]);
    }
    while (!bytes.failed && bytes.left > 0 && *bytes.bytes != SSL3_RT_HANDSHAKE)
        take_record(&bytes);
    if (!bytes.failed && bytes.left > 0)
        judge_hello(bytes, host);
}
