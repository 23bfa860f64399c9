#include "jailed/dial/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <time.h>

#include "jailed/dial/authority.h"
#include "lib/base/certificates.h"

#define HTTP1 "\x08http/1.1"
#define HTTP2 "\x02h2"

enum { READ_AHEAD = 64 * 1024 };

static SSL_CTX *toward_guest, *toward_upstream;
static struct buffer system_certificates;

/* A session toward the guest has its one protocol as its application's data. */
static int choose_protocol(SSL *tls, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, void *unused)
{
    const char *own = SSL_get_app_data(tls);
    int result =
        SSL_select_next_proto((unsigned char **)chosen, chosen_size, (const unsigned char *)own,
                              (unsigned)strlen(own), offered, offered_size);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* One toward an upstream has some data once this is called. */
static int note_wanted_certificate(SSL *tls, X509 **certificate, EVP_PKEY **key)
{
    SSL_set_app_data(tls, tls);
    return 0;
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_security_level(context, 2);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, true);
    SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD);
    return context;
}

static X509_STORE *load_store(const char *pem)
{
    X509_STORE *store = X509_STORE_new();
    BIO *text = BIO_new_mem_buf(pem, -1);
    size_t count = 0;
    for (X509 *certificate; (certificate = PEM_read_bio_X509(text, NULL, NULL, ""));) {
        count += X509_STORE_add_cert(store, certificate) == 1;
        X509_free(certificate);
    }
    BIO_free(text);
    /* What the policy names is trusted, whether or not it is a root. */
    if (count > 0 && X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN))
        return store;
    X509_STORE_free(store);
    return NULL;
}

/* The host's CAs take longer to parse than a sandbox to start, so that waits until they are needed.
 */
static X509_STORE *trusted_by(const struct live_rule *rule)
{
    static X509_STORE *system;
    if (rule->trusted)
        return rule->trusted;
    system = system ?: load_store(buffer_text(&system_certificates));
    buffer_free(&system_certificates);
    ERR_clear_error();
    return system;
}

static bool load_trust(struct live_rule *rule, struct error *error)
{
    if (!rule_has_protocol(rule->declared, PROTOCOL_TLS))
        return true;
    rule->trusted = *rule->ca ? load_store(rule->ca) : NULL;
    ERR_clear_error();
    if (*rule->ca
            ? rule->trusted != NULL
            : system_certificates.length > 0 || certificates_read_bundle(&system_certificates))
        return true;
    if (*rule->ca)
        return fail(error, "the `ca` of [egress %s] holds no certificate; it must be in PEM",
                    rule->declared->name);
    return fail(error,
                "this host has no trusted certificates to verify [egress %s] with; install "
                "ca-certificates, or give the rule a `ca`",
                rule->declared->name);
}

bool tls_prepare(struct plan *plan, char authority[GATEWAY_CA_SIZE], struct error *error)
{
    if (!network_has_protocol(&plan->network, PROTOCOL_TLS))
        return true;
    /* A configuration may name modules that are loaded on first use. */
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
    toward_guest = new_context(TLS_server_method());
    toward_upstream = new_context(TLS_client_method());
    if (!toward_guest || !toward_upstream)
        return fail(error, "cannot set up OpenSSL; check its installation");
    /* A request's own framing shows whether it is whole. */
    SSL_CTX_set_options(toward_guest, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_alpn_select_cb(toward_guest, choose_protocol, NULL);
    SSL_CTX_set_client_cert_cb(toward_upstream, note_wanted_certificate);
    SSL_CTX_set_verify(toward_upstream, SSL_VERIFY_PEER, NULL);
    for (size_t i = 0; i < plan->network.rule_count; i++)
        if (!load_trust(&plan->rules[i], error))
            return false;
    return authority_create(plan->authority_key, authority, error);
}

static SSL *discard(SSL *tls)
{
    SSL_free(tls);
    ERR_clear_error();
    return NULL;
}

SSL *tls_toward_guest(const struct destination *destination, bool is_http2)
{
    SSL *tls = SSL_new(toward_guest);
    if (!tls || !authority_vouch(tls, destination))
        return discard(tls);
    SSL_set_app_data(tls, is_http2 ? HTTP2 : HTTP1);
    SSL_set_accept_state(tls);
    return tls;
}

static bool expect_host(SSL *tls, const struct destination *destination)
{
    X509_VERIFY_PARAM *checks = SSL_get0_param(tls);
    if (!destination->is_named)
        return X509_VERIFY_PARAM_set1_ip_asc(checks, destination->host);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return X509_VERIFY_PARAM_set1_host(checks, destination->host, 0) &&
           SSL_set_tlsext_host_name(tls, destination->host);
}

SSL *tls_toward_upstream(const struct destination *destination, bool offers_http2)
{
    const char *offer = offers_http2 ? HTTP2 HTTP1 : HTTP1;
    SSL *tls = SSL_new(toward_upstream);
    if (!tls || !SSL_set1_verify_cert_store(tls, trusted_by(destination->rule)) ||
        SSL_set_alpn_protos(tls, (const unsigned char *)offer, (unsigned)strlen(offer)) != 0 ||
        !expect_host(tls, destination))
        return discard(tls);
    SSL_set_connect_state(tls);
    return tls;
}

bool tls_speaks_http2(const SSL *tls)
{
    const unsigned char *chosen;
    unsigned size;
    SSL_get0_alpn_selected(tls, &chosen, &size);
    return size == strlen("h2") && memcmp(chosen, "h2", size) == 0;
}

bool tls_wanted_certificate(const SSL *tls)
{
    return SSL_get_app_data(tls);
}

const char *tls_distrust(const SSL *tls)
{
    long result = SSL_get_verify_result(tls);
    return result == X509_V_OK ? NULL : X509_verify_cert_error_string(result);
}
