#include "host/launch/lineage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/once.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/base/text.h"

enum { SEED_SIZE = 32 };

struct lineage lineage_from(const json_t *saved)
{
    struct lineage lineage = {0};
    const char *id = "", *trusted = "";
    json_unpack((json_t *)saved, "{ss ss}", "id", &id, "trusted", &trusted);
    snprintf(lineage.id, sizeof lineage.id, "%.*s", (int)strspn(id, "0123456789abcdef"), id);
    snprintf(lineage.trusted.hex, sizeof lineage.trusted.hex, "%.*s",
             (int)strspn(trusted, "0123456789abcdef"), trusted);
    return lineage;
}

json_t *lineage_save(const struct lineage *lineage)
{
    return json_pack("{ss ss}", "id", lineage->id, "trusted", lineage->trusted.hex);
}

static bool make_seed(const char *path)
{
    uint8_t seed[SEED_SIZE];
    INVARIANT(getrandom(seed, sizeof seed, 0) == sizeof seed);
    bool is_made = make_file_once(path, seed, sizeof seed);
    explicit_bzero(seed, sizeof seed);
    return is_made;
}

static bool read_seed(uint8_t seed[SEED_SIZE], struct error *error)
{
    AUTO_FREE char *folder = place_of_state(error);
    if (!folder)
        return false;
    AUTO_FREE char *path = path_join(folder, "ca-seed");
    if (access(path, F_OK) < 0 && !make_seed(path))
        return fail_errno(error, "cannot make %s", path);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0 && read_exact(file, seed, SEED_SIZE))
        return true;
    error_set_errno(error, "cannot read %s", path);
    return fail_remedy(error, "remove it, and another is made");
}

bool lineage_derive_key(struct lineage *lineage, uint8_t key[GATEWAY_CA_KEY_SIZE], bool *is_new,
                        struct error *error)
{
    uint8_t seed[SEED_SIZE], id[sizeof lineage->id / 2];
    if (!*lineage->id) {
        INVARIANT(getrandom(id, sizeof id, 0) == sizeof id);
        text_hex(lineage->id, id, sizeof id);
    }
    if (!read_seed(seed, error))
        return false;
    struct hasher hasher = hasher_start();
    hasher_add(&hasher, lineage->id, sizeof lineage->id);
    hasher_add(&hasher, seed, sizeof seed);
    SHA256_Final(key, &hasher.context);
    explicit_bzero(&hasher, sizeof hasher);
    explicit_bzero(seed, sizeof seed);
    struct digest digest = digest_of(key, GATEWAY_CA_KEY_SIZE);
    *is_new = strcmp(digest.hex, lineage->trusted.hex) != 0;
    lineage->trusted = digest;
    return true;
}
