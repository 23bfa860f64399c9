#include "host/container/mounts.h"

#include <string.h>

#include "host/container/binds.h"
#include "host/container/config.h"
#include "lib/base/linux_calls.h"
#include "lib/base/path.h"

enum { COPIES_UP = MS_REMOUNT, IS_REFUSED = MS_MOVE }; /* two bits that no option has otherwise */

/* Most also have a spelling with an r before it, for all the mounts beneath. */
static const struct option {
    const char *name;
    uint32_t set, clear;
} options[] = {
    {"ro", MS_RDONLY, 0},
    {"rw", 0, MS_RDONLY},
    {"nosuid", MS_NOSUID, 0},
    {"suid", 0, MS_NOSUID},
    {"nodev", MS_NODEV, 0},
    {"dev", 0, MS_NODEV},
    {"noexec", MS_NOEXEC, 0},
    {"exec", 0, MS_NOEXEC},
    {"bind", MS_BIND, 0},
    {"tmpcopyup", COPIES_UP, 0},
    {"notmpcopyup", 0, COPIES_UP},
    {"private", 0, 0},
    {"slave", 0, 0},
    {"unbindable", 0, 0},
    {"defaults", 0, 0},
    {"atime", 0, 0},
    {"noatime", 0, 0},
    {"diratime", 0, 0},
    {"nodiratime", 0, 0},
    {"relatime", 0, 0},
    {"norelatime", 0, 0},
    {"strictatime", 0, 0},
    {"nostrictatime", 0, 0},
    {"sync", 0, 0},
    {"async", 0, 0},
    {"dirsync", 0, 0},
    {"shared", IS_REFUSED, 0},
    {"idmap", IS_REFUSED, 0},
    {"remount", IS_REFUSED, 0},
    {"nosymfollow", MS_NOSYMFOLLOW, 0},
};

json_t *mounts_known_options(void)
{
    json_t *names = json_pack("[ssss]", "rbind", "rro", "rprivate", "rslave");
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (options[i].set != IS_REFUSED)
            json_array_append_new(names, json_string(options[i].name));
    return names;
}

static const struct option *find_option(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (strcmp(options[i].name, name) == 0 ||
            (*name == 'r' && strcmp(options[i].name, name + 1) == 0))
            return &options[i];
    return NULL;
}

static bool read_options(const json_t *mount, uint32_t *flags, struct buffer *data,
                         struct error *error)
{
    CONFIG_EACH(word, mount, "options")
    {
        const char *name = json_string_value(word);
        const struct option *option = find_option(name);
        if (option && option->set == IS_REFUSED)
            return fail(error,
                        "its option %s is refused: a guest shares no mount with the host; "
                        "leave it out",
                        name);
        if (option) {
            *flags = (*flags | option->set) & ~option->clear;
        } else if (!strstr(name, "context=")) { /* the guest has no SELinux */
            buffer_add_text(data, data->length ? "," : "");
            buffer_add_text(data, name);
        }
    }
    return true;
}

static void restrict_path(const char *path, uint32_t flags, struct buffer *steps)
{
    uint32_t attributes =
        (flags & MS_RDONLY ? MOUNT_ATTR_RDONLY : 0) | (flags & MS_NOSUID ? MOUNT_ATTR_NOSUID : 0) |
        (flags & MS_NODEV ? MOUNT_ATTR_NODEV : 0) | (flags & MS_NOEXEC ? MOUNT_ATTR_NOEXEC : 0) |
        (flags & MS_NOSYMFOLLOW ? MOUNT_ATTR_NOSYMFOLLOW : 0);
    if (attributes)
        step_encode(&(struct step){.kind = STEP_RESTRICT, .path = path, .flags = attributes},
                    steps);
}

static bool is_guests_type(const char *type)
{
    static const char *const types[] = {"proc", "sysfs", "tmpfs", "devpts", "mqueue", "cgroup2"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(types[i], type) == 0)
            return true;
    return false;
}

