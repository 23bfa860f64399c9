#include "jailed/share/links.h"

#include <string.h>
#include <sys/stat.h>

#include "jailed/share/place.h"
#include "lib/base/heap.h"
#include "lib/base/path.h"

#define DEAD_END "/dev/null/cordon:"

/* After a name, which may itself be a link, there is no telling where ".." leads. */
bool link_leads_out(const char *path, const char *target)
{
    int depth = -1;
    bool is_past_a_name = false;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        depth++;
    for (const char *part = target; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        bool is_dots = strspn(part, ".") == length && length <= 2;
        if (length == 0 || (is_dots && length == 2 && (is_past_a_name || --depth < 0)))
            return true;
        is_past_a_name |= !is_dots;
        part += length;
    }
    return false;
}

static bool is_dead_end(const char *stored)
{
    return strncmp(stored, DEAD_END, strlen(DEAD_END)) == 0;
}

char *link_to_store(const struct place *place, const char *target)
{
    bool is_unsafe = place->share->settings.is_guarded && link_leads_out(place->path, target);
    return heap_format("%s%s", is_unsafe ? DEAD_END : "", target);
}

char *link_to_show(const struct place *place)
{
    AUTO_FREE char *stored = read_link(place->folder, place->name);
    return stored ? heap_string(stored + (is_dead_end(stored) ? strlen(DEAD_END) : 0)) : NULL;
}

/* The host's own links may lead out, and may move with their folders. But a guest that could give
 * one another name could aim the host's tools with it. */
bool link_would_escape(const struct place *place, const char *new_path, bool is_moved_itself)
{
    if (!S_ISLNK(place->status.st_mode) || !place->share->settings.is_guarded)
        return false;
    AUTO_FREE char *stored = read_link(place->folder, place->name);
    return !stored || (!is_dead_end(stored) && link_leads_out(new_path, stored) &&
                       (is_moved_itself || *stored != '/'));
}
