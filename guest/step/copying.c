#include "step/copying.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "init/account.h"
#include "lib/base/cursor.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/context/modes.h"
#include "lib/context/packer.h"
#include "step/extraction.h"
#include "step/layers.h"
#include "step/parts.h"

struct copy {
    const char *to;
    bool into; /* even if that is not a folder yet */
    bool has_owner;
    uid_t uid;
    gid_t gid;
    const char *chmod;
    bool unpacks, is_mount;
    struct cursor times; /* the context's entries have theirs apart */
    struct error *error;
};

/* For a number with no group, BuildKit takes the group of the same number. */
static bool find_owner(const char *owner, struct copy *copy)
{
    struct account account = {0};
    copy->has_owner = *owner;
    if (*owner && !account_find("/", owner, &account, copy->error))
        return false;
    copy->uid = account.uid;
    copy->gid = owner[strspn(owner, "0123456789")] ? account.gid : copy->uid;
    return true;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* A new string: where the last name's symlinks lead, even if nothing is there yet. */
static char *follow(const char *path)
{
    enum { LINKS_MAX = 40 };
    char *reached = heap_string(path);
    for (int count = 0; count < LINKS_MAX; count++) {
        AUTO_FREE char *target = read_link(AT_FDCWD, reached);
        if (!target)
            break;
        AUTO_FREE char *link = reached;
        AUTO_FREE char *parent = path_parent(link);
        reached = path_join(parent, target);
    }
    return reached;
}

/* As in BuildKit, an octal --chmod holds for the folders that are made on the way too. */
static bool make_folder(const struct copy *copy, const char *path)
{
    mode_t mode = 0755;
    if (isdigit((unsigned char)*copy->chmod))
        mode_change(copy->chmod, &mode);
    if (is_folder(path))
        return true;
    AUTO_FREE char *own = follow(path);
    AUTO_FREE char *parent = path_parent(own);
    return make_folder(copy, parent) &&
           ((mkdir(own, 0) == 0 && chown(own, copy->uid, copy->gid) == 0 &&
             chmod(own, mode) == 0) ||
            fail_errno(copy->error, "cannot make the folder %s", path));
}

static bool place(struct extraction *extraction, struct archive_entry *entry, const char *path)
{
    const struct copy *copy = extraction->context;
    mode_t mode = archive_entry_mode(entry);
    if (!S_ISLNK(mode))
        mode_change(copy->chmod, &mode);
    archive_entry_set_mode(entry, mode);
    archive_entry_set_pathname(entry, path);
    if (copy->has_owner) {
        archive_entry_set_uid(entry, copy->uid);
        archive_entry_set_gid(entry, copy->gid);
    }
    AUTO_FREE char *parent = path_parent(path);
    return make_folder(copy, parent) &&
           (extraction_write(extraction, entry) || fail_within(copy->error, "%s", path));
}

/* A new string. No `..` leads out of the destination. */
static char *beneath(const struct copy *copy, const char *path)
{
    AUTO_FREE char *clean = path_clean(path);
    return clean[1] ? path_join(copy->to, clean + 1) : heap_string(copy->to);
}

/* A copy takes a folder's content, and not its own mode and owner. */
static bool place_beneath(struct extraction *extraction, struct archive_entry *entry,
                          const char *name, const char *link)
{
    const struct copy *copy = extraction->context;
    AUTO_FREE char *path = beneath(copy, name);
    AUTO_FREE char *first_name = link ? beneath(copy, link) : NULL;
    if (first_name)
        archive_entry_set_hardlink(entry, first_name);
    return strcmp(path, copy->to) == 0 && !copy->is_mount ? make_folder(copy, path)
                                                          : place(extraction, entry, path);
}

static bool take_archived(struct extraction *extraction, struct archive_entry *entry)
{
    return place_beneath(extraction, entry, archive_entry_pathname(entry) ?: "",
                         archive_entry_hardlink(entry));
}

static struct archive *open_archive(int file)
{
    struct archive *tar = archive_read_new();
    archive_read_support_format_tar(tar);
    archive_read_support_filter_gzip(tar);
    archive_read_support_filter_bzip2(tar);
    archive_read_support_filter_xz(tar);
    archive_read_support_filter_zstd(tar);
    lseek(file, 0, SEEK_SET);
    archive_read_open_fd(tar, file, PACKER_BLOCK);
    return tar;
}

static bool is_archive(int file)
{
    struct archive *tar = open_archive(file);
    int read = archive_read_next_header(tar, &(struct archive_entry *){NULL});
    archive_read_free(tar);
    return read == ARCHIVE_OK || read == ARCHIVE_WARN;
}

static char *path_for_file(const struct copy *copy, const char *name)
{
    return copy->into || is_folder(copy->to) ? beneath(copy, name) : follow(copy->to);
}

/* The entry is of a file whose content is in `file`. */
static bool place_held(struct copy *copy, struct archive_entry *entry, int file)
{
    if (copy->unpacks && is_archive(file))
        return make_folder(copy, copy->to) &&
               extract(open_archive(file), take_archived, copy, copy->error);
    AUTO_FREE char *path = path_for_file(copy, archive_entry_pathname(entry));
    AUTO_FREE char *parent = path_parent(path);
    mode_t mode = archive_entry_mode(entry);
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = archive_entry_mtime(entry)}};
    mode_change(copy->chmod, &mode);
    if (!make_folder(copy, parent))
        return false;
    unlink(path);
    AUTO_CLOSE int own = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return (own >= 0 && copy_file_content(file, own) && fchown(own, copy->uid, copy->gid) == 0 &&
            fchmod(own, mode) == 0 && futimens(own, times) == 0) ||
           fail_errno(copy->error, "cannot write %s", path);
}