/* A mount point may have to be made in a read-only bind, so `last` gets what restricts one. */
static bool plan_mount(struct plan *plan, const json_t *mount, const char *path,
                       struct buffer *last, struct error *error)
{
    AUTO_BUFFER struct buffer data = {0};
    const char *type = config_text(mount, "type");
    uint32_t flags = strcmp(type, "bind") == 0 ? MS_BIND : 0;
    if (!read_options(mount, &flags, &data, error))
        return false;
    if (!path[1])
        return fail(error, "nothing can be mounted there; give another destination");
    if (flags & MS_BIND) {
        bool mounted;
        if (!bind_plan(plan, config_text(mount, "source"), path, !(flags & MS_RDONLY), &mounted,
                       error))
            return false;
        restrict_path(path, mounted ? flags : 0, last);
        return true;
    }
    type = strcmp(type, "cgroup") == 0 ? "cgroup2" : type;
    if (!is_guests_type(type))
        return fail(error, "its type \"%s\" is refused; use a bind or a tmpfs", type);
    /* The sandbox's own serves, and a start is that much shorter. */
    if (strcmp(type, "sysfs") == 0 && strcmp(path, "/sys") == 0) {
        restrict_path(path, flags & MS_RDONLY, last);
        return true;
    }
    bool is_devices = strcmp(type, "tmpfs") == 0 && strcmp(path, "/dev") == 0;
    step_encode(&(struct step){.kind = flags & COPIES_UP && !is_devices ? STEP_SCRATCH : STEP_MOUNT,
                               .path = path,
                               .text = type,
                               .data = cursor_over(buffer_bytes(&data), data.length),
                               .flags = flags & ~(uint32_t)(COPIES_UP | MS_RDONLY)},
                &plan->steps);
    if (is_devices)
        step_encode(&(struct step){.kind = STEP_DEVICES, .path = path}, &plan->steps);
    restrict_path(path, flags & MS_RDONLY, last);
    return true;
}

/* Engines list these to keep a container from the host's kernel, which a guest does not have. */
static bool is_kernels(const char *path)
{
    AUTO_FREE char *clean = path_clean(path);
    return path_within(clean, "/proc") || path_within(clean, "/sys");
}

static void plan_protection(struct plan *plan)
{
    CONFIG_EACH(path, plan->config, "linux.readonlyPaths")
    {
        if (!is_kernels(json_string_value(path)))
            restrict_path(json_string_value(path), MS_RDONLY, &plan->steps);
    }
    CONFIG_EACH(path, plan->config, "linux.maskedPaths")
    {
        if (!is_kernels(json_string_value(path)))
            step_encode(&(struct step){.kind = STEP_MASK, .path = json_string_value(path)},
                        &plan->steps);
    }
    if (json_is_true(config_at(plan->config, "root.readonly")))
        restrict_path("/", MS_RDONLY, &plan->steps);
}

bool mounts_plan(struct plan *plan, struct error *error)
{
    AUTO_BUFFER struct buffer last = {0};
    /* The sandbox's own /proc would show other process ids than the container's. */
    bool has_proc = false;
    CONFIG_EACH(mount, plan->config, "mounts")
    {
        AUTO_FREE char *path = path_clean(config_text(mount, "destination"));
        has_proc |= strcmp(path, "/proc") == 0;
        if (!plan_mount(plan, mount, path, &last, error))
            return fail_within(error, "the mount at %s", path);
    }
    if (!has_proc)
        step_encode(&(struct step){.kind = STEP_MOUNT, .path = "/proc", .text = "proc"},
                    &plan->steps);
    step_encode(&(struct step){.kind = STEP_PLACE, .path = plan->process.options.folder},
                &plan->steps);
    buffer_add(&plan->steps, buffer_bytes(&last), last.length);
    plan_protection(plan);
    return true;
}
