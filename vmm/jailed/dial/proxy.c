#include "jailed/dial/proxy.h"

#include <string.h>

#include "jailed/dial/base64.h"
#include "jailed/dial/http_fields.h"

enum { WANTS_CREDENTIALS = 407 };

void proxy_put_request(const struct plan *plan, const char *host, uint16_t port,
                       struct buffer *bytes)
{
    AUTO_HEAD struct http_head head = {.method = heap_string("CONNECT"),
                                       .target = strchr(host, ':')
                                                     ? heap_format("[%s]:%u", host, port)
                                                     : heap_format("%s:%u", host, port),
                                       .minor_version = 1};
    http_head_add(&head, "Host", head.target);
    if (*plan->proxy_credentials) {
        AUTO_BUFFER struct buffer value = {0};
        buffer_add_text(&value, "Basic ");
        base64_encode(plan->proxy_credentials, strlen(plan->proxy_credentials), &value);
        http_head_add(&head, "Proxy-Authorization", buffer_text(&value));
    }
    http_head_put(&head, bytes);
}

enum http_result proxy_read_answer(struct http_head_reader *reader, struct buffer *bytes,
                                   struct error *why)
{
    AUTO_HEAD struct http_head head = {0};
    const char *problem;
    enum http_result result = http_head_read(reader, bytes, &head, &problem);
    if (result == READ_PARTIAL || (result == READ_WHOLE && head.status / 100 == 2))
        return result;
    if (problem)
        error_set(why, "its answer is not HTTP; check the `address` of [proxy]");
    else
        error_set(why, "it answers %u; %s", head.status,
                  head.status == WANTS_CREDENTIALS ? "check the `credentials` of [proxy]"
                                                   : "check that it allows that host and port");
    return READ_MALFORMED;
}
