/* The certificates have all that the strictest clients ask for: key identifiers, key usage, and
 * critical basic constraints. A leaf has no common name, which some would hold against the name
 * constraints. Leaves share one key, and one is signed for each connection. */
#include "gateway/dial/authority.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdio.h>
#include <string.h>

#include "policy/addresses.h"

enum {
    BACKDATED_DAYS = 30, /* a guest's clock may be behind */
    AUTHORITY_DAYS = 3650,
    LEAF_DAYS = 360,
    CONSTRAINTS_MAX = 900, /* as text; more might not fit in GATEWAY_CA_SIZE */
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

static void permit(struct buffer *text, const struct host_pattern *host)
{
    if (host->kind != PATTERN_RANGE) {
        buffer_add_text(text, ",permitted;DNS:");
        buffer_add_text(text, host->name);
        return;
    }
    buffer_add_text(text, ",permitted;IP:");
    buffer_add_text(text, inet_ntoa((struct in_addr){htonl(host->address)}));
    buffer_add_text(text, "/");
    buffer_add_text(text, inet_ntoa((struct in_addr){htonl(address_mask(host->bits))}));
}

static bool constrain(const struct plan *plan)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "critical");
    for (size_t i = 0; i < plan->network.rule_count; i++) {
        const struct egress_rule *rule = plan->rules[i].declared;
        if (!plan->rules[i].reads_requests)
            continue;
        if (rule->is_public)
            return true;
        for (size_t j = 0; j < rule->host_count; j++)
            permit(&text, &rule->hosts[j]);
    }
    return text.length > CONSTRAINTS_MAX ||
           extend(authority, NID_name_constraints, buffer_text(&text));
}

bool authority_create(const struct plan *plan, const char *sandbox, char pem[GATEWAY_CA_SIZE],
                      struct error *error)
{
    char name[ub_common_name + 1];
    snprintf(name, sizeof name, "Cordon sandbox %.48s", sandbox);
    authority = X509_new();
    authority_key = EVP_EC_gen("P-256");
    leaf_key = EVP_EC_gen("P-256");
    BIO *text = BIO_new(BIO_s_mem());
    memset(pem, 0, GATEWAY_CA_SIZE);
    bool made = leaf_key && begin(authority, authority_key, AUTHORITY_DAYS) &&
                add_name(authority, "CN", name) &&
                extend(authority, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
                extend(authority, NID_key_usage, "critical,keyCertSign,cRLSign") &&
                constrain(plan) && sign(authority) && PEM_write_bio_X509(text, authority) &&
                BIO_read(text, pem, GATEWAY_CA_SIZE - 1) > 0 && BIO_pending(text) == 0;
    BIO_free(text);
    return made || fail(error, "cannot make the sandbox's certificate authority; Cordon needs an "
                               "OpenSSL with ECDSA on P-256");
}

bool authority_vouch(SSL *tls, const struct destination *destination)
{
    AUTO_FREE char *name =
        heap_format("%s:%s", destination->is_named ? "DNS" : "IP", destination->host);
    X509 *leaf = X509_new();
    bool made = begin(leaf, leaf_key, LEAF_DAYS) &&
                extend(leaf, NID_basic_constraints, "critical,CA:FALSE") &&
                extend(leaf, NID_key_usage, "critical,digitalSignature") &&
                extend(leaf, NID_ext_key_usage, "serverAuth") &&
                extend(leaf, NID_subject_alt_name, name) && sign(leaf) &&
                SSL_use_cert_and_key(tls, leaf, leaf_key, NULL, 1);
    X509_free(leaf);
    return made;
}
