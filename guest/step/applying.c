#include "step/applying.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/heap.h"
#include "lib/base/path.h"
#include "lib/context/packer.h"
#include "step/extraction.h"

/* Whoever chose the entries did so by their paths, so none may lead through a symlink. */
static bool apply_entry(struct extraction *extraction, struct archive_entry *entry)
{
    const char *path = archive_entry_pathname(entry) ?: "";
    AUTO_FREE char *whole = heap_format("/%s", path), *clean = path_clean(whole),
                   *parent = path_parent(clean);
    const char *name = path_name(clean);
    AUTO_CLOSE int folder =
        open_resolved(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
    struct stat status;
    if (folder < 0 || !*name || archive_entry_hardlink(entry))
        return fail_errno(extraction->error, "cannot put back %s", clean);
    bool is_removal = strncmp(name, WHITEOUT, strlen(WHITEOUT)) == 0;
    name += is_removal ? strlen(WHITEOUT) : 0;
    bool stays = !is_removal && archive_entry_filetype(entry) == AE_IFDIR &&
                 fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                 S_ISDIR(status.st_mode);
    if (!stays && !remove_tree(folder, name) && errno != ENOENT)
        return fail_errno(extraction->error, "cannot replace %s", clean);
    archive_entry_set_pathname(entry, clean);
    return is_removal || extraction_write(extraction, entry);
}

bool applying_run(struct error *error)
{
    enum { BLOCK = 65536 };
    struct archive *tar = archive_read_new();
    archive_read_support_format_tar(tar);
    return (archive_read_open_fd(tar, STDIN_FILENO, BLOCK) == ARCHIVE_OK ||
            fail(error, "the changes are no tar stream")) &&
           extract(tar, apply_entry, NULL, error);
}
