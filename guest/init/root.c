#include "init/root.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init/account.h"
#include "init/modules.h"
#include "init/own_name.h"
#include "init/owner_map.h"
#include "init/system.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/wire.h"

static int image = -1;
static int input_disk = -1;
static bool is_salvaged;

/* The inputs that are one file, as they were put in place. */
static struct placed_file {
    char *path;
    struct stat status;
} * placed_files;
static size_t placed_file_count;

int root_image_layer(void)
{
    return image;
}

bool root_is_salvaged(void)
{
    return is_salvaged;
}

int root_open_input_layer(uint32_t index)
{
    AUTO_FREE char *name = heap_format("%u", index);
    return openat(input_disk, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Everything on the input disk is root's; a layer for another owner is seen through a map. */
static bool prepare_layer(const char *layer, const char *owner, struct error *error)
{
    struct account account;
    if (!account_find("/image", owner, &account, error))
        return false;
    return (account.uid == 0 && account.gid == 0) ||
           owner_map_apply(layer, account.uid, account.gid, error);
}

static bool mount_inputs(const struct setup_request *request, struct buffer *lower_layers,
                         struct error *error)
{
    if (request->input_count == 0)
        return true;
    if (!system_mount(GUEST_INPUT_DISK, "/in", "erofs", MS_RDONLY, NULL, error))
        return false;
    input_disk = open("/in", O_PATH | O_CLOEXEC);
    for (uint32_t i = 0; i < request->input_count; i++) {
        AUTO_FREE char *layer = heap_format("/in/%u", i);
        if (!prepare_layer(layer, request->inputs[i].owner, error))
            return fail_within(error, "the owner of the input at %s", request->inputs[i].path);
        buffer_add_text(lower_layers, layer);
        buffer_add_text(lower_layers, ":");
    }
    return true;
}

/* A guest from a template has just been told that its disks are no longer empty. */
static bool await_disk(const char *path, struct error *error)
{
    enum { TRIES = 60000, PAUSE_MICROSECONDS = 1000 };
    AUTO_CLOSE int disk = open(path, O_RDONLY | O_CLOEXEC);
    for (int try = 0; disk >= 0 && try < TRIES; try++) {
        if (lseek(disk, 0, SEEK_END) > 0)
            return true;
        usleep(PAUSE_MICROSECONDS);
    }
    return fail(error, "the disk %s is missing or empty", path);
}

/* SquashFS reads one block at a time and waits for it, so reading ahead gains nothing. It would
 * only fill the guest's memory with the parts of each program that never run. */
static bool mount_image(const char *path, struct error *error)
{
    AUTO_CLOSE int disk = open(path, O_RDONLY | O_CLOEXEC);
    ioctl(disk, BLKRASET, 0);
    return system_mount(path, "/image", "squashfs", MS_RDONLY, NULL, error);
}

static bool mount_overlay(const struct setup_request *request, struct error *error)
{
    const char *image_disk = GUEST_IMAGE_DISK;
    AUTO_BUFFER struct buffer options = {0};
    buffer_add_text(&options, "redirect_dir=on,metacopy=on,xino=on,");
    /* A volatile overlay passes no fsync on. A disk that is salvaged is one more layer to read. */
    buffer_add_text(&options, request->disk_use == DISK_THROWN_AWAY ? "volatile," : "");
    buffer_add_text(&options, is_salvaged
                                  ? "lowerdir=/scratch/upper:"
                                  : "upperdir=/scratch/upper,workdir=/scratch/work,lowerdir=");
    if (!await_disk(GUEST_IMAGE_DISK, error) || !await_disk(GUEST_WRITABLE_DISK, error) ||
        (request->input_count > 0 && !await_disk(GUEST_INPUT_DISK, error)) ||
        !modules_part_disk(&image_disk, error) || !mount_image(image_disk, error) ||
        !system_mount(GUEST_WRITABLE_DISK, "/scratch", "ext4", is_salvaged ? MS_RDONLY : MS_NOATIME,
                      "noinit_itable,no_prefetch_block_bitmaps,noblock_validity", error) ||
        !modules_prepare_tree(error) || !mount_inputs(request, &options, error))
        return false;
    buffer_add_text(&options, "/image");
    image = open("/image", O_PATH | O_CLOEXEC);
    if (!is_salvaged && (mkdir("/scratch/upper", 0755) < 0 || mkdir("/scratch/work", 0700) < 0))
        return fail_errno(error, "cannot prepare the writable disk");
    return system_mount("overlay", "/sandbox", "overlay", 0, buffer_text(&options), error);
}

/* Where a folder is there already, the two are merged, and the input's files win. */
static bool move_into_place(const char *from, const char *to)
{
    struct stat source, target;
    if (lstat(from, &source) < 0)
        return false;
    if (!S_ISDIR(source.st_mode) || stat(to, &target) < 0 || !S_ISDIR(target.st_mode))
        return rename(from, to) == 0;
    /* An empty folder is replaced, so that it is the input's owner's; but /tmp stays everyone's. */
    if (!(target.st_mode & S_ISVTX) && rename(from, to) == 0)
        return true;

    AUTO_STRINGS struct string_list names = {0};
    if (!list_path(AT_FDCWD, from, &names))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner_from = path_join(from, names.items[i]);
        AUTO_FREE char *inner_to = path_join(to, names.items[i]);
        if (!move_into_place(inner_from, inner_to))
            return false;
    }
    return rmdir(from) == 0;
}

static void remember_if_file(uint32_t index, const char *path)
{
    AUTO_FREE char *name = heap_format("%u/" INPUT_ENTRY_PREFIX "%u", index, index);
    struct stat original, placed;
    if (fstatat(input_disk, name, &original, 0) < 0 || !S_ISREG(original.st_mode) ||
        lstat(path, &placed) < 0)
        return;
    original.st_ino = placed.st_ino;
    *ARRAY_PUSH(placed_files, placed_file_count) =
        (struct placed_file){heap_string(path), original};
}

bool root_is_placed_file(const struct stat *status)
{
    for (const struct placed_file *file = placed_files; file < placed_files + placed_file_count;
         file++) {
        struct stat there;
        if (status->st_ino == file->status.st_ino && status->st_size == file->status.st_size &&
            status->st_mtim.tv_sec == file->status.st_mtim.tv_sec &&
            status->st_mtim.tv_nsec == file->status.st_mtim.tv_nsec &&
            lstat(file->path, &there) == 0 && there.st_ino == status->st_ino)
            return true;
    }
    return false;
}

static bool place_input(uint32_t index, const char *path, struct error *error)
{
    AUTO_FREE char *hidden = heap_format("/" INPUT_ENTRY_PREFIX "%u", index);
    AUTO_FREE char *parent = path_parent(path);
    if (make_folders(parent, 0755) && move_into_place(hidden, path)) {
        remember_if_file(index, path);
        return true;
    }
    bool clash = errno == EISDIR || errno == ENOTDIR;
    error_set_errno(error, "cannot put an input at %s", path);
    return clash && fail_remedy(error, "a file cannot take a folder's place, nor a folder a "
                                       "file's: give `path` the file's own name");
}

/* Outer paths go first, so that an input inside another is laid over it. */
bool root_place_inputs(const struct setup_request *request, struct error *error)
{
    bool placed[SETUP_INPUTS_MAX] = {0};
    for (uint32_t done = 0; done < request->input_count; done++) {
        uint32_t next = UINT32_MAX;
        for (uint32_t i = 0; i < request->input_count; i++)
            if (!placed[i] && (next == UINT32_MAX || path_compare(request->inputs[i].path,
                                                                  request->inputs[next].path) < 0))
                next = i;
        INVARIANT(next < SETUP_INPUTS_MAX);
        placed[next] = true;
        if (!place_input(next, request->inputs[next].path, error))
            return false;
    }
    return true;
}

static bool make_output_folders(const struct setup_request *request, struct error *error)
{
    for (size_t i = 0; i < request->output_folders.count; i++) {
        const char *path = request->output_folders.items[i];
        struct account account;
        if (access(path, F_OK) == 0)
            continue;
        if (!account_find("/", request->user, &account, error))
            return false;
        if (!make_folders(path, 0755) || chown(path, account.uid, account.gid) < 0)
            return fail_errno(error, "cannot make the output folder %s", path);
    }
    return true;
}

/* An input that is not in its place would look as if the task had removed all of it. */
bool root_salvage(const struct setup_request *request, struct error *error)
{
    is_salvaged = true;
    if (!mount_overlay(request, error) || !system_switch_root("/sandbox", error))
        return false;
    for (uint32_t i = 0; i < request->input_count; i++) {
        AUTO_FREE char *hidden = heap_format("/" INPUT_ENTRY_PREFIX "%u", i);
        if (access(hidden, F_OK) == 0)
            return fail(error, "nothing had reached it yet");
        remember_if_file(i, request->inputs[i].path);
    }
    return true;
}

void root_keep_disk_current(void)
{
    write_setting(AT_FDCWD, "/proc/sys/vm/dirty_expire_centisecs", "100");
    write_setting(AT_FDCWD, "/proc/sys/vm/dirty_writeback_centisecs", "100");
    sync();
}

bool root_assemble(const struct setup_request *request, struct error *error)
{
    if (image >= 0) {
        own_name_renew(request);
        return make_output_folders(request, error);
    }
    if (!mount_overlay(request, error) || !system_switch_root("/sandbox", error) ||
        !modules_offer_tree(error))
        return false;
    own_name_provide(request);
    if (!root_place_inputs(request, error))
        return false;
    own_name_yield_to_inputs();
    return make_output_folders(request, error);
}
