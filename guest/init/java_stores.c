/* A store is written as JKS, which every Java reads: a header with a count, entries, and a SHA-1
 * digest that begins with the password. Since Java 18 the one that comes with it is PKCS #12 with
 * no encryption, whose certificates can be picked out by the identifier before each. */
#include "init/java_stores.h"

#define OPENSSL_SUPPRESS_DEPRECATED /* its successor would bring all of OpenSSL along */
#include <endian.h>
#include <fcntl.h>
#include <glob.h>
#include <openssl/sha.h>
#include <resolv.h>
#include <string.h>

#include "init/trust_variables.h"
#include "lib/base/certificates.h"
#include "lib/base/cursor.h"
#include "lib/base/descriptor.h"
#include "lib/protocol/request.h"

#define PLACES \
    "{/etc/ssl/certs/java,/etc/pki/ca-trust/extracted/java," \
    "{/usr/lib/jvm/*,/usr/java/*,/usr/local/openjdk-*,/opt/java/*}/{,jre/}lib/security}/cacerts"

static const uint8_t header[] = {0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2};

struct store {
    uint32_t count;
    struct buffer entries;
};

static void put_u32(struct buffer *bytes, size_t number)
{
    buffer_add(bytes, &(uint32_t){htobe32((uint32_t)number)}, sizeof(uint32_t));
}

static void put_text(struct buffer *bytes, const char *text)
{
    buffer_add(bytes, &(uint16_t){htobe16((uint16_t)strlen(text))}, sizeof(uint16_t));
    buffer_add_text(bytes, text);
}

static void add_entry(struct store *store, const void *certificate, size_t size)
{
    enum { TRUSTED_CERTIFICATE = 2 };
    AUTO_FREE char *alias = heap_format("cordon-%u", store->count++);
    put_u32(&store->entries, TRUSTED_CERTIFICATE);
    put_text(&store->entries, alias);
    buffer_put_u64(&store->entries, 0); /* its date */
    put_text(&store->entries, "X.509");
    put_u32(&store->entries, size);
    buffer_add(&store->entries, certificate, size);
}

static void encode(const struct store *store, struct buffer *bytes)
{
    static const uint8_t password[] = "\0c\0h\0a\0n\0g\0e\0i\0t"
                                      "Mighty Aphrodite";
    uint8_t digest[SHA_DIGEST_LENGTH];
    SHA_CTX context;
    buffer_add(bytes, header, sizeof header);
    put_u32(bytes, store->count);
    buffer_add(bytes, buffer_bytes(&store->entries), store->entries.length);
    SHA1_Init(&context);
    SHA1_Update(&context, password, sizeof password - 1);
    SHA1_Update(&context, buffer_bytes(bytes), bytes->length);
    SHA1_Final(digest, &context);
    buffer_add(bytes, digest, sizeof digest);
}

/* One with another password than the usual one is left alone. */
static bool decode_jks(struct cursor file, struct store *store)
{
    AUTO_BUFFER struct buffer again = {0};
    struct cursor rest = file;
    cursor_part(&rest, sizeof header);
    store->count = be32toh(htole32(cursor_u32(&rest)));
    if (rest.failed || rest.left < SHA_DIGEST_LENGTH)
        return false;
    buffer_add(&store->entries, rest.bytes, rest.left - SHA_DIGEST_LENGTH);
    encode(store, &again);
    return memcmp(buffer_bytes(&again), file.bytes, file.left) == 0;
}

static size_t take_length(struct cursor *bytes)
{
    uint8_t start[2] = {0}, byte; /* a tag, and a length or its width */
    size_t length = 0;
    cursor_copy(bytes, start, sizeof start);
    for (unsigned width = start[1]; width > 0x80 && cursor_copy(bytes, &byte, 1); width--)
        length = length << 8 | byte;
    return start[1] > 0x80 ? length : start[1];
}

static bool decode_pkcs12(struct cursor rest, struct store *store)
{
    static const uint8_t x509[] = {6, 10, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 9, 22, 1};
    for (const uint8_t *found;
         !rest.failed && (found = memmem(rest.bytes, rest.left, x509, sizeof x509));) {
        cursor_part(&rest, (size_t)(found - rest.bytes) + sizeof x509);
        take_length(&rest);
        struct cursor certificate = cursor_part(&rest, take_length(&rest));
        add_entry(store, certificate.bytes, certificate.left);
    }
    return store->count > 0 && !rest.failed;
}

/* Takes the next certificate from the text. False if there is none. */
static bool take_pem(const char **text, struct buffer *certificate)
{
    static const char begin[] = "-----BEGIN CERTIFICATE-----";
    const char *start = strstr(*text, begin);
    if (!start)
        return false;
    start += strlen(begin);
    *text = strchrnul(start, '-');
    AUTO_FREE char *digits = heap_format("%.*s", (int)(*text - start), start);
    certificate->length = 0;
    int size = b64_pton(digits, buffer_reserve(certificate, strlen(digits)), strlen(digits));
    certificate->length = size > 0 ? (size_t)size : 0;
    return true;
}

static bool save(const char *path, const struct store *store)
{
    AUTO_BUFFER struct buffer bytes = {0};
    encode(store, &bytes);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    return file >= 0 && write_all(file, buffer_bytes(&bytes), bytes.length);
}

static bool add_to(const char *path, const struct buffer *certificate)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (!certificates_read(path, &bytes))
        return false;
    struct cursor file = cursor_over(buffer_bytes(&bytes), bytes.length);
    if (memmem(file.bytes, file.left, buffer_bytes(certificate), certificate->length))
        return true;
    struct store store = {0};
    bool is_read = (*file.bytes == *header ? decode_jks : decode_pkcs12)(file, &store);
    add_entry(&store, buffer_bytes(certificate), certificate->length);
    bool is_saved = is_read && save(path, &store);
    buffer_free(&store.entries);
    return is_saved;
}

bool java_stores_add(const char *certificate)
{
    AUTO_BUFFER struct buffer encoded = {0};
    glob_t found = {0};
    bool is_added = false;
    if (take_pem(&certificate, &encoded) && glob(PLACES, GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            is_added |= add_to(found.gl_pathv[i], &encoded);
    globfree(&found);
    return is_added;
}

bool java_store_make(struct error *error)
{
    AUTO_BUFFER struct buffer bundle = {0}, certificate = {0};
    struct store store = {0};
    certificates_read(GUEST_CA_BUNDLE, &bundle);
    for (const char *rest = buffer_text(&bundle); take_pem(&rest, &certificate);)
        if (certificate.length > 0)
            add_entry(&store, buffer_bytes(&certificate), certificate.length);
    bool is_saved = save(GUEST_JAVA_STORE, &store);
    buffer_free(&store.entries);
    return is_saved || fail_errno(error, "cannot write " GUEST_JAVA_STORE " in the guest");
}
