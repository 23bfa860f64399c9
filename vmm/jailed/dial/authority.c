/* The certificates have all that the strictest clients ask for: key identifiers, key usage, and
 * critical basic constraints. The authority's names no hosts, so that it still serves a guest that
 * is restored under other rules. Leaves share one key, and the latest are kept. */
#include "jailed/dial/authority.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "lib/base/certificates.h"
#include "lib/base/clock.h"

#define LEAF_KEPT_FOR (3600 * SECOND)

enum {
    BACKDATED_DAYS = 30, /* a guest's clock may be behind */
    AUTHORITY_DAYS = 3650,
    LEAF_DAYS = 360,
    LEAVES_KEPT = 16,
};

static X509 *authority;
static EVP_PKEY *authority_key, *leaf_key;

static bool add_name(X509 *certificate, const char *field, const char *text)
{
    return X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_UTF8,
                                      (const unsigned char *)text, -1, -1, 0);
}

static bool extend(X509 *certificate, int kind, const char *text)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, authority, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, kind, text);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

static bool begin(X509 *certificate, EVP_PKEY *key, int days)
{
    uint64_t serial;
    return certificate && key && RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 &&
           X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -BACKDATED_DAYS, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), days, 0, NULL) &&
           X509_set_pubkey(certificate, key) && add_name(certificate, "O", "Cordon") &&
           extend(certificate, NID_subject_key_identifier, "hash");
}

static bool sign(X509 *certificate)
{
    return X509_set_issuer_name(certificate, X509_get_subject_name(authority)) &&
           extend(certificate, NID_authority_key_identifier, "keyid:always") &&
           X509_sign(certificate, authority_key, EVP_sha256()) > 0;
}

/* As SEC 1 encodes a key of P-256. Without its top bit, any number but 0 is one. */
static EVP_PKEY *key_from(const uint8_t number[GATEWAY_CA_KEY_SIZE])
{
    static const uint8_t before[] = {0x30, 0x31, 0x02, 0x01, 0x01, 0x04, GATEWAY_CA_KEY_SIZE};
    static const uint8_t curve[] = {0xa0, 0x0a, 0x06, 0x08, 0x2a, 0x86,
                                    0x48, 0xce, 0x3d, 0x03, 0x01, 0x07};
    AUTO_BUFFER struct buffer encoded = {0};
    buffer_add(&encoded, before, sizeof before);
    buffer_add(&encoded, number, GATEWAY_CA_KEY_SIZE);
    buffer_add(&encoded, curve, sizeof curve);
    buffer_bytes(&encoded)[sizeof before] &= 0x7f;
    const uint8_t *bytes = buffer_bytes(&encoded);
    return d2i_PrivateKey(EVP_PKEY_EC, NULL, &bytes, (long)encoded.length);
}

bool authority_create(const uint8_t key[GATEWAY_CA_KEY_SIZE], char pem[GATEWAY_CA_SIZE],
                      struct error *error)
{
    authority = X509_new();
    authority_key = key_from(key);
    leaf_key = EVP_EC_gen("P-256");
    BIO *text = BIO_new(BIO_s_mem());
    memset(pem, 0, GATEWAY_CA_SIZE);
    bool made = leaf_key && begin(authority, authority_key, AUTHORITY_DAYS) &&
                add_name(authority, "CN", AUTHORITY_NAME) &&
                extend(authority, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
                extend(authority, NID_key_usage, "critical,keyCertSign,cRLSign") &&
                sign(authority) && PEM_write_bio_X509(text, authority) &&
                BIO_read(text, pem, GATEWAY_CA_SIZE - 1) > 0 && BIO_pending(text) == 0;
    BIO_free(text);
    return made || fail(error, "cannot make the sandbox's certificate authority; Cordon needs an "
                               "OpenSSL with ECDSA on P-256");
}

static X509 *make_leaf(const char *name)
{
    X509 *leaf = X509_new();
    if (begin(leaf, leaf_key, LEAF_DAYS) &&
        extend(leaf, NID_basic_constraints, "critical,CA:FALSE") &&
        extend(leaf, NID_key_usage, "critical,digitalSignature") &&
        extend(leaf, NID_ext_key_usage, "serverAuth") && extend(leaf, NID_subject_alt_name, name) &&
        sign(leaf))
        return leaf;
    X509_free(leaf);
    return NULL;
}

bool authority_vouch(SSL *tls, const struct destination *destination)
{
    static struct leaf {
        X509 *certificate;
        char host[GATEWAY_HOST_SIZE];
        int64_t until;
    } kept[LEAVES_KEPT];
    static size_t made;
    struct leaf *leaf = kept;
    while (leaf < kept + LEAVES_KEPT && (strcmp(leaf->host, destination->host) != 0 ||
                                         !leaf->certificate || leaf->until < clock_now()))
        leaf++;
    if (leaf == kept + LEAVES_KEPT) {
        AUTO_FREE char *name =
            heap_format("%s:%s", destination->is_named ? "DNS" : "IP", destination->host);
        leaf = &kept[made++ % LEAVES_KEPT];
        X509_free(leaf->certificate);
        *leaf = (struct leaf){make_leaf(name), .until = deadline_after(LEAF_KEPT_FOR)};
        memcpy(leaf->host, destination->host, sizeof leaf->host);
    }
    return leaf->certificate && SSL_use_cert_and_key(tls, leaf->certificate, leaf_key, NULL, 1);
}
