#include "host/images/conversion.h"

#include <stdio.h>
#include <sys/param.h>

#include "host/images/folder.h"
#include "host/images/layers.h"
#include "lib/base/cursor.h"
#include "lib/base/descriptor.h"
#include "lib/formats/json.h"

static bool convert_layer(struct layers *layers, const struct import_message *message,
                          const struct source *source, int spool, struct error *error)
{
    if (!*message->text)
        return layers_begin(layers, &message->layer,
                            message->layer.is_spooled ? spool : source->file, error);
    AUTO_CLOSE int file = folder_lend(source->folder, message->text, error);
    return file >= 0 && layers_begin(layers, &message->layer, file, error);
}

static bool serve(struct import *import, struct helper *helper, const struct source *source,
                  int spool, struct error *error)
{
    LAYERS(layers, import);
    bool going = true;
    for (struct import_message message; going && importer_hear(import, helper, &message, error);) {
        if (message.kind == IMPORT_DONE)
            return true;
        if (message.kind == IMPORT_PROGRESS)
            import_show_progress(import, message.text, message.done, message.total);
        else if (message.kind == IMPORT_CONVERT)
            going = convert_layer(&layers, &message, source, spool, error);
        else
            going = helper_lend(helper,
                                message.kind == IMPORT_BORROW
                                    ? folder_lend(source->folder, message.text, error)
                                    : layers_take(&layers, error),
                                error);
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
    size_t size = MIN(whole_file(file).size, IMPORT_SETTINGS_MAX);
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
           fail(error, IMPORTER " gave a malformed answer");
}

/* With no file for the settings, it exports. */
static bool run_helper(struct import *import, const struct source *source, int blob, int settings,
                       struct error *error)
{
    struct import_job job = {.is_folder = source->folder >= 0,
                             .has_base = source->base >= 0,
                             .is_export = settings < 0,
                             .source_size = whole_file(source->file).size};
    snprintf(job.ref, sizeof job.ref, "%s", source->ref ?: "");
    /* It keeps the files of all of its layers open. */
    raise_descriptor_limit();
    AUTO_CLOSE int spool = import_scratch_file(import, error);
    const int fds[] = {source->file, spool, blob, settings, source->base};
    struct helper helper = NO_HELPER;
    bool done = spool >= 0 && importer_start(import, &helper, &job, fds, COUNT_OF(fds), error) &&
                serve(import, &helper, source, spool, error);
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
    json_object_set_new(import->record, "size", json_integer((json_int_t)whole_file(blob).size));
    return read_settings(settings, import->record, error);
}
