#include "tools/receipt/envelope.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/buffer.h"
#include "lib/base/descriptor.h"
#include "lib/base/heap.h"
#include "lib/formats/json.h"

#define PAYLOAD_TYPE "application/vnd.in-toto+json"

enum { ENVELOPE_SIZE_MAX = 256 << 20 };

static json_t *base64_of(const void *bytes, size_t size)
{
    size_t room = sodium_base64_encoded_len(size, sodium_base64_VARIANT_ORIGINAL);
    AUTO_FREE char *text = heap_zeroed(room);
    return json_string(sodium_bin2base64(text, room, bytes, size, sodium_base64_VARIANT_ORIGINAL));
}

/* DSSE lets a writer use either alphabet. */
static bool decode(const char *text, struct buffer *bytes)
{
    size_t size = strlen(text);
    int variant =
        strpbrk(text, "-_") ? sodium_base64_VARIANT_URLSAFE : sodium_base64_VARIANT_ORIGINAL;
    return sodium_base642bin(buffer_reserve(bytes, size + 1), size, text, size, NULL,
                             &bytes->length, NULL, variant) == 0;
}

/* What is signed: DSSE's pre-authentication encoding. */
static void frame(const void *payload, size_t size, struct buffer *message)
{
    AUTO_FREE char *start =
        heap_format("DSSEv1 %zu " PAYLOAD_TYPE " %zu ", strlen(PAYLOAD_TYPE), size);
    buffer_add_text(message, start);
    buffer_add(message, payload, size);
}

json_t *envelope_seal(const json_t *statement, const uint8_t seed[SIGNING_SEED_SIZE])
{
    AUTO_FREE char *payload = json_line(statement);
    AUTO_BUFFER struct buffer message = {0};
    frame(payload, strlen(payload), &message);
    struct signature signature = signature_make(seed, buffer_bytes(&message), message.length);
    return json_pack("{ss so s[{ss so}]}", "payloadType", PAYLOAD_TYPE, "payload",
                     base64_of(payload, strlen(payload)), "signatures", "keyid",
                     key_text(&signature.key).hex, "sig",
                     base64_of(signature.bytes, sizeof signature.bytes));
}

static bool is_signed(const json_t *signatures, const struct public_key *key,
                      const struct buffer *payload)
{
    enum { SIGNATURES_MAX = 16 };
    AUTO_BUFFER struct buffer message = {0};
    frame(buffer_bytes(payload), payload->length, &message);
    for (size_t i = 0; i < MIN(json_array_size(signatures), SIGNATURES_MAX); i++) {
        AUTO_BUFFER struct buffer bytes = {0};
        struct signature signature = {*key, {0}};
        if (!decode(record_text(json_array_get(signatures, i), "sig"), &bytes) ||
            bytes.length != SIGNATURE_SIZE)
            continue;
        memcpy(signature.bytes, buffer_bytes(&bytes), SIGNATURE_SIZE);
        if (signature_holds(&signature, buffer_bytes(&message), message.length))
            return true;
    }
    return false;
}

json_t *envelope_open(const char *path, const struct public_key *key, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0}, payload = {0};
    if (!read_file(AT_FDCWD, path, ENVELOPE_SIZE_MAX, &text)) {
        error_set_errno(error, "it cannot be read");
        return NULL;
    }
    json_auto_t *envelope =
        json_loadb(buffer_text(&text), text.length, JSON_REJECT_DUPLICATES, NULL);
    if (strcmp(record_text(envelope, "payloadType"), PAYLOAD_TYPE) != 0 ||
        !decode(record_text(envelope, "payload"), &payload)) {
        error_set(error, "it is not a DSSE envelope with an in-toto statement");
        return NULL;
    }
    if (!is_signed(json_object_get(envelope, "signatures"), key, &payload)) {
        error_set(error, "it was changed, or that key did not sign it");
        return NULL;
    }
    return json_loadb(buffer_text(&payload), payload.length, JSON_REJECT_DUPLICATES, NULL)
               ?: json_object();
}
