/* Ed25519 is libsodium's: OpenSSL's would load its providers at every start. */
#include "lib/formats/signature.h"

#include <sodium.h>
#include <string.h>

#include "lib/base/text.h"

struct signature signature_make(const uint8_t seed[SIGNING_SEED_SIZE], const void *message,
                                size_t size)
{
    struct signature signature;
    uint8_t secret[crypto_sign_SECRETKEYBYTES];
    crypto_sign_seed_keypair(signature.key.bytes, secret, seed);
    crypto_sign_detached(signature.bytes, NULL, message, size, secret);
    explicit_bzero(secret, sizeof secret);
    return signature;
}

bool signature_holds(const struct signature *signature, const void *message, size_t size)
{
    return crypto_sign_verify_detached(signature->bytes, message, size, signature->key.bytes) == 0;
}

struct key_text key_text(const struct public_key *key)
{
    struct key_text text;
    text_hex(text.hex, key->bytes, sizeof key->bytes);
    return text;
}
