#include "host/container/container.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/container/config.h"
#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"
#include "lib/base/meeting.h"
#include "lib/base/path.h"
#include "lib/formats/json.h"

#define RECORD_FILE "container.json"
#define SANDBOX_FILE "sandbox.json" /* as the supervisor publishes it */
#define LOCKS_FILE "locks"
#define STARTED_FILE "started"

enum { RECORD_FORMAT = 1, RECORD_SIZE_MAX = 64 * 1024 * 1024, ID_LENGTH_MAX = 255 };

static bool check_id(const char *id, struct error *error)
{
    const char *characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-.";
    errno = EINVAL;
    return (id[strspn(id, ".")] && !id[strspn(id, characters)] && strlen(id) <= ID_LENGTH_MAX) ||
           fail(error,
                "invalid container id \"%.300s\"; use up to %d letters, digits, dots, dashes, plus "
                "signs and underscores",
                id, ID_LENGTH_MAX);
}

static json_t *read_json(int folder, const char *name)
{
    AUTO_BUFFER struct buffer text = {0};
    return read_file(folder, name, RECORD_SIZE_MAX, &text) ? json_loads(buffer_text(&text), 0, NULL)
                                                           : NULL;
}

/* The caller holds the root's lock. One whose creator was killed early may lack its files. */
static bool open_within(struct container *container)
{
    container->folder =
        openat(container->root, container->id, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (container->folder < 0)
        return false;
    container->locks = openat(container->folder, LOCKS_FILE, O_RDWR | O_CLOEXEC);
    container->record = read_json(container->folder, RECORD_FILE) ?: json_object();
    return true;
}

static bool check_alone_in_pod(const struct container *new, struct error *error)
{
    const char *pod = config_text(new->record, "pod");
    AUTO_STRINGS struct string_list ids = {0};
    if (!*pod || json_is_true(config_at(new->record, "is_pause")) ||
        json_is_true(config_at(new->record, "shares_machine")))
        return true;
    if (!list_folder(new->root, &ids))
        return fail_errno(error, "cannot list the containers");
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_CONTAINER struct container other = NO_CONTAINER;
        other.id = ids.items[i];
        other.root = fcntl(new->root, F_DUPFD_CLOEXEC, 0);
        if (open_within(&other) && strcmp(config_text(other.record, "pod"), pod) == 0 &&
            !json_is_true(config_at(other.record, "is_pause")) &&
            container_status(&other) != IS_STOPPED)
            return fail(error,
                        "this pod was made by another runtime, so its containers cannot share a "
                        "VM, and %s is still running; make the pod with this runtime",
                        other.id);
    }
    return true;
}

