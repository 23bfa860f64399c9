#include "host/images/importer.h"

#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/status.h"
#include "lib/formats/mosaic.h"
#include "lib/jail/spawn.h"

bool importer_start(const struct import *import, struct helper *helper,
                    const struct import_job *job, const int *fds, size_t count, struct error *error)
{
    return helper_start(
        helper,
        &(struct helper_spec){IMPORTER, import->waivers, job, sizeof *job, fds, .fd_count = count},
        error);
}

bool importer_hear(struct import *import, struct helper *helper, struct import_message *message,
                   struct error *error)
{
    *message = (struct import_message){0};
    if (!import_await(import, helper->control, error))
        return false;
    if (recv(helper->control, message,
             offsetof(struct import_message, text) + sizeof message->text - 1, 0) > 0)
        return message->kind < IMPORT_FAILED || message->kind == IMPORT_DONE ||
               fail(error, "%s", message->text);
    int status = helper_end(helper);
    helper_explain_death(helper, status, error);
    return WIFEXITED(status) && WEXITSTATUS(status) == STATUS_FAILED &&
           fail(error, IMPORTER " ran out of memory; free some, or make the image smaller");
}

struct stretch whole_file(int file)
{
    struct stat status;
    return (struct stretch){file, 0, fstat(file, &status) == 0 ? (uint64_t)status.st_size : 0};
}

bool import_hash_stretch(struct import *import, struct stretch stretch, const char *step, int copy,
                         struct digest *digest, struct error *error)
{
    static uint8_t block[256 << 10];
    AUTO_MOSAIC struct mosaic bytes;
    if (!mosaic_open(&bytes, stretch.file))
        return fail_errno(error, "cannot read it");
    struct hasher hasher = hasher_start();
    for (uint64_t at = 0; at < stretch.size; at += sizeof block) {
        size_t size = MIN(sizeof block, stretch.size - at);
        if (step)
            import_show_progress(import, step, at, stretch.size);
        if (!import_await(import, -1, error))
            return false;
        if (!mosaic_read(&bytes, block, size, stretch.offset + at))
            return fail_errno(error, "cannot read it");
        if (copy >= 0 && !write_all(copy, block, size))
            return store_cannot_write(error);
        hasher_add(&hasher, block, size);
    }
    *digest = hasher_finish(&hasher);
    return true;
}

bool import_hash(struct import *import, int file, const char *step, struct digest *digest,
                 struct error *error)
{
    return import_hash_stretch(import, whole_file(file), step, -1, digest, error);
}

int import_scratch_file(const struct import *import, struct error *error)
{
    int file = open_unnamed_file(import->work.path);
    if (file < 0)
        store_cannot_write(error);
    return file;
}
