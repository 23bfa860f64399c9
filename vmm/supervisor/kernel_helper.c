#include "supervisor/kernel_helper.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/passing.h"
#include "base/text.h"
#include "supervisor/sandbox.h"

#define PROGRAM "cordon-kernel"

static bool cannot_write(struct error *error)
{
    error_set_errno(error, "cannot write it in the cache");
    return errno == ENOSPC && fail_remedy(error, "free some space there");
}

bool kernel_helper_pause(int fd, bool *is_ready, struct error *error)
{
    enum { MILLISECONDS = 50 };
    *is_ready = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, MILLISECONDS) > 0;
    return !sandbox_pending_stop() || fail(error, "interrupted");
}

/* Only hashes if `to` is -1. */
static bool copy(int from, int to, uint64_t limit, struct digest *digest, struct error *error)
{
    static uint8_t block[256 << 10];
    struct hasher hasher = hasher_start();
    for (uint64_t done = 0; !sandbox_pending_stop();) {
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

static bool lend(int control, const struct module_files *modules, uint32_t index,
                 struct error *error)
{
    AUTO_CLOSE int file = module_files_open(modules, index, error);
    if (file < 0)
        return false;
    /* If it has died, the next read says how. */
    return passing_send(control, "", 1, file) || errno == EPIPE || errno == ECONNRESET ||
           fail_errno(error, "cannot answer " PROGRAM);
}

static bool serve(struct helper *helper, const struct module_files *modules,
                  struct kernel_facts *facts, struct error *error)
{
    enum { SILENT_SECONDS_MAX = 600 };
    int64_t deadline = deadline_after(SILENT_SECONDS_MAX * SECOND);
    size_t lent = 0;
    for (bool is_ready; kernel_helper_pause(helper->control, &is_ready, error);) {
        struct kernel_message message;
        if (!is_ready && clock_now() >= deadline)
            return fail(error, PROGRAM " did not answer within %d seconds", SILENT_SECONDS_MAX);
        if (!is_ready)
            continue;
        if (recv(helper->control, &message, sizeof message, 0) != sizeof message) {
            helper_explain_death(PROGRAM, helper_end(helper), error);
            return false;
        }
        message.error.message[sizeof message.error.message - 1] = '\0';
        message.facts.release[sizeof message.facts.release - 1] = '\0';
        *facts = message.facts;
        if (message.kind != KERNEL_BORROW)
            return message.kind == KERNEL_DONE || fail(error, "%s", message.error.message);
        if (++lent > modules->paths.count)
            return fail(error, PROGRAM " asked for more files than are listed");
        if (!lend(helper->control, modules, message.file, error))
            return false;
        deadline = deadline_after(SILENT_SECONDS_MAX * SECOND);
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