static bool fill(struct container *container)
{
    AUTO_FREE char *line = json_line(container->record);
    container->folder = openat(container->root, container->id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    container->locks = openat(container->folder, LOCKS_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    AUTO_CLOSE int file =
        openat(container->folder, RECORD_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return file >= 0 && flock(container->folder, LOCK_SH) == 0 &&
           container_take_role(container, ROLE_CREATOR) && write_all(file, line, strlen(line));
}

bool container_claim(struct container *container, const char *root, const char *id, json_t *record,
                     struct error *error)
{
    container->id = id;
    container->record = record;
    json_object_set_new(record, "format", json_integer(RECORD_FORMAT));
    if (!check_id(id, error))
        return false;
    container->root =
        make_folders(root, 0700) ? open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    AUTO_CLOSE int lock = container->root < 0 ? -1 : folder_lock(container->root, LOCK_EX);
    if (lock >= 0 && faccessat(container->root, id, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return fail(error, "container with id %s already exists; delete it, or choose another id",
                    id);
    if (lock >= 0 && !check_alone_in_pod(container, error))
        return false;
    bool made = lock >= 0 && mkdirat(container->root, id, 0700) == 0;
    if (made && fill(container))
        return true;
    error_set_errno(error, "cannot write to %s", root);
    if (made)
        remove_tree(container->root, id);
    return fail_remedy(error, "give a --root that you can write to");
}

bool container_open(struct container *container, const char *root, const char *id,
                    struct error *error)
{
    container->id = id;
    if (!check_id(id, error))
        return false;
    container->root = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int lock = container->root < 0 ? -1 : folder_lock(container->root, LOCK_SH);
    if (lock >= 0 && open_within(container))
        return true;
    if (errno != ENOENT)
        return fail_errno(error, "cannot read %s/%s", root, id);
    error_set(error, "container %s does not exist", id);
    errno = ENOENT;
    return false;
}

void container_close(struct container *container)
{
    descriptor_close(&container->locks);
    descriptor_close(&container->folder);
    descriptor_close(&container->root);
    json_decref(container->record);
}

/* A role has a range of bytes, in which each of its processes locks the one at its id. */
static off_t start_of(enum role role)
{
    return (off_t)role << 32;
}

bool container_take_role(const struct container *container, enum role role)
{
    struct flock byte = {.l_type = F_WRLCK, .l_start = start_of(role) + getpid(), .l_len = 1};
    return fcntl(container->locks, F_SETLK, &byte) == 0;
}

bool container_join_pod(const struct container *container, const struct container *pause,
                        struct error *error)
{
    struct flock turn = {.l_type = F_WRLCK, .l_start = start_of(ROLE_COUNT), .l_len = 1};
    AUTO_FREE char *published = heap_format("../%s/" SANDBOX_FILE, pause->id);
    return (fcntl(pause->locks, F_SETLKW, &turn) == 0 &&
            symlinkat(published, container->folder, SANDBOX_FILE) == 0) ||
           fail_errno(error, "cannot join the pod %s", pause->id);
}

void container_let_go(struct container *container)
{
    AUTO_CLOSE int shared = container->folder;
    container->folder = openat(shared, ".", O_RDONLY | O_CLOEXEC);
    fcntl(container->locks, F_SETLK, &(struct flock){.l_type = F_UNLCK});
}

static void find_holders(int locks, off_t from, off_t to, json_t *pids)
{
    struct flock found = {.l_type = F_WRLCK, .l_start = from, .l_len = to - from};
    if (from >= to || fcntl(locks, F_GETLK, &found) < 0 || found.l_type == F_UNLCK)
        return;
    find_holders(locks, from, found.l_start, pids);
    json_array_append_new(pids, json_integer(found.l_pid));
    find_holders(locks, found.l_start + 1, to, pids);
}

json_t *container_processes(const struct container *container, enum role role)
{
    json_t *pids = json_array();
    find_holders(container->locks, start_of(role), start_of(role + 1), pids);
    return pids;
}

bool container_signal(const struct container *container, enum role role, int number)
{
    json_auto_t *pids = container_processes(container, role);
    for (size_t i = 0; number && i < json_array_size(pids); i++) {
        const json_t *pid = json_array_get(pids, i);
        /* If the lock is still held once the process is open, the id had not been used again. */
        AUTO_CLOSE int process = process_open((pid_t)json_integer_value(pid));
        json_auto_t *still = container_processes(container, role);
        for (size_t j = 0; j < json_array_size(still); j++)
            if (json_equal(json_array_get(still, j), pid))
                process_signal(process, number);
    }
    return json_array_size(pids) > 0;
}

enum status container_status(const struct container *container)
{
    if (container_signal(container, ROLE_CREATOR, 0))
        return IS_CREATING;
    if (!container_signal(container, ROLE_STAND_IN, 0))
        return IS_STOPPED;
    json_auto_t *sandbox = read_json(container->folder, SANDBOX_FILE);
    if (strcmp(config_text(sandbox, "state"), "paused") == 0)
        return IS_PAUSED;
    return faccessat(container->folder, STARTED_FILE, F_OK, 0) == 0 ? IS_RUNNING : IS_CREATED;
}

const char *status_name(enum status status)
{
    return (const char *[]){"creating", "created", "running", "paused", "stopped"}[status];
}

bool container_mark_started(const struct container *container)
{
    return mknodat(container->folder, STARTED_FILE, S_IFREG | 0600, 0) == 0;
}

json_t *container_state(const struct container *container, enum status status)
{
    const json_t *record = container->record;
    json_auto_t *pids = container_processes(container, ROLE_STAND_IN);
    json_auto_t *sandbox = read_json(container->folder, SANDBOX_FILE);
    json_int_t pid = status == IS_STOPPED ? 0 : json_integer_value(json_array_get(pids, 0));
    return json_pack("{ss ss ss sI ss ss sO* sO* ss sO*}", "ociVersion", OCI_VERSION, "id",
                     container->id, "status", status_name(status), "pid", pid, "bundle",
                     config_text(record, "bundle"), "rootfs", config_text(record, "rootfs"),
                     "created", config_at(record, "created"), "annotations",
                     config_at(record, "annotations"), "owner", "", "auditLog",
                     config_at(sandbox, "audit_log"));
}

bool container_seize(const struct container *container)
{
    return flock(container->folder, LOCK_EX | LOCK_NB) == 0;
}

bool container_remains(const struct container *container)
{
    struct stat held, named;
    return fstat(container->folder, &held) == 0 &&
           fstatat(container->root, container->id, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           held.st_ino == named.st_ino;
}

bool container_remove(const struct container *container, struct error *error)
{
    AUTO_CLOSE int lock = folder_lock(container->root, LOCK_EX);
    return remove_tree(container->root, container->id) ||
           fail_errno(error, "cannot remove the folder of container %s", container->id);
}
