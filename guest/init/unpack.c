#include "init/unpack.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init/account.h"
#include "lib/base/descriptor.h"
#include "lib/protocol/arrival.h"
#include "lib/protocol/landing.h"
#include "lib/protocol/tree.h"

static bool cannot_write(const struct tree_entry *entry, struct error *error)
{
    return fail_errno(error, "cannot write %s", tree_path_in_item(entry->path) ?: "the copy");
}

static bool make_file(struct tree_reader *reader, int folder, struct error *error)
{
    static uint8_t block[FRAME_DATA_MAX];
    AUTO_CLOSE int file =
        openat(folder, reader->entry.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return cannot_write(&reader->entry, error);
    for (uint64_t left = reader->entry.size, step; left > 0; left -= step) {
        step = MIN(left, sizeof block);
        if (!tree_read_content(reader, block, step, error))
            return false;
        if (!write_all(file, block, step))
            return cannot_write(&reader->entry, error);
    }
    return true;
}

static bool make_link(struct tree_reader *reader, int folder, struct error *error)
{
    char target[PATH_MAX] = {0};
    return tree_read_content(reader, target, reader->entry.size, error) &&
           (symlinkat(target, folder, reader->entry.path) == 0 ||
            cannot_write(&reader->entry, error));
}

static bool make_entry(struct tree_reader *reader, int folder, const struct account *owner,
                       struct error *error)
{
    const struct tree_entry *entry = &reader->entry;
    if (S_ISDIR(entry->mode)) {
        if (mkdirat(folder, entry->path, 0700) < 0)
            return cannot_write(entry, error);
    } else if (!S_ISREG(entry->mode) && !S_ISLNK(entry->mode)) {
        return true;
    } else if (!(S_ISREG(entry->mode) ? make_file : make_link)(reader, folder, error)) {
        return false;
    }
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = entry->modified}};
    if (fchownat(folder, entry->path, owner->uid, owner->gid, AT_SYMLINK_NOFOLLOW) < 0 ||
        (!S_ISLNK(entry->mode) && fchmodat(folder, entry->path, entry->mode & 07777, 0) < 0) ||
        utimensat(folder, entry->path, times, AT_SYMLINK_NOFOLLOW) < 0)
        return cannot_write(entry, error);
    return true;
}

bool unpack_tree(const struct unpack_request *request, struct error *error)
{
    STAGING(staging);
    struct landing landing = {.follows_links = true};
    struct tree_reader reader = {.fd = STDIN_FILENO};
    struct account owner;
    if (!account_find("/", request->owner, &owner, error) ||
        !arrival_open(request->path, request->name, false, &staging, &landing, error))
        return false;
    while (tree_read_entry(&reader, error)) {
        if (reader.ended)
            return arrival_check(request->path, &staging, error) &&
                   landing_run(&landing, staging.beside, error);
        if (!make_entry(&reader, staging.folder, &owner, error))
            break;
    }
    return false;
}
