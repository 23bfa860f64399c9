#include "host/kernels/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/text.h"
#include "lib/jail/spawn.h"

#define PROGRAM "cordon-kernel"

static bool cannot_write(struct error *error)
{
    error_set_errno(error, "cannot write it in the cache");
    return errno == ENOSPC && fail_remedy(error, "free some space there");
}

/* Only hashes if `to` is -1. */
static bool copy(int from, int to, uint64_t limit, struct digest *digest, struct error *error)
{
    static uint8_t block[256 << 10];
    struct hasher hasher = hasher_start();
    for (uint64_t done = 0; !signals_pending_stop();) {
        ssize_t size = pread(from, block, sizeof block, (off_t)done);
        if (size < 0)
            return fail_errno(error, "cannot read it");
        if (size == 0) {
            *digest = hasher_finish(&hasher);
            return true;
        }
        if ((done += (size_t)size) > limit)
            return fail(error, "it is larger than %s", size_text(limit).text);
        if (to >= 0 && !write_all(to, block, (size_t)size))
            return cannot_write(error);
        hasher_add(&hasher, block, (size_t)size);
    }
    return fail(error, "interrupted");
}

static bool serve(struct helper *helper, const struct module_files *modules,
                  struct kernel_facts *facts, struct error *error)
{
    struct kernel_message message;
    for (size_t lent = 0; helper_await(helper, 600 * SECOND, error) &&
                          helper_hear(helper, &message, sizeof message, error);) {
        message.error.message[sizeof message.error.message - 1] = '\0';
        message.facts.release[sizeof message.facts.release - 1] = '\0';
        *facts = message.facts;
        if (message.kind != KERNEL_BORROW)
            return message.kind == KERNEL_DONE || fail(error, "%s", message.error.message);
        if (++lent > modules->paths.count)
            return fail(error, PROGRAM " asked for more files than are listed");
        if (!helper_lend(helper, module_files_open(modules, message.file, error), error))
            return false;
    }
    return false;
}

static int new_file(const struct kernel_entry *entry)
{
    return openat(entry->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0400);
}

static bool examine(struct kernel_entry *entry, const struct module_files *modules,
                    struct waivers waivers, struct error *error)
{
    int *parts = entry->parts;
    AUTO_BUFFER struct buffer paths = {0};
    buffer_put_strings(&paths, &modules->paths);
    AUTO_CLOSE int listing = memory_file_of(&paths);
    AUTO_CLOSE int source = reopen_read_only(parts[KERNEL_BOOTABLE]);
    AUTO_CLOSE int unpacked = new_file(entry);
    if (listing < 0 || source < 0 || unpacked < 0)
        return cannot_write(error);
    const int fds[] = {source, listing, unpacked, parts[KERNEL_INITRAMFS], parts[KERNEL_MODULES]};
    struct kernel_job job = {.has_modules = modules->folder >= 0};
    struct helper_spec spec = {.program = PROGRAM,
                               .waivers = waivers,
                               .job = &job,
                               .job_size = sizeof job,
                               .fds = fds,
                               .fd_count = COUNT_OF(fds)};
    struct helper helper = NO_HELPER;
    bool done =
        helper_start(&helper, &spec, error) && serve(&helper, modules, &entry->facts, error);
    helper_end(&helper);
    if (done && entry->facts.is_unpacked) {
        descriptor_close(&parts[KERNEL_BOOTABLE]);
        parts[KERNEL_BOOTABLE] = descriptor_take(&unpacked);
    }
    return done;
}

bool kernel_helper_run(struct kernel_entry *entry, const struct kernel_sources *sources,
                       struct waivers waivers, struct error *error)
{
    int *parts = entry->parts;
    kernel_entry_close_parts(entry);
    for (size_t part = 0; part < KERNEL_PART_COUNT; part++)
        if ((parts[part] = new_file(entry)) < 0)
            return cannot_write(error);
    /* It is the copy that is hashed, examined and booted, whatever becomes of the user's file. */
    return copy(sources->kernel, parts[KERNEL_BOOTABLE], KERNEL_SIZE_MAX, &entry->kernel_digest,
                error) &&
           copy(sources->initramfs, parts[KERNEL_INITRAMFS], KERNEL_SIZE_MAX, &(struct digest){0},
                error) &&
           examine(entry, sources->modules, waivers, error) &&
           copy(parts[KERNEL_MODULES], -1, MODULES_DISK_MAX, &entry->modules_digest, error);
}
