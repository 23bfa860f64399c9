#include "host/container/edits.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/container.h"

enum { EDITS_SIZE_MAX = 2 * 1024 * 1024, EDITS_COUNT_MAX = 1000, DEPTH_MAX = 64 };

struct editor {
    const char *kept;
    struct buffer *steps;
    unsigned count;
};

static bool edit_folder(struct editor *editor, int layer, int merged, const char *path, int depth);

/* False if it has an attribute that would be lost, or that moves a folder. */
static bool read_marks(int layer, const char *name, bool *is_opaque)
{
    char names[1024], value = 0;
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d/%s", layer, name);
    ssize_t length = llistxattr(path, names, sizeof names);
    for (const char *key = names; length > 0 && key < names + length; key += strlen(key) + 1) {
        if (fnmatch("@(trusted|user).overlay.opaque", key, FNM_EXTMATCH) == 0)
            *is_opaque |= lgetxattr(path, key, &value, sizeof value) == 1 && value == 'y';
        else if (fnmatch("@(@(trusted|user).overlay.@(origin|impure|metacopy)|security.selinux)",
                         key, FNM_EXTMATCH) != 0)
            return false;
    }
    return length >= 0 || errno == ENOTSUP;
}

static bool add(struct editor *editor, const struct step *step)
{
    step_encode(step, editor->steps);
    return ++editor->count <= EDITS_COUNT_MAX && editor->steps->length <= EDITS_SIZE_MAX;
}

static bool add_content(struct editor *editor, int merged, const char *name,
                        const struct stat *status, struct step step)
{
    AUTO_BUFFER struct buffer content = {0};
    AUTO_FREE char *target = read_link(merged, name);
    AUTO_CLOSE int file = S_ISREG(status->st_mode) && status->st_nlink == 1
                              ? openat(merged, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                              : -1;
    if (!target && (file < 0 || !read_to_end(file, EDITS_SIZE_MAX, &content)))
        return false;
    step.kind = target ? STEP_LINK : STEP_FILE;
    step.text = target;
    step.data = cursor_over(buffer_bytes(&content), content.length);
    return add(editor, &step);
}

static bool edit(struct editor *editor, int layer, int merged, const char *path, int depth)
{
    enum { FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };
    const char *name = path_name(path);
    const struct step removal = {.kind = STEP_REMOVE, .path = path};
    struct stat status;
    bool is_opaque = false;
    if (fstatat(merged, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT && add(editor, &removal);
    if (!read_marks(layer, name, &is_opaque))
        return false;
    struct step step = {.kind = STEP_FOLDER,
                        .path = path,
                        .flags = status.st_mode & 07777,
                        .uid = status.st_uid,
                        .gid = status.st_gid,
                        .modified = status.st_mtime};
    if (!S_ISDIR(status.st_mode))
        return add_content(editor, merged, name, &status, step);
    AUTO_CLOSE int inner_layer = openat(layer, name, FLAGS);
    AUTO_CLOSE int inner_merged = openat(merged, name, FLAGS);
    return inner_layer >= 0 && inner_merged >= 0 && depth < DEPTH_MAX &&
           (!is_opaque || add(editor, &removal)) && add(editor, &step) &&
           edit_folder(editor, inner_layer, inner_merged, path, depth + 1);
}

static bool edit_folder(struct editor *editor, int layer, int merged, const char *path, int depth)
{
    AUTO_STRINGS struct string_list names = {0};
    if (!list_folder(layer, &names))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        bool is_skipped = fnmatch("/@(dev|proc|sys)", inner, FNM_EXTMATCH) == 0 ||
                          (editor->kept && strcmp(inner, editor->kept) == 0);
        if (!is_skipped && !edit(editor, layer, merged, inner, depth))
            return false;
    }
    return true;
}

bool edits_plan(const char *root, const struct string_list *layers, const char *kept,
                struct buffer *steps)
{
    struct editor editor = {kept, steps, 0};
    AUTO_CLOSE int merged = open(root, O_PATH | O_CLOEXEC);
    for (size_t i = 0; i < layers->count; i++) {
        AUTO_CLOSE int layer = open(layers->items[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (merged < 0 || layer < 0 || !edit_folder(&editor, layer, merged, "/", 0))
            return false;
    }
    return true;
}
