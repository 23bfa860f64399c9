#include "jailed/share/survey.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "jailed/share/nodes.h"
#include "jailed/share/place.h"
#include "jailed/share/protection.h"
#include "jailed/share/shares.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/heap.h"
#include "lib/base/path.h"
#include "lib/protocol/share.h"
#include "lib/protocol/tree.h"

enum { LINKS_MAX = 8, CONFIG_SIZE_MAX = 1 << 20 };

static void trust(struct share *share, const char *folder, const char *target, int links_left);

static void follow_links(struct share *share, const char *path, int links_left)
{
    for (const char *end = path; *end && links_left > 0;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *link = heap_format("%s%.*s", share->settings.key, (int)(end - path), path);
        AUTO_FREE char *target = read_link(shares_folder, link);
        if (!target)
            continue;
        AUTO_FREE char *whole = heap_format("%s%s", target, end);
        *strrchr(link, '/') = '\0';
        trust(share, link + strlen(share->settings.key), whole, links_left - 1);
        return;
    }
}

/* Protects what `target` names, from `folder`, if that is in the share. */
static void trust(struct share *share, const char *folder, const char *target, int links_left)
{
    const char *from = share->settings.from;
    AUTO_FREE char *start = heap_format("%s%s", from, folder);
    AUTO_FREE char *joined = path_join(start, target);
    AUTO_FREE char *clean = path_clean(joined);
    if (!path_within(clean, from) ||
        string_list_has(&share->settings.trusted, clean + strlen(from)))
        return;
    string_list_add(&share->settings.trusted, clean + strlen(from));
    follow_links(share, clean + strlen(from), links_left);
}

/* An include starts from the configuration's folder, and the others from the working tree. */
static void read_git_config(const struct place *place)
{
    AUTO_CLOSE int file = place_open(place, O_RDONLY);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *folder = path_parent(place->path);
    AUTO_FREE char *tree = path_parent(folder);
    read_to_end(file, CONFIG_SIZE_MAX, &text);
    for (char *rest = buffer_text(&text), *line; (line = strsep(&rest, "\r\n"));) {
        char key[16], value[PATH_MAX];
        if (sscanf(line, " %15[A-Za-z] = \"%4095[^\"]", key, value) != 2 &&
            sscanf(line, " %15[A-Za-z] = %4095[^#;]", key, value) != 2)
            continue;
        for (size_t length = strlen(value); length > 0 && isspace((uint8_t)value[length - 1]);)
            value[--length] = '\0';
        if (strcasecmp(key, "path") == 0)
            trust(place->share, folder, value, LINKS_MAX);
        if (strcasecmp(key, "hooksPath") == 0 ||
            (strcasecmp(key, "fsmonitor") == 0 && strchr(value, '/')))
            trust(place->share, tree, value, LINKS_MAX);
    }
}

static void note_protected(struct place *place)
{
    struct share *share = place->share;
    mode_t mode = place->status.st_mode;
    if (!path_is_protected(share, place->path, S_ISDIR(mode)) && !path_is_gits(share, place->path))
        return;
    if (S_ISLNK(mode))
        follow_links(share, place->path, LINKS_MAX);
    if (S_ISREG(mode) && place->status.st_nlink > 1)
        place->node->pinned = stamp_of(&place->status);
    if (S_ISREG(mode) && strncmp(place->name, "config", strlen("config")) == 0 &&
        path_is_gits(share, place->path))
        read_git_config(place);
}

/* A folder that was moved in since the search has old files that the search never saw. */
static void visit(struct place *place, bool was_searched, int depth)
{
    const struct share_settings *settings = &place->share->settings;
    if (place_adopt(place))
        return;
    bool is_older = nanoseconds_of(place->status.st_ctim) < settings->searched_at;
    if (was_searched && is_older)
        place->node->vetted = stamp_of(&place->status);
    if (settings->is_writable)
        note_protected(place);

    AUTO_CLOSE int folder =
        S_ISDIR(place->status.st_mode) && depth < TREE_DEPTH_MAX ? place_open(place, O_RDONLY) : -1;
    AUTO_STRINGS struct string_list names = {0};
    uint64_t id = place->node->id;
    if (folder >= 0)
        list_folder(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        PLACE(inner);
        int failure = place_within(&inner, place->share, id, folder, place->path, names.items[i]);
        if (!failure && inner.exists) {
            visit(&inner, was_searched && (is_older || depth == 0), depth + 1);
        } else if (failure == ENOENT && inner.exists && !place_adopt(&inner)) {
            inner.node->pinned = stamp_of(&inner.status);
            inner.node->is_hidden = true;
        }
    }
}

void survey_share(struct share *share)
{
    PLACE(top);
    for (size_t i = 0, count = share->settings.trusted.count; i < count; i++)
        follow_links(share, share->settings.trusted.items[i], LINKS_MAX);
    if ((share->settings.searched_at || share->settings.is_guarded) && !place_of_top(&top, share) &&
        top.exists)
        visit(&top, true, 0);
}
