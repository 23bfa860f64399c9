#include "host/build/credentials.h"

#include <string.h>

#include "host/inputs/holders.h"
#include "lib/base/path.h"
#include "lib/formats/patterns.h"

enum { NAMED_MAX = 5 };

static bool refuse(const struct key_findings *findings, struct error *error)
{
    const struct key_file *first = NULL;
    size_t named = 0;
    error_set(error, "the image would get what looks like a credential");
    for (const struct key_file *file = findings->files; file < findings->files + findings->count;
         file++) {
        AUTO_FREE char *text = key_file_text(file);
        if (file->verdict == KEY_ALLOWED || named++ >= NAMED_MAX)
            continue;
        first = first ?: file;
        error_append(error, "; %.140s", text);
    }
    INVARIANT(first);
    if (findings->refused > NAMED_MAX)
        error_append(error, "; %llu files have one", (unsigned long long)findings->refused);
    AUTO_FREE char *pattern = pattern_for_path(first->path);
    return fail_remedy(error, "list %s in .dockerignore, or let it in as with `--allow %s`",
                       first->within ?: "each", pattern);
}

bool credentials_check(struct build *build, struct cursor files)
{
    __attribute__((cleanup(key_findings_free))) struct key_findings findings = {0};
    __attribute__((cleanup(key_holders_free))) struct key_holders holders = {0};
    struct input_source source = {.from = build->folder,
                                  .allow = &build->sandboxed->allowed,
                                  .secrets = &build->secrets,
                                  .waivers = build->import->waivers};
    while (files.left > 0) {
        const char *path = cursor_string(&files), *what = cursor_string(&files);
        uint32_t holds = cursor_u32(&files);
        struct digest digest;
        AUTO_FREE char *joined = heap_format("%s/%s", build->folder, path);
        AUTO_FREE char *location = path_clean(joined);
        if (!digest_parse(cursor_string(&files), &digest) || holds > HOLDS_LOOSE_OBJECT ||
            !path_within(location, build->folder) ||
            strcmp(path_name(location), path_name(path)) != 0)
            return fail(build->error, "cordon-dockerfile gave a malformed answer");
        key_findings_add(&findings, &(struct key_hit){path, "", *what ? what : NULL, false}, NULL,
                         patterns_allow(source.allow, path));
        if (holds)
            key_holders_add(&holders, holds, location + strlen(build->folder) + 1, location,
                            &digest);
    }
    return holders_search(&holders, &source, true, &findings, build->error) &&
           (findings.refused == 0 || refuse(&findings, build->error));
}
