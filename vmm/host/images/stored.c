#include "host/images/stored.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/images/conversion.h"
#include "host/images/image.h"
#include "host/images/sources.h"
#include "lib/base/descriptor.h"
#include "lib/formats/image_config.h"
#include "lib/formats/image_name.h"
#include "lib/formats/json.h"
#include "lib/formats/mosaic_making.h"
#include "lib/protocol/import.h"

/* A stored image is known again by its origin. A built-in one has none, and is copied. */
bool import_from_image(struct import *import, const char *name, struct error *error)
{
    AUTO_CLOSE int blob = -1;
    json_auto_t *record = image_open_record(name, &blob, error);
    bool found = false;
    if (!record)
        return false;
    bool is_stored = json_object_get(record, "origin");
    if (is_stored) {
        import->record = json_copy(record);
        json_object_set_new(import->record, "name", json_string(import->name));
    }
    if (!(is_stored ? store_reuse(&import->work, import->record, &found, error)
                    : import_identify(import, record_text(record, "source"),
                                      record_text(record, "sha256"), &found, error)) ||
        found)
        return found;
    AUTO_CLOSE int copy = store_create_blob(&import->work, error);
    if (!is_stored)
        json_object_set_new(record, "size", json_integer(lseek(blob, 0, SEEK_END)));
    json_object_update_missing(import->record, record);
    return copy >= 0 && (part_flatten(blob, copy) || store_cannot_write(error)) &&
           store_commit(&import->work, import->record, error);
}

static bool write_archive(struct import *import, const char *name, int output, struct error *error)
{
    AUTO_CLOSE int blob = -1;
    json_auto_t *record = image_open_record(name, &blob, error);
    if (!record)
        return false;
    json_auto_t *config = image_config_of(record);
    AUTO_FREE char *text = json_line(config);
    AUTO_FREE char *canonical = image_name_canonical(name, error);
    AUTO_FREE char *full = image_name_in_full(canonical);
    AUTO_CLOSE int settings =
        memory_file_of(&(struct buffer){(uint8_t *)text, .length = strlen(text)});
    return (settings >= 0 || fail_errno(error, "cannot make a file in memory")) &&
           conversion_export(import, &(struct source){settings, -1, blob, full}, output, error);
}

/* A file appears only when it is whole. */
static bool write_to(struct import *import, const char *name, const char *path, struct error *error)
{
    struct stat status;
    if (strcmp(path, "-") == 0)
        return isatty(STDOUT_FILENO) ? fail(error, "stdout is a terminal; name a file, or pipe it")
                                     : write_archive(import, name, STDOUT_FILENO, error);
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(error, "%s is not a file; name one, or write - for stdout", path);
    AUTO_FREE char *partial = heap_format("%s.cordon-partial-%d", path, getpid());
    AUTO_CLOSE int file = open(partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return fail_errno(error, "cannot write %s", path);
    bool written = write_archive(import, name, file, error) &&
                   ((fsync(file) == 0 && rename(partial, path) == 0) ||
                    fail_errno(error, "cannot write %s", path));
    if (!written)
        unlink(partial);
    return written;
}

bool export_image(struct import *import, const char *name, const char *path, struct error *error)
{
    return write_to(import, name, path, error) || fail_within(error, "cannot export %s", name);
}
