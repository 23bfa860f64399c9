#include "step/comparing.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/certificates.h"
#include "lib/base/descriptor.h"
#include "lib/base/heap.h"
#include "lib/base/path.h"
#include "lib/context/packer.h"
#include "lib/formats/json.h"
#include "step/text_diff.h"
#include "step/views.h"

enum { DEPTH_MAX = 256, BLOCK = 65536 };

enum { NOW, BEFORE, SIDES };

/* A folder of each view, and of what lies over the image in each. Any may be -1. */
struct place {
    int views[SIDES], uppers[SIDES];
};

struct comparison {
    struct views views;
    enum { AS_LIST, AS_PATCH, AS_TAR } form;
    struct packer packer;
};

/* Cordon writes these when a guest starts. */
static const char *const set_up[] = {
    "/etc/@(hosts|hostname|resolv.conf|cordon|cordon/*)",
    "/etc/ssl/certs/@(" AUTHORITY_HASHED_NAME "|ca-certificates.crt|java/cacerts)",
    "/etc/@(ssl/ca-bundle.pem|ssl/cert.pem|pki/tls/certs/ca-bundle.crt|pki/ca-trust/extracted/*)",
    "@(/usr/local/share/ca-certificates|/etc/pki/*/anchors)/cordon.crt",
    "*/lib/security/cacerts",
};

static bool is_set_up(const char *path)
{
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(set_up); i++)
        found |= fnmatch(set_up[i], path, FNM_EXTMATCH) == 0;
    return found;
}

static bool is_within_any(const char *path, const struct string_list *folders)
{
    bool found = false;
    for (size_t i = 0; i < folders->count; i++)
        found |= path_within(path, folders->items[i]);
    return found;
}

static void tell(const char *change, const char *path, const struct stat *status)
{
    mode_t mode = status->st_mode;
    const char *kind = S_ISREG(mode)   ? "file"
                       : S_ISDIR(mode) ? "folder"
                       : S_ISLNK(mode) ? "link"
                                       : "other";
    json_auto_t *record = json_pack(
        "{ss so ss sI sb}", "change", change, "path", json_text(path), "kind", kind, "bytes",
        (json_int_t)(S_ISREG(mode) ? status->st_size : 0), "set_up", is_set_up(path));
    AUTO_FREE char *line = json_line(record);
    fprintf(stderr, "%s\n", line);
}

static int open_entry(int folder, const char *name, int flags)
{
    return openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC | flags);
}

static bool has_same_content(const struct place *place, const char *name, const struct stat *status)
{
    static uint8_t blocks[SIDES][BLOCK];
    if (S_ISLNK(status->st_mode)) {
        AUTO_FREE char *is = read_link(place->views[NOW], name),
                       *was = read_link(place->views[BEFORE], name);
        return is && was && strcmp(is, was) == 0;
    }
    if (!S_ISREG(status->st_mode))
        return true;
    AUTO_CLOSE int now = open_entry(place->views[NOW], name, 0),
                   before = open_entry(place->views[BEFORE], name, 0);
    for (uint64_t left = (uint64_t)status->st_size, step; left > 0; left -= step) {
        step = MIN(left, BLOCK);
        if (!read_exact(now, blocks[NOW], step) || !read_exact(before, blocks[BEFORE], step) ||
            memcmp(blocks[NOW], blocks[BEFORE], step) != 0)
            return false;
    }
    return true;
}

/* An input's owner is not on its disk. */
static bool differs(const struct comparison *comparison, const struct place *place,
                    const char *name, const char *path, const struct stat status[SIDES])
{
    const struct stat *is = &status[NOW], *was = &status[BEFORE];
    return is->st_mode != was->st_mode || is->st_rdev != was->st_rdev ||
           (!S_ISDIR(is->st_mode) && is->st_size != was->st_size) ||
           ((is->st_uid != was->st_uid || is->st_gid != was->st_gid) &&
            !is_within_any(path, &comparison->views.inputs)) ||
           !has_same_content(place, name, is);
}

/* Whether both views show one and the same entry of the image or an input. */
static bool is_untouched(const struct place *place, const char *name,
                         const struct stat status[SIDES])
{
    for (int side = 0; side < SIDES; side++)
        if (place->uppers[side] >= 0 &&
            (fstatat(place->uppers[side], name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0 ||
             errno != ENOENT))
            return false;
    return status[NOW].st_mode && status[NOW].st_mode == status[BEFORE].st_mode &&
           status[NOW].st_ino == status[BEFORE].st_ino;
}

static bool compare_folder(struct comparison *comparison, const struct place *place,
                           const char *path, int depth);

static bool descend(struct comparison *comparison, const struct place *place, const char *name,
                    const char *path, int depth)
{
    struct place inner;
    for (int side = 0; side < SIDES; side++) {
        inner.views[side] = open_entry(place->views[side], name, O_DIRECTORY);
        inner.uppers[side] = open_entry(place->uppers[side], name, O_DIRECTORY);
    }
    bool is_done = compare_folder(comparison, &inner, path, depth + 1);
    for (int side = 0; side < SIDES; side++) {
        descriptor_close(&inner.views[side]);
        descriptor_close(&inner.uppers[side]);
    }
    return is_done;
}

static bool give(struct comparison *comparison, const struct place *place, const char *name,
                 const char *path, const struct stat status[SIDES])
{
    if (comparison->form == AS_PATCH) {
        AUTO_CLOSE int now =
            S_ISREG(status[NOW].st_mode) ? open_entry(place->views[NOW], name, 0) : -1;
        AUTO_CLOSE int before =
            S_ISREG(status[BEFORE].st_mode) ? open_entry(place->views[BEFORE], name, 0) : -1;
        return (now < 0 && before < 0) ||
               text_diff_print(path, before, now, comparison->packer.error);
    }
    AUTO_FREE char *folder = path_parent(path + 1);
    if (comparison->form != AS_TAR || is_set_up(path))
        return true;
    return status[NOW].st_mode
               ? packer_add_entry(&comparison->packer, place->views[NOW], name, path + 1)
               : packer_add_whiteout(&comparison->packer, folder, name);
}

static bool is_readable(int folder, const char *name, const struct stat *status)
{
    if (!S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode))
        return true;
    AUTO_CLOSE int file = open_entry(folder, name, 0);
    return file >= 0;
}