static int open_holder(struct error *error)
{
    int file = openat(layers_folder(), ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (file < 0)
        error_set_errno(error, "cannot make a file on the writable disk");
    return file;
}

static bool take_selected(struct extraction *extraction, struct archive_entry *entry)
{
    struct copy *copy = extraction->context;
    const char *name = archive_entry_pathname(entry), *link = archive_entry_hardlink(entry);
    if (copy->times.left > 0)
        archive_entry_set_mtime(entry, (time_t)cursor_u64(&copy->times), 0);
    if (strchr(name, '/') || archive_entry_filetype(entry) == AE_IFDIR)
        return place_beneath(extraction, entry, strchrnul(name, '/'),
                             link ? strchrnul(link, '/') : NULL);
    AUTO_FREE char *path = path_for_file(copy, name);
    if (!copy->unpacks)
        return place(extraction, entry, path);
    AUTO_CLOSE int file = open_holder(copy->error);
    return file >= 0 &&
           (archive_read_data_into_fd(extraction->from, file) == ARCHIVE_OK ||
            fail_errno(copy->error, "cannot keep %s", name)) &&
           place_held(copy, entry, file);
}

/* A heredoc, or a download. */
static bool take_bare(struct copy *copy, const json_t *source)
{
    const char *text = json_string_value(json_object_get(source, "text"));
    AUTO_CLOSE int file = open_holder(copy->error);
    if (file < 0 || !(text ? write_all(file, text, strlen(text)) ||
                                 fail_errno(copy->error, "cannot keep a heredoc")
                           : part_begin() && part_write_to(file, copy->error)))
        return false;
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, text_at(source, "name"));
    archive_entry_set_mode(entry, S_IFREG | (text ? 0644 : 0600));
    archive_entry_set_mtime(entry, time(NULL), 0);
    bool placed = place_held(copy, entry, file);
    archive_entry_free(entry);
    return placed;
}

static bool take_stream(struct copy *copy)
{
    AUTO_BUFFER struct buffer times = {0};
    if (!part_read(&times, copy->error))
        return false;
    copy->times = cursor_over(buffer_bytes(&times), times.length);
    part_begin();
    return extract(part_as_tar(), take_selected, copy, copy->error);
}

bool copying_take(const json_t *order, struct error *error)
{
    const json_t *sources = json_object_get(order, "sources");
    AUTO_FREE char *to = follow(text_at(order, "to"));
    struct copy copy = {to, json_is_true(json_object_get(order, "into")),
                        .chmod = text_at(order, "chmod"), .error = error};
    if (!find_owner(text_at(order, "chown"), &copy))
        return false;
    for (size_t i = 0; i < json_array_size(sources); i++) {
        const json_t *source = json_array_get(sources, i);
        copy.unpacks = json_is_true(json_object_get(source, "unpack"));
        if (!(json_object_get(source, "name") ? take_bare(&copy, source) : take_stream(&copy)))
            return false;
    }
    return true;
}

bool copying_put(const char *path, struct error *error)
{
    return take_stream(&(struct copy){path, .chmod = "", .is_mount = true, .error = error});
}

bool copying_make_folders(const json_t *order, struct error *error)
{
    const json_t *paths = json_object_get(order, "paths");
    struct copy copy = {.chmod = "", .error = error};
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i)) ?: "/";
        if (!is_folder(path) &&
            !(find_owner(text_at(order, "owner"), &copy) && make_folder(&copy, path)))
            return false;
    }
    return true;
}
