#include "jailed/share/shares.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/descriptor.h"

int shares_folder = -1;

static struct share *shares[4 * SERVED_SHARES_MAX];
static size_t share_count;

struct share *share_add(struct share_settings *settings)
{
    INVARIANT(share_count < COUNT_OF(shares));
    struct share *share = shares[share_count++] = heap_zeroed(sizeof *share);
    share->settings = *settings;
    share->lock = settings->is_guarded && settings->is_writable
                      ? openat(shares_folder, settings->key, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                      : -1;
    return share;
}

struct share *share_find(const char *key)
{
    for (size_t i = 0; i < share_count; i++)
        if (!shares[i]->is_removed && strcmp(shares[i]->settings.key, key) == 0)
            return shares[i];
    return NULL;
}

void shares_tend(void (*survey)(struct share *), void (*drop)(const struct share *))
{
    for (size_t i = share_count; i-- > 0;) {
        struct share *share = shares[i];
        if (!share->is_surveyed && !share->is_removed)
            survey(share);
        share->is_surveyed = true;
        if (!share->is_removed)
            continue;
        drop(share);
        shares[i] = shares[--share_count];
        descriptor_close(&share->lock);
        share_settings_free(&share->settings);
        free(share);
    }
}

void share_release(struct share *share, uint64_t size, uint64_t entries)
{
    share->size -= MIN(share->size, size);
    share->entries -= MIN(share->entries, entries);
}
