#include "host/images/sources.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/images/conversion.h"
#include "host/images/folder.h"
#include "host/images/store.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/version.h"
#include "lib/formats/json.h"
#include "lib/protocol/import.h"

#define SOURCE(name) \
    __attribute__((cleanup(source_close))) struct source name = { \
        .file = -1, .folder = -1, .base = -1}

static void source_close(struct source *source)
{
    descriptor_close(&source->file);
    descriptor_close(&source->folder);
}

bool import_identify(struct import *import, const char *source, const char *identity, bool *found,
                     struct error *error)
{
    AUTO_FREE char *origin = heap_format(IMPORT_CONVERSION " %s", identity);
    char now[32];
    struct tm calendar = calendar_of(clock_read(CLOCK_REALTIME));
    strftime(now, sizeof now, "%Y-%m-%dT%H:%M:%SZ", &calendar);
    import->record = json_pack("{si ss so ss ss}", "format", STORE_FORMAT, "name", import->name,
                               "source", json_text(source), "stored", now, "origin",
                               digest_of(origin, strlen(origin)).hex);
    if (!store_reuse(&import->work, import->record, found, error))
        return false;
    if (*found)
        import_show_progress(import, "this content is in the store already", 0, 0);
    return true;
}

static bool list_into_file(struct import *import, struct source *source, struct digest *fingerprint,
                           struct error *error)
{
    AUTO_BUFFER struct buffer listing = {0};
    return folder_list(import, source->folder, &listing, fingerprint, error) &&
           (source->file = import_scratch_file(import, error)) >= 0 &&
           (write_all(source->file, buffer_bytes(&listing), listing.length) ||
            store_cannot_write(error));
}

/* An archive's list of layers may come last, so a pipe has to be kept. */
static bool receive_into_file(struct import *import, int pipe, struct source *source,
                              struct error *error)
{
    static char block[256 << 10];
    if (isatty(pipe))
        return fail(error, "it is a terminal; pipe an archive in, or name a file");
    if ((source->file = import_scratch_file(import, error)) < 0)
        return false;
    for (uint64_t total = 0; total <= IMPORT_BYTES_MAX;) {
        import_show_progress(import, "receiving the archive", total, 0);
        if (!import_await(import, pipe, error))
            return false;
        ssize_t size = read(pipe, block, sizeof block);
        if (size <= 0)
            return size == 0 || fail_errno(error, "cannot read it");
        if (!write_all(source->file, block, (size_t)size))
            return store_cannot_write(error);
        total += (uint64_t)size;
    }
    return fail(error, "it is larger than %s; make the image smaller",
                size_text(IMPORT_BYTES_MAX).text);
}

/* `fingerprint` may be NULL. */
static bool source_open(struct import *import, const char *path, struct source *source,
                        struct digest *fingerprint, struct error *error)
{
    AUTO_CLOSE int fd = strcmp(path, "-") == 0
                            ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                            : open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        error_set_errno(error, "cannot read it");
        return fail_remedy(error, "give an archive or a folder, or use `cordon image pull` for an "
                                  "image in a registry");
    }
    if (S_ISDIR(status.st_mode)) {
        source->folder = descriptor_take(&fd);
        return list_into_file(import, source, fingerprint ?: &(struct digest){0}, error);
    }
    /* The helper gets nothing of the user's that it could write to. */
    if (S_ISREG(status.st_mode) && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        source->file = descriptor_take(&fd);
    else if (!receive_into_file(import, fd, source, error))
        return false;
    return !fingerprint ||
           import_hash(import, source->file, "checking the archive", fingerprint, error);
}

/* An archive is read more than once, and its fingerprint must be of what was converted. */
static bool is_unchanged(const char *path, const struct stat *before, struct error *error)
{
    struct stat now;
    return !S_ISREG(before->st_mode) ||
           (stat(path, &now) == 0 &&
            memcmp(&now.st_mtim, &before->st_mtim, sizeof now.st_mtim) == 0) ||
           fail(error, "it changed while it was read; import it when it is at rest");
}

static bool store_path(struct import *import, const char *path, const char *ref,
                       struct error *error)
{
    SOURCE(source);
    struct digest fingerprint;
    struct stat before = {0};
    AUTO_FREE char *resolved = strcmp(path, "-") == 0 ? NULL : realpath(path, NULL);
    if (resolved && path_within(import->work.store, resolved))
        return fail(error, "it holds the image store; set CORDON_HOME to a folder outside it");
    if (resolved)
        stat(resolved, &before);
    if (!source_open(import, path, &source, &fingerprint, error))
        return false;
    source.ref = ref;
    AUTO_FREE char *description = heap_format("imported from %s", resolved ?: "a pipe");
    AUTO_FREE char *identity = heap_format("%s %s %s", source.folder < 0 ? "archive" : "folder",
                                           fingerprint.hex, ref ?: "");
    bool found;
    return import_identify(import, description, identity, &found, error) &&
           (found ||
            (conversion_run(import, &source, error) && is_unchanged(path, &before, error) &&
             store_commit(&import->work, import->record, error)));
}

bool import_from_path(struct import *import, const char *path, const char *ref, struct error *error)
{
    return store_path(import, path, ref, error) ||
           fail_within(error, "cannot import %s", strcmp(path, "-") == 0 ? "stdin" : path);
}

bool import_from_work_folder(struct import *import, const char *name, int base, struct error *error)
{
    SOURCE(source);
    source.base = base;
    AUTO_FREE char *path = path_join(import->work.path, name);
    return (source_open(import, path, &source, NULL, error) &&
            conversion_run(import, &source, error) &&
            store_commit(&import->work, import->record, error)) ||
           fail_within(error, "cannot import %s", import->name);
}
