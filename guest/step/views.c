#include "step/views.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "init/root.h"
#include "init/system.h"
#include "lib/base/buffer.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/changes.h"
#include "lib/protocol/request.h"

static bool mount_disk(char *letter, const char *target, const char *type, struct error *error)
{
    AUTO_FREE char *device = heap_format("/dev/vd%c", (*letter)++);
    return system_mount(device, target, type, MS_RDONLY | MS_NODEV | MS_NOSUID | MS_NOEXEC, NULL,
                        error);
}

static bool mount_view(const char *top, const char *lower, const char *target, struct error *error)
{
    AUTO_FREE char *options = heap_format("redirect_dir=on,metacopy=on,xino=on,%s%s", top, lower);
    return system_mount("overlay", target, "overlay", MS_NODEV | MS_NOSUID | MS_NOEXEC, options,
                        error);
}

/* As the sandbox's own agent did at its start. */
static bool place_inputs_in(const char *root, char *const *inputs, struct error *error)
{
    struct setup_request request = {0};
    AUTO_CLOSE int own = open("/", O_PATH | O_CLOEXEC);
    bool is_placed =
        (chroot(root) == 0 && chdir("/") == 0) || fail_errno(error, "cannot enter the image");
    for (; *inputs && **inputs == '/'; inputs++)
        request.inputs[request.input_count++].path = *inputs;
    is_placed = is_placed && root_place_inputs(&request, error);
    for (; *inputs; inputs++) {
        AUTO_FREE char *parent = path_parent(*inputs + 1);
        make_folders(parent, 0755);
    }
    return fchdir(own) == 0 && chroot(".") == 0 && is_placed;
}

static bool make_start(const char *lower, char *const *inputs, struct error *error)
{
    return system_mount("tmpfs", "/earlier", "tmpfs", 0, NULL, error) &&
           make_folders("/earlier/upper", 0755) && make_folders("/earlier/work", 0700) &&
           mount_view("upperdir=/earlier/upper,workdir=/earlier/work,lowerdir=", lower, "/start",
                      error) &&
           place_inputs_in("/start", inputs, error) && umount("/start") == 0;
}

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool views_open(struct views *views, bool has_earlier_disk, char *const *inputs,
                struct error *error)
{
    AUTO_BUFFER struct buffer lower = {0};
    char letter = FIRST_EXAMINED_DISK;
    for (size_t i = 0; inputs[i]; i++) {
        AUTO_FREE char *layer = heap_format("/inputs/%zu:", i);
        bool is_input = *inputs[i] == '/';
        string_list_add(is_input ? &views->inputs : &views->canaries, inputs[i] + !is_input);
        buffer_add_text(&lower, is_input ? layer : "");
    }
    buffer_add_text(&lower, "/examined");
    if (!mount_disk(&letter, "/examined", "squashfs", error) ||
        !mount_disk(&letter, "/disk", "ext4", error) ||
        (*inputs && !mount_disk(&letter, "/inputs", "erofs", error)) ||
        !(has_earlier_disk ? mount_disk(&letter, "/earlier", "ext4", error)
                           : make_start(buffer_text(&lower), inputs, error)))
        return false;
    /* A symlink there would put another folder's files in the place of the disk's. */
    views->uppers[0] = open("/disk/upper", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    views->uppers[1] = open("/earlier/upper", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (views->uppers[0] < 0 || views->uppers[1] < 0)
        return fail(error, "its disk has no root file system: nothing had reached it yet, or the "
                           "task has wrecked it");
    if (!mount_view("lowerdir=/disk/upper:", buffer_text(&lower), "/now", error) ||
        !mount_view("lowerdir=/earlier/upper:", buffer_text(&lower), "/before", error))
        return false;
    views->now = open_folder("/now");
    views->before = open_folder("/before");
    views->disk = open_folder("/disk");
    return true;
}
