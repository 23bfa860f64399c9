#include "jailed/dial/base64.h"

#include <openssl/evp.h>
#include <string.h>

void base64_encode(const void *bytes, size_t size, struct buffer *text)
{
    uint8_t *room = buffer_reserve(text, (size + 2) / 3 * 4 + 1);
    text->length += (size_t)EVP_EncodeBlock(room, bytes, (int)size);
}

void base64_decode(const char *text, struct buffer *bytes)
{
    size_t digits =
        strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
    AUTO_BUFFER struct buffer padded = {0};
    buffer_add(&padded, text, digits);
    buffer_add(&padded, "AAA", -digits % 4);
    uint8_t *room = buffer_reserve(bytes, padded.length + 1);
    if (EVP_DecodeBlock(room, buffer_bytes(&padded), (int)padded.length) > 0)
        bytes->length += digits * 3 / 4;
}
