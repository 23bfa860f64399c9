#include "lib/keys/findings.h"

#include <string.h>

#include "lib/base/path.h"
#include "lib/formats/json.h"
#include "lib/formats/patterns.h"

void key_findings_add(struct key_findings *findings, const struct key_hit *hit, const char *within,
                      bool is_allowed)
{
    enum key_verdict verdict = hit->is_secret ? KEY_IS_SECRET
                               : is_allowed   ? KEY_ALLOWED
                                              : KEY_REFUSED;
    if (!hit->what ||
        ++*(verdict == KEY_ALLOWED ? &findings->allowed : &findings->refused) > KEY_FILES_MAX)
        return;
    *ARRAY_PUSH(findings->files, findings->count) =
        (struct key_file){heap_string(hit->path), heap_string(hit->what),
                          *hit->commit ? heap_string(hit->commit) : NULL,
                          within ? heap_string(within) : NULL, verdict};
}

char *key_file_text(const struct key_file *file)
{
    return heap_format("%s%s%.12s has %s", file->path, file->commit ? " in commit " : "",
                       file->commit ?: "", file->what);
}

static char *remedy_for(const struct key_findings *findings, const struct key_file *file)
{
    AUTO_FREE char *pattern = pattern_for_path(file->path);
    AUTO_FREE char *excluded = pattern_for_path(file->within ?: file->path);
    bool is_in_history = file->within && strcmp(path_name(file->within), ".git") == 0;
    const char *trim = is_in_history ? "`history = none` if HEAD no longer has it, " : "";
    if (findings->is_one_file)
        return file->verdict == KEY_IS_SECRET ? heap_string("take it out of the file")
                                              : heap_format("add `allow = %s`", pattern);
    return file->verdict == KEY_IS_SECRET
               ? heap_format("add %s`exclude = %s`, as no `allow` lets that in", trim, excluded)
               : heap_format("add %s`exclude = %s` or `allow = %s`", trim, excluded, pattern);
}

bool key_findings_check(const struct key_findings *findings, struct error *error)
{
    /* The rest of the message, and what the caller puts before it, must fit too. */
    const size_t room = sizeof error->message - 256;
    AUTO_BUFFER struct buffer list = {0};
    uint64_t unnamed = findings->refused;
    for (const struct key_file *file = findings->files; file < findings->files + findings->count;
         file++) {
        AUTO_FREE char *text = key_file_text(file), *remedy = remedy_for(findings, file);
        AUTO_FREE char *entry = heap_format("; %s: %s", text, remedy);
        if (file->verdict != KEY_ALLOWED && list.length + strlen(entry) <= room) {
            buffer_add_text(&list, entry);
            unnamed--;
        }
    }
    if (findings->refused == 0)
        return true;
    error_set(error, "the task would get what looks like a credential%s", buffer_text(&list));
    if (unnamed)
        error_append(error, "; `cordon explain` lists the other files, %llu in all",
                     (unsigned long long)findings->refused);
    return false;
}

json_t *key_findings_json(const struct key_findings *findings)
{
    if (!findings->searched)
        return json_null();
    json_t *files = json_array();
    for (const struct key_file *file = findings->files; file < findings->files + findings->count;
         file++) {
        AUTO_FREE char *pattern = pattern_for_path(file->path);
        json_t *entry =
            json_pack("{so so sb ss}", "path", json_text(file->path), "what", json_text(file->what),
                      "allowed", file->verdict == KEY_ALLOWED, "pattern", pattern);
        if (file->within)
            json_object_update_new(entry, json_pack("{so so}", "within", json_text(file->within),
                                                    "commit", json_text(file->commit)));
        json_array_append_new(files, entry);
    }
    return json_pack("{sI sI so}", "allowed", (json_int_t)findings->allowed, "refused",
                     (json_int_t)findings->refused, "files", files);
}
