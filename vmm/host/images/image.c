#include "host/images/image.h"

#include <errno.h>

#include "host/images/builtin.h"
#include "host/images/store.h"
#include "lib/formats/image_name.h"
#include "lib/formats/json.h"

json_t *image_open_record(const char *name, int *fd, struct error *error)
{
    AUTO_FREE char *canonical = image_name_canonical(name, error);
    bool is_stored = canonical && !image_name_is_reserved(canonical);
    AUTO_FREE char *store = is_stored ? store_place(error) : NULL;
    json_t *record = store                     ? store_open(store, name, fd, error)
                     : canonical && !is_stored ? image_open_builtin(canonical, fd, error)
                                               : NULL;
    bool is_missing = store && !record && errno == ENOENT;
    if (is_missing)
        error_set(error,
                  "there is no image named %s; get it with `cordon image pull %s`, or see `cordon "
                  "image ls`",
                  name, name);
    errno = is_missing ? ENOENT : EINVAL;
    return record;
}

static char *optional_text(const json_t *record, const char *key)
{
    return *record_text(record, key) ? heap_string(record_text(record, key)) : NULL;
}

static void add_texts(const json_t *record, const char *key, struct string_list *list)
{
    const json_t *array = json_object_get(record, key);
    for (size_t i = 0; i < json_array_size(array); i++)
        string_list_add(list, json_string_value(json_array_get(array, i)) ?: "");
}

bool image_open(struct image *image, const char *name, struct error *error)
{
    json_auto_t *record = image_open_record(name, &image->fd, error);
    if (!record)
        return false;
    digest_parse(record_text(record, "sha256"), &image->digest);
    image->source = heap_string(record_text(record, "source"));
    add_texts(record, "env", &image->environment);
    add_texts(record, "entrypoint", &image->entrypoint);
    add_texts(record, "cmd", &image->command);
    image->user = optional_text(record, "user");
    image->folder = optional_text(record, "workdir");
    return true;
}
