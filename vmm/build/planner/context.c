#include "build/planner/context.h"

#include <limits.h>
#include <string.h>

#include "base/descriptor.h"
#include "build/files/selection.h"
#include "build/planner/reading.h"
#include "build/planner/words.h"
#include "control/exact.h"
#include "image/keys.h"
#include "image/patterns.h"
#include "image/store.h"
#include "protocol/build.h"

static struct string_list allowed;
static struct key_findings findings;

static void search(const char *path, const void *block, size_t size, bool is_first, bool is_last)
{
    static struct key_search file;
    static char from_top[PATH_MAX + 1]; /* some files are known by a name after a slash */
    snprintf(from_top, sizeof from_top, "/%s", path);
    if (is_first)
        file = (struct key_search){.path = from_top};
    memcpy(key_search_block(), block, size);
    key_search_take(&file, size, is_last);
    if (is_last && !patterns_allow(&allowed, path))
        key_findings_add(&findings, &file, path, false);
}

static bool check_findings(struct error *error)
{
    enum { NAMED_MAX = 5 };
    if (findings.count == 0)
        return true;
    error_set(error, "the image would get what looks like a credential");
    for (size_t i = 0; i < findings.count && i < NAMED_MAX; i++)
        error_append(error, "; %.100s has %s", findings.files[i].path, findings.files[i].what);
    if (findings.refused > NAMED_MAX)
        error_append(error, "; %llu files have one", (unsigned long long)findings.refused);
    AUTO_FREE char *pattern = pattern_for_path(findings.files[0].path);
    return fail_remedy(error, "list each in .dockerignore, or let it in as with `--allow %s`",
                       pattern);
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

bool context_pack(struct buffer *ignored, const json_t *request, struct error *error)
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
    exact_texts(json_object_get(request, "allow"), &allowed);
    exact_texts(json_object_get(request, "reserved"), &reserved);
    return read_ignored(ignored, &patterns, error) && packer_open(&packer, PLANNER_FD_TAR) &&
           selection_pack(&packer, PLANNER_FD_CONTEXT, selection) && packer_finish(&packer) &&
           check_findings(error) &&
           (write_all(PLANNER_FD_TIMES, buffer_bytes(&times), times.length) ||
            fail_errno(error, "cannot write to the image store"));
}
