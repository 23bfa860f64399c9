#include "programs/cli/image_list.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "host/images/builtin.h"
#include "host/images/import.h"
#include "host/images/store.h"
#include "lib/formats/image_name.h"
#include "lib/formats/json.h"
#include "lib/formats/printing.h"
#include "programs/cli/cli.h"

static const struct {
    const char *key;
    bool is_list;
} fields[] = {
    {"name", false},   {"sha256", false},  {"size", false},        {"source", false},
    {"stored", false}, {"env", true},      {"entrypoint", true},   {"cmd", true},
    {"user", false},   {"workdir", false}, {"healthcheck", false},
};

json_t *image_describe(const json_t *record)
{
    json_t *description = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        json_t *value = json_incref(json_object_get(record, fields[i].key));
        json_object_set_new(description, fields[i].key,
                            value ?: (fields[i].is_list ? json_array() : json_null()));
    }
    json_object_set_new(description, "builtin",
                        json_boolean(image_name_is_reserved(record_text(record, "name"))));
    return description;
}

static int compare_records(const void *left, const void *right)
{
    return strcmp(record_text(*(json_t *const *)left, "name"),
                  record_text(*(json_t *const *)right, "name"));
}

static json_t *describe_in_order(const json_t *records)
{
    size_t count = json_array_size(records);
    AUTO_FREE json_t **sorted = heap_zeroed(count * sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = json_array_get(records, i);
    qsort(sorted, count, sizeof(json_t *), compare_records);
    json_t *images = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(images, image_describe(sorted[i]));
    return images;
}

static bool print_table(const json_t *images, struct error *error)
{
    size_t width = strlen("NAME");
    for (size_t i = 0; i < json_array_size(images); i++)
        width = MAX(width, strlen(record_text(json_array_get(images, i), "name")));
    printf("%-*s  %-12s  %7s  %s\n", (int)width, "NAME", "SHA256", "SIZE", "STORED");
    for (size_t i = 0; i < json_array_size(images); i++) {
        const json_t *image = json_array_get(images, i);
        uint64_t size = (uint64_t)json_integer_value(json_object_get(image, "size"));
        AUTO_FREE char *row =
            heap_format("%-*s  %.12s  %7s  %s", (int)width, record_text(image, "name"),
                        record_text(image, "sha256"), rounded_size(size).text,
                        json_string_value(json_object_get(image, "stored")) ?: "built in");
        AUTO_FREE char *escaped = text_escape(row, strlen(row), ESCAPE_CONTROLS);
        if (!print_line(escaped, error))
            return false;
    }
    return true;
}

static bool has_name(const char *store, const json_t *record, const char *name)
{
    const char *own = record_text(record, "name");
    AUTO_FREE char *canonical = image_name_canonical(name, &(struct error){""});
    AUTO_FREE char *built_in = heap_format("%s:latest", own);
    AUTO_FREE char *path = store_record_path(store, own);
    AUTO_FREE char *wanted = store_find_record(store, name);
    return image_name_is_reserved(own) ? strcmp(built_in, canonical) == 0
                                       : strcmp(path, wanted) == 0;
}

bool image_print_list(const char *only, bool json, struct error *error)
{
    json_auto_t *records = json_array();
    AUTO_FREE char *store = store_place(error);
    bool complete = store && store_list(store, records, error);
    image_list_builtin(records);
    for (size_t i = json_array_size(records); only && i-- > 0;)
        if (!has_name(store ?: "", json_array_get(records, i), only))
            json_array_remove(records, i);
    json_auto_t *images = describe_in_order(records);
    return (json ? print_json(json_incref(images), error) : print_table(images, error)) && complete;
}
