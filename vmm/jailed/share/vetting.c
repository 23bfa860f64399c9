/* File times go in steps, so a file that has just changed may change again and keep its stamp. */
#include "jailed/share/vetting.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jailed/share/nodes.h"
#include "jailed/share/place.h"
#include "jailed/share/shares.h"
#include "jailed/share/supervisor.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/heap.h"
#include "lib/base/path.h"
#include "lib/formats/patterns.h"
#include "lib/keys/search.h"
#include "lib/protocol/share.h"

#define TIME_STEP (20 * MILLISECOND)

static bool has_secret(const struct share_settings *settings, size_t size, bool is_past_head)
{
    size_t kept = is_past_head ? KEY_SECRET_MOST : 0;
    for (size_t i = 0; i < settings->secret_count; i++)
        if (secret_mark_is_in(&settings->secrets[i], key_search_block() - kept, kept + size))
            return true;
    return false;
}

/* 0, EACCES for a credential, or why it cannot be read. */
static int search(const struct share *share, const char *path, int file, uint64_t from, uint64_t to)
{
    const struct share_settings *settings = &share->settings;
    AUTO_FREE char *whole = heap_format("%s%s", settings->from, path);
    struct key_search search = {.path = whole};
    for (bool is_last = false; !is_last; from += KEY_SEARCH_BLOCK) {
        ssize_t size =
            pread(file, key_search_block(), MIN(to - from, KEY_SEARCH_BLOCK), (off_t)from);
        if (size < 0)
            return errno == EACCES ? EIO : errno;
        if (has_secret(settings, (size_t)size, search.is_past_head))
            return EACCES;
        is_last = size < KEY_SEARCH_BLOCK;
        key_search_take(&search, (size_t)size, is_last);
    }
    return search.what &&
                   !patterns_allow(&settings->allow, *path ? path + 1 : path_name(settings->from))
               ? EACCES
               : 0;
}

static int vet_anew(const struct place *place)
{
    struct node *node = place->node;
    AUTO_CLOSE int file = place->share->settings.searched_at ? place_open(place, O_RDONLY) : -1;
    if (place->share->settings.searched_at && file < 0)
        return errno;
    int64_t age = clock_read(CLOCK_REALTIME) - nanoseconds_of(place->status.st_ctim);
    int found =
        file < 0 ? 0 : search(place->share, place->path, file, 0, (uint64_t)place->status.st_size);
    if (found && found != EACCES)
        return found;
    node->vetted = age > TIME_STEP || age < -TIME_STEP ? stamp_of(&place->status) : 0;
    node->is_withheld = found;
    node->is_cached = false;
    return 0;
}

int vet_file(struct place *place)
{
    if (!S_ISREG(place->status.st_mode))
        return 0;
    int failure = place->node ? 0 : place_adopt(place);
    if (!failure && place->node->vetted != stamp_of(&place->status))
        failure = vet_anew(place);
    return failure
               ?: place->node->is_withheld ? refuse(place->share, place->path, REFUSED_CREDENTIAL)
                                           : 0;
}

int vet_read(const struct handle *handle, uint64_t offset, uint64_t size)
{
    struct node *node = handle->node;
    struct share *share = node->share;
    struct stat status;
    if (size == 0 || (!share->settings.searched_at && !share->is_watched))
        return 0;
    if (fstat(handle->fd, &status) < 0)
        return errno;
    bool is_vetted = node->vetted == stamp_of(&status) || !share->settings.searched_at;
    bool must_ask = share->is_watched && node->read != stamp_of(&status);
    if (is_vetted && !node->is_withheld && !must_ask)
        return 0;
    AUTO_FREE char *path = path_of_node(node) ?: heap_string("/");
    int found = is_vetted ? node->is_withheld ? EACCES : 0
                          : search(share, path, handle->fd, offset - MIN(offset, KEY_SECRET_MOST),
                                   offset + size + KEY_SECRET_MOST);
    if (found)
        return found == EACCES ? refuse(share, path, REFUSED_CREDENTIAL) : found;
    node->read = stamp_of(&status);
    return must_ask ? ask_to_read(share, path) : 0;
}
