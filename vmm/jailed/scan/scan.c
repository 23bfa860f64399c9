#include "jailed/scan/scan.h"

#include <limits.h>
#include <sys/param.h>

#include "lib/base/descriptor.h"
#include "lib/keys/search.h"
#include "lib/protocol/scan.h"
#include "lib/protocol/withholding.h"

static bool search_entry(int files, const struct scan_entry *entry, struct key_search *search)
{
    for (uint64_t done = 0, step; done < entry->size; done += step) {
        step = MIN(entry->size - done, KEY_SEARCH_BLOCK);
        if (!read_exact(files, key_search_block(), step))
            return false;
        if (entry->path_size > 0)
            key_search_take(search, step, done + step == entry->size);
        else
            search->has_secret |= withheld_is_in(search->secrets, key_search_block(), step);
    }
    return true;
}

bool scan_files(int files, const struct string_list *secrets, int hits, struct error *error)
{
    static char path[2 * PATH_MAX + 1];
    struct scan_entry entry;
    for (uint32_t index = 0; read_exact(files, &entry, sizeof entry); index++) {
        struct key_search search = {.path = path, .secrets = secrets};
        if (entry.is_end)
            return true;
        if (entry.path_size >= sizeof path || !read_exact(files, path, entry.path_size))
            break;
        path[entry.path_size] = '\0';
        if (!search_entry(files, &entry, &search))
            break;
        struct key_hit found = key_hit_of(&search, path);
        struct scan_hit hit = {index, found.is_secret, ""};
        snprintf(hit.what, sizeof hit.what, "%s", found.what ?: "");
        if (found.what && !write_all(hits, &hit, sizeof hit))
            break;
    }
    return fail_errno(error, "cannot search it for credentials");
}