static bool compare_entry(struct comparison *comparison, const struct place *place,
                          const char *name, const char *path, int depth)
{
    struct stat status[SIDES] = {0};
    bool is_sound = true;
    for (int side = 0; side < SIDES; side++)
        if (place->views[side] >= 0 &&
            fstatat(place->views[side], name, &status[side], AT_SYMLINK_NOFOLLOW) < 0)
            is_sound &= side == BEFORE || errno == ENOENT;
    mode_t is = status[NOW].st_mode, was = status[BEFORE].st_mode;
    if (is_sound && (is_untouched(place, name, status) || (!is && !was)))
        return true;
    if (!is_sound || depth >= DEPTH_MAX || strlen(path) >= PATH_MAX ||
        !is_readable(place->views[NOW], name, &status[NOW])) {
        if (!string_list_has(&comparison->views.canaries, path))
            tell("unreadable", path, &status[NOW]);
        return true;
    }
    if (!is || !was || differs(comparison, place, name, path, status)) {
        tell(!is ? "removed" : !was ? "added" : "modified", path, &status[is ? NOW : BEFORE]);
        if (!give(comparison, place, name, path, status))
            return false;
    }
    return !(S_ISDIR(is) || (S_ISDIR(was) && comparison->form == AS_PATCH)) ||
           descend(comparison, place, name, path, depth);
}

static bool compare_folder(struct comparison *comparison, const struct place *place,
                           const char *path, int depth)
{
    AUTO_STRINGS struct string_list names = {0};
    for (int side = 0; side < SIDES; side++)
        if (place->views[side] >= 0 && !list_folder(place->views[side], &names))
            tell("unreadable", path, &(struct stat){.st_mode = S_IFDIR});
    string_list_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = heap_format("%s/%s", path, names.items[i]);
        bool is_repeated = i > 0 && strcmp(names.items[i], names.items[i - 1]) == 0;
        if (!is_repeated && !compare_entry(comparison, place, names.items[i], inner, depth))
            return false;
    }
    return true;
}

/* A task that is root can mount the disk, and write beside the root's own folder. */
static void tell_of_strays(int folder, const char *path, int depth)
{
    AUTO_STRINGS struct string_list names = {0};
    list_folder(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = heap_format("%s/%s", path, names.items[i]);
        struct stat status = {0};
        fstatat(folder, names.items[i], &status, AT_SYMLINK_NOFOLLOW);
        bool is_usual =
            fnmatch("/@(lost+found|work|work/work|work/work/incompat|work/work/incompat/volatile)",
                    inner, FNM_EXTMATCH) == 0;
        bool is_overlays =
            fnmatch("/work/work/@(#*|incompat/volatile/dirty)", inner, FNM_EXTMATCH) == 0 &&
            status.st_size == 0;
        AUTO_CLOSE int usual = is_usual ? open_entry(folder, names.items[i], O_DIRECTORY) : -1;
        if (usual >= 0)
            tell_of_strays(usual, inner, depth + 1);
        else if (!is_overlays && strcmp(inner, "/upper") != 0)
            tell("outside", inner, &status);
    }
}

bool comparing_run(char *const *arguments, struct error *error)
{
    struct comparison comparison = {.form = strcmp(arguments[0], "tar") == 0     ? AS_TAR
                                            : strcmp(arguments[0], "patch") == 0 ? AS_PATCH
                                                                                 : AS_LIST,
                                    .packer = {.kind = PACKER_OF_STAGE, .error = error}};
    const struct views *views = &comparison.views;
    setvbuf(stderr, NULL, _IOFBF, BLOCK);
    raise_descriptor_limit();
    if (!views_open(&comparison.views, strcmp(arguments[1], "disk") == 0, arguments + 2, error) ||
        (comparison.form == AS_TAR && !packer_open(&comparison.packer, STDOUT_FILENO)) ||
        !compare_folder(
            &comparison,
            &(struct place){{views->now, views->before}, {views->uppers[0], views->uppers[1]}}, "",
            0))
        return false;
    tell_of_strays(views->disk, "", 0);
    return comparison.form != AS_TAR || packer_finish(&comparison.packer);
}
