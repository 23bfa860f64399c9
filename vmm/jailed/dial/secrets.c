#include "jailed/dial/secrets.h"

#include <string.h>

#include "jailed/dial/base64.h"
#include "lib/policy/addresses.h"

#define BASIC "Basic "

static bool decode_basic(const char *value, struct buffer *credentials)
{
    if (strncasecmp(value, BASIC, strlen(BASIC)) != 0)
        return false;
    value += strlen(BASIC);
    base64_decode(value + strspn(value, " \t"), credentials);
    return true;
}

static const uint8_t *find(const struct buffer *bytes, const char *text)
{
    return memmem(buffer_bytes(bytes), bytes->length, text, strlen(text));
}

bool secrets_find_misuse(const struct destination *destination, const struct http_head *head,
                         struct misuse *misuse)
{
    const struct plan *plan = destination->plan;
    for (size_t i = 0; i < head->field_count; i++) {
        const struct http_field *field = &head->fields[i];
        AUTO_BUFFER struct buffer credentials = {0};
        decode_basic(field->value, &credentials);
        for (size_t j = 0; j < plan->network.secret_count; j++) {
            const struct live_secret *secret = &plan->secrets[j];
            if (secret->rule != destination->rule && (strstr(field->value, secret->placeholder) ||
                                                      strstr(field->name, secret->placeholder) ||
                                                      find(&credentials, secret->placeholder))) {
                *misuse = (struct misuse){secret, field->name};
                return true;
            }
        }
    }
    return false;
}

/* The policy's reader has refused any other way for a secret to travel. */
static bool is_private_way(const struct destination *destination)
{
    const char *dial_host = destination->rule->declared->dial_host;
    return destination->protocol == PROTOCOL_TLS || (dial_host && address_is_loopback(dial_host));
}

/* Only the first, so that a head cannot grow without bound. */
static bool replace(struct buffer *text, const struct live_secret *secret)
{
    const uint8_t *found = find(text, secret->placeholder);
    if (!found)
        return false;
    size_t before = (size_t)(found - buffer_bytes(text));
    size_t after = before + strlen(secret->placeholder);
    struct buffer replaced = {0};
    buffer_add(&replaced, buffer_bytes(text), before);
    buffer_add_text(&replaced, secret->value);
    buffer_add(&replaced, buffer_bytes(text) + after, text->length - after);
    buffer_free(text);
    *text = replaced;
    return true;
}

char *secrets_fill_in(const struct destination *destination, const struct http_field *field)
{
    AUTO_BUFFER struct buffer value = {0};
    buffer_add_text(&value, field->value);
    for (size_t i = 0; i < destination->plan->network.secret_count; i++) {
        const struct live_secret *secret = &destination->plan->secrets[i];
        if (secret->rule != destination->rule ||
            strcasecmp(field->name, secret->declared->header) != 0 ||
            !is_private_way(destination) || replace(&value, secret))
            continue;
        AUTO_BUFFER struct buffer credentials = {0};
        if (strcasecmp(field->name, "Authorization") == 0 &&
            decode_basic(buffer_text(&value), &credentials) && replace(&credentials, secret)) {
            value.length = strlen(BASIC);
            base64_encode(buffer_bytes(&credentials), credentials.length, &value);
        }
    }
    return heap_string(buffer_text(&value));
}
