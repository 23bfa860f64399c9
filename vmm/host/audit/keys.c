#include "host/audit/keys.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "lib/base/buffer.h"
#include "lib/base/descriptor.h"
#include "lib/base/heap.h"
#include "lib/base/once.h"
#include "lib/base/path.h"
#include "lib/base/places.h"

#define KEY_FILE "signing-key.pem"

enum { KEY_SIZE = 32, PEM_SIZE_MAX = 65536, DER_SIZE_MAX = 48 };

/* RFC 8410 gives an Ed25519 key one encoding: these bytes, and then its own. */
static const struct form {
    const char *label;
    uint8_t start[DER_SIZE_MAX - KEY_SIZE];
    size_t start_size;
} private_form = {"PRIVATE KEY",
                  {0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20},
                  16},
  public_form = {"PUBLIC KEY", {0x30, 0x2a, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 3, 0x21, 0}, 12};

static char *encode(const struct form *form, const uint8_t *key)
{
    uint8_t der[DER_SIZE_MAX];
    char text[2 * DER_SIZE_MAX];
    memcpy(mempcpy(der, form->start, form->start_size), key, KEY_SIZE);
    sodium_bin2base64(text, sizeof text, der, form->start_size + KEY_SIZE,
                      sodium_base64_VARIANT_ORIGINAL);
    return heap_format("-----BEGIN %s-----\n%s\n-----END %s-----", form->label, text, form->label);
}

static bool read_key(const struct form *form, const char *path, uint8_t *key, struct error *error)
{
    AUTO_BUFFER struct buffer file = {0};
    AUTO_FREE char *opening = heap_format("-----BEGIN %s-----", form->label);
    if (!read_file(AT_FDCWD, path, PEM_SIZE_MAX, &file))
        return fail_errno(error, "cannot read %s", path);
    const char *text = strstr(buffer_text(&file), opening);
    uint8_t der[DER_SIZE_MAX];
    size_t size = 0;
    text = text ? text + strlen(opening) : "";
    if (sodium_base642bin(der, sizeof der, text, strcspn(text, "-"), " \t\r\n", &size, NULL,
                          sodium_base64_VARIANT_ORIGINAL) < 0 ||
        size != form->start_size + KEY_SIZE || memcmp(der, form->start, form->start_size) != 0)
        return fail(error, "%s holds no Ed25519 %s", path,
                    form == &public_form
                        ? "public key in PEM form; `cordon receipt --public-key` prints one"
                        : "private key in PEM form, with no passphrase; `openssl genpkey "
                          "-algorithm ed25519` makes one");
    memcpy(key, der + form->start_size, KEY_SIZE);
    return true;
}

static char *key_path(struct error *error)
{
    AUTO_FREE char *state = place_of_state(error);
    return state ? path_join(state, KEY_FILE) : NULL;
}

bool signing_key_obtain(uint8_t seed[SIGNING_SEED_SIZE], struct error *error)
{
    AUTO_FREE char *path = key_path(error);
    if (!path)
        return false;
    if (access(path, F_OK) == 0)
        return read_key(&private_form, path, seed, error);
    INVARIANT(getrandom(seed, SIGNING_SEED_SIZE, 0) == SIGNING_SEED_SIZE);
    AUTO_FREE char *pem = encode(&private_form, seed), *text = heap_format("%s\n", pem);
    if (make_file_once(path, text, strlen(text)))
        return read_key(&private_form, path, seed, error);
    error_set_errno(error, "cannot make %s, which signs the audit log", path);
    return fail_remedy(error, "set CORDON_HOME to a folder that you can write to");
}

bool signing_key_find_public(struct public_key *key)
{
    struct error ignored;
    uint8_t seed[SIGNING_SEED_SIZE];
    AUTO_FREE char *path = key_path(&ignored);
    if (!path || !read_key(&private_form, path, seed, &ignored))
        return false;
    *key = signature_make(seed, "", 0).key;
    return true;
}

bool public_key_read(const char *path, struct public_key *key, struct error *error)
{
    return read_key(&public_form, path, key->bytes, error);
}

char *public_key_pem(const struct public_key *key)
{
    return encode(&public_form, key->bytes);
}
