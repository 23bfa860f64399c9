#include "host/images/conversion.h"

#include <stdio.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "host/images/folder.h"
#include "lib/base/cursor.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/status.h"
#include "lib/formats/json.h"
#include "lib/jail/spawn.h"
#include "lib/protocol/import.h"

#define PROGRAM "cordon-import"

static uint64_t size_of(int file)
{
    struct stat status;
    return fstat(file, &status) == 0 ? (uint64_t)status.st_size : 0;
}

bool import_hash(struct import *import, int file, const char *step, struct digest *digest,
                 struct error *error)
{
    static uint8_t block[256 << 10];
    struct hasher hasher = hasher_start();
    for (uint64_t at = 0, total = size_of(file); at < total; at += sizeof block) {
        size_t size = MIN(sizeof block, total - at);
        if (step)
            import_show_progress(import, step, at, total);
        if (!import_await(import, -1, error))
            return false;
        if (!read_exact_at(file, block, size, at))
            return fail_errno(error, "cannot read it");
        hasher_add(&hasher, block, size);
    }
    *digest = hasher_finish(&hasher);
    return true;
}

int import_scratch_file(const struct import *import, struct error *error)
{
    int file = open_unnamed_file(import->work.path);
    if (file < 0)
        store_cannot_write(error);
    return file;
}

static bool serve(struct import *import, struct helper *helper, int folder, struct error *error)
{
    while (import_await(import, helper->control, error)) {
        struct import_message message = {0};
        if (recv(helper->control, &message, sizeof message - 1, 0) <= 0) {
            int status = helper_end(helper);
            helper_explain_death(helper, status, error);
            return WIFEXITED(status) && WEXITSTATUS(status) == STATUS_FAILED &&
                   fail(error, PROGRAM " ran out of memory; free some, or make the image smaller");
        }
        if (message.kind == IMPORT_PROGRESS)
            import_show_progress(import, message.text, message.done, message.total);
        else if (message.kind != IMPORT_BORROW)
            return message.kind == IMPORT_DONE || fail(error, "%s", message.text);
        else if (!helper_lend(helper, folder_lend(folder, message.text, error), error))
            return false;
    }
    return false;
}

static json_t *read_health_check(struct cursor *cursor)
{
    static const char *const numbers[] = {"interval_ms", "timeout_ms", "start_period_ms",
                                          "retries"};
    AUTO_STRINGS struct string_list test = {0};
    cursor_strings(cursor, &test);
    json_auto_t *check = json_pack("{so}", "test", json_texts(&test));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        json_object_set_new(check, numbers[i], json_integer(cursor_u32(cursor)));
    return test.count > 0 ? json_incref(check) : json_null();
}

static bool read_settings(int file, json_t *record, struct error *error)
{
    static const char *const lists[] = {"env", "entrypoint", "cmd", "shell", "onbuild"};
    static const char *const texts[] = {"user", "workdir"};
    size_t size = MIN(size_of(file), IMPORT_SETTINGS_MAX);
    AUTO_FREE void *bytes = heap_zeroed(size);
    struct cursor cursor = cursor_over(bytes, read_exact_at(file, bytes, size, 0) ? size : 0);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        AUTO_STRINGS struct string_list list = {0};
        cursor_strings(&cursor, &list);
        json_object_set_new(record, lists[i], json_texts(&list));
    }
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *text = cursor_string(&cursor);
        json_object_set_new(record, texts[i], json_text(*text ? text : NULL));
    }
    json_object_set_new(record, "healthcheck", read_health_check(&cursor));
    const char *folder = record_text(record, "workdir");
    return (cursor_finished(&cursor) && (!*folder || *folder == '/')) ||
           fail(error, PROGRAM " gave a malformed answer");
}

/* With no file for the settings, it exports. */
static bool run_helper(struct import *import, const struct source *source, int blob, int settings,
                       struct error *error)
{
    struct import_job job = {.is_folder = source->folder >= 0,
                             .has_base = source->base >= 0,
                             .is_export = settings < 0,
                             .source_size = size_of(source->file)};
    snprintf(job.ref, sizeof job.ref, "%s", source->ref ?: "");
    AUTO_CLOSE int spool = import_scratch_file(import, error);
    const int fds[] = {source->file, spool, blob, settings, source->base};
    struct helper helper = NO_HELPER;
    bool done = spool >= 0 &&
                helper_start(&helper,
                             &(struct helper_spec){PROGRAM, import->waivers, &job, sizeof job, fds,
                                                   .fd_count = COUNT_OF(fds)},
                             error) &&
                serve(import, &helper, source->folder, error);
    helper_end(&helper);
    return done;
}

bool conversion_export(struct import *import, const struct source *source, int output,
                       struct error *error)
{
    return run_helper(import, source, output, -1, error);
}

bool conversion_run(struct import *import, const struct source *source, struct error *error)
{
    AUTO_CLOSE int blob = store_create_blob(&import->work, error);
    AUTO_CLOSE int settings = blob < 0 ? -1 : import_scratch_file(import, error);
    struct digest digest;
    if (settings < 0 || !run_helper(import, source, blob, settings, error) ||
        !import_hash(import, blob, "storing the image", &digest, error))
        return false;
    json_object_set_new(import->record, "sha256", json_string(digest.hex));
    json_object_set_new(import->record, "size", json_integer((json_int_t)size_of(blob)));
    return read_settings(settings, import->record, error);
}
