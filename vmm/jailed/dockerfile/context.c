#include "jailed/dockerfile/context.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "jailed/dockerfile/reading.h"
#include "lib/base/descriptor.h"
#include "lib/context/exclusions.h"
#include "lib/context/selection.h"
#include "lib/formats/exact.h"
#include "lib/formats/json.h"
#include "lib/keys/search.h"
#include "lib/protocol/build.h"

static struct buffer *found;

static void search(const char *path, const void *block, size_t size, bool is_first, bool is_last)
{
    static struct key_search file;
    static struct hasher hasher;
    static char from_top[PATH_MAX + 1];
    if (is_first) {
        snprintf(from_top, sizeof from_top, "/%s", path);
        file = (struct key_search){.path = from_top};
        hasher = hasher_start();
    }
    memcpy(key_search_block(), block, size);
    key_search_take(&file, size, is_last);
    if (file.holds)
        hasher_add(&hasher, block, size);
    if (!is_last || !(file.what || file.holds))
        return;
    buffer_put_string(found, path);
    buffer_put_string(found, file.what);
    buffer_put_u32(found, file.holds);
    buffer_put_string(found, hasher_finish(&hasher).hex);
}

static bool read_ignored(struct buffer *content, struct string_list *patterns, struct error *error)
{
    char *rest = text_of_file(content, error);
    if (!rest)
        return fail_within(error, ".dockerignore");
    for (char *line; (line = strsep(&rest, "\r\n"));)
        if (*line != '#')
            exclusions_add(patterns, line);
    return true;
}

bool context_pack(struct buffer *ignored, const json_t *request, struct buffer *files,
                  struct error *error)
{
    _Static_assert((int)PACKER_BLOCK == (int)KEY_SEARCH_BLOCK, "the search takes whole blocks");
    AUTO_STRINGS struct string_list patterns = {0}, reserved = {0};
    AUTO_BUFFER struct buffer times = {0};
    json_auto_t *selection = json_loads(record_text(request, "selection"), 0, NULL);
    AUTO_PACKER struct packer packer = {.kind = PACKER_OF_CONTEXT,
                                        .ignored = &patterns,
                                        .reserved = &reserved,
                                        .times = &times,
                                        .inspect = search,
                                        .error = error};
    found = files;
    exact_texts(json_object_get(request, "reserved"), &reserved);
    return read_ignored(ignored, &patterns, error) && packer_open(&packer, PLANNER_FD_TAR) &&
           selection_pack(&packer, PLANNER_FD_CONTEXT, selection) && packer_finish(&packer) &&
           (write_all(PLANNER_FD_TIMES, buffer_bytes(&times), times.length) ||
            fail_errno(error, "cannot write to the image store"));
}
