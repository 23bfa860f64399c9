#include "host/container/config.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/descriptor.h"

enum { CONFIG_SIZE_MAX = 8 * 1024 * 1024 };

enum shape { OBJECT, ARRAY, TEXT, PATH, SWITCH, NUMBER, ID, AMOUNT, UNAPPLIED, REFUSED };

static const char *const shape_names[] = {
    [OBJECT] = "an object",
    [ARRAY] = "an array",
    [TEXT] = "a string",
    [PATH] = "an absolute path",
    [SWITCH] = "true or false",
    [NUMBER] = "a whole number",
    [ID] = "a whole number from 0 to 4294967294",
    [AMOUNT] = "a whole number that is not negative",
};

#define REQUIRED "required"
#define NO_SCHEDULING "the host schedules the VM as a whole"
#define NO_OWN_USERS "a guest has users of its own, and no user namespace"
#define NO_INNER_HOOKS "it would run a host's program in the container"
#define LINUX_ONLY "only Linux containers are run"

/* In a path, * is every element of an array or an object. A parent comes before its children. */
static const struct field {
    const char *path;
    enum shape shape;
    const char *note; /* why it is refused; for the others, whether it is required */
} fields[] = {
    {"ociVersion", TEXT, REQUIRED},
    {"root", OBJECT, REQUIRED},
    {"root.path", TEXT, REQUIRED},
    {"root.readonly", SWITCH, NULL},
    {"hostname", TEXT, NULL},
    {"domainname", TEXT, NULL},
    {"annotations", OBJECT, NULL},
    {"annotations.*", TEXT, REQUIRED},

    {"process", OBJECT, REQUIRED},
    {"process.args", ARRAY, REQUIRED},
    {"process.args.*", TEXT, REQUIRED},
    {"process.env", ARRAY, NULL},
    {"process.env.*", TEXT, REQUIRED},
    {"process.cwd", PATH, REQUIRED},
    {"process.terminal", SWITCH, NULL},
    {"process.consoleSize", OBJECT, NULL},
    {"process.consoleSize.height", ID, NULL},
    {"process.consoleSize.width", ID, NULL},
    {"process.user", OBJECT, NULL},
    {"process.user.uid", ID, NULL},
    {"process.user.gid", ID, NULL},
    {"process.user.umask", ID, NULL},
    {"process.user.additionalGids", ARRAY, NULL},
    {"process.user.additionalGids.*", ID, REQUIRED},
    {"process.capabilities", OBJECT, NULL},
    {"process.capabilities.*", ARRAY, NULL},
    {"process.capabilities.*.*", TEXT, REQUIRED},
    {"process.rlimits", ARRAY, NULL},
    {"process.rlimits.*", OBJECT, REQUIRED},
    {"process.rlimits.*.type", TEXT, REQUIRED},
    {"process.rlimits.*.soft", AMOUNT, NULL},
    {"process.rlimits.*.hard", AMOUNT, NULL},
    {"process.noNewPrivileges", SWITCH, NULL},
    {"process.oomScoreAdj", NUMBER, NULL},
    {"process.apparmorProfile", UNAPPLIED, NULL},
    {"process.selinuxLabel", UNAPPLIED, NULL},
    {"process.scheduler", REFUSED, NO_SCHEDULING},
    {"process.ioPriority", REFUSED, NO_SCHEDULING},
    {"process.execCPUAffinity", REFUSED, NO_SCHEDULING},

    {"mounts", ARRAY, NULL},
    {"mounts.*", OBJECT, REQUIRED},
    {"mounts.*.destination", TEXT, REQUIRED},
    {"mounts.*.type", TEXT, NULL},
    {"mounts.*.source", TEXT, NULL},
    {"mounts.*.options", ARRAY, NULL},
    {"mounts.*.options.*", TEXT, REQUIRED},
    {"mounts.*.uidMappings", REFUSED, NO_OWN_USERS},
    {"mounts.*.gidMappings", REFUSED, NO_OWN_USERS},

    {"hooks", OBJECT, NULL},
    {"hooks.createContainer", REFUSED, NO_INNER_HOOKS},
    {"hooks.startContainer", REFUSED, NO_INNER_HOOKS},
    {"hooks.*", ARRAY, NULL},
    {"hooks.*.*", OBJECT, REQUIRED},
    {"hooks.*.*.path", PATH, REQUIRED},
    {"hooks.*.*.args", ARRAY, NULL},
    {"hooks.*.*.args.*", TEXT, REQUIRED},
    {"hooks.*.*.env", ARRAY, NULL},
    {"hooks.*.*.env.*", TEXT, REQUIRED},
    {"hooks.*.*.timeout", ID, NULL},

    {"linux", OBJECT, NULL},
    {"linux.devices", REFUSED,
     "a sandbox gets none of the host's devices, which --device and --privileged ask for"},
    {"linux.netDevices", REFUSED, "only a policy gives a sandbox a network"},
    {"linux.uidMappings", REFUSED, NO_OWN_USERS},
    {"linux.gidMappings", REFUSED, NO_OWN_USERS},
    {"linux.timeOffsets", REFUSED, "a guest's clocks are its own"},
    {"linux.personality", REFUSED, "run setarch in the container instead"},
    {"linux.intelRdt", REFUSED, NO_SCHEDULING},
    {"linux.memoryPolicy", REFUSED, NO_SCHEDULING},
    {"linux.seccomp.listenerPath", REFUSED, "the host sees none of a guest's system calls"},
    {"linux.seccomp", OBJECT, NULL},
    {"linux.seccomp.defaultAction", TEXT, NULL},
    {"linux.seccomp.defaultErrnoRet", ID, NULL},
    {"linux.seccomp.architectures", ARRAY, NULL},
    {"linux.seccomp.architectures.*", TEXT, REQUIRED},
    {"linux.seccomp.syscalls", ARRAY, NULL},
    {"linux.seccomp.syscalls.*", OBJECT, REQUIRED},
    {"linux.seccomp.syscalls.*.names", ARRAY, NULL},
    {"linux.seccomp.syscalls.*.names.*", TEXT, REQUIRED},
    {"linux.seccomp.syscalls.*.action", TEXT, REQUIRED},
    {"linux.seccomp.syscalls.*.errnoRet", ID, NULL},
    {"linux.seccomp.syscalls.*.args", ARRAY, NULL},
    {"linux.seccomp.syscalls.*.args.*", OBJECT, REQUIRED},
    {"linux.seccomp.syscalls.*.args.*.index", ID, NULL},
    {"linux.seccomp.syscalls.*.args.*.value", AMOUNT, NULL},
    {"linux.seccomp.syscalls.*.args.*.valueTwo", AMOUNT, NULL},
    {"linux.seccomp.syscalls.*.args.*.op", TEXT, REQUIRED},
    {"linux.mountLabel", UNAPPLIED, NULL},
    {"linux.rootfsPropagation", UNAPPLIED, NULL},
    {"linux.namespaces", ARRAY, NULL},
    {"linux.namespaces.*", OBJECT, REQUIRED},
    {"linux.namespaces.*.type", TEXT, REQUIRED},
    {"linux.namespaces.*.path", TEXT, NULL},
    {"linux.cgroupsPath", TEXT, NULL},
    {"linux.sysctl", OBJECT, NULL},
    {"linux.sysctl.*", TEXT, REQUIRED},
    {"linux.maskedPaths", ARRAY, NULL},
    {"linux.maskedPaths.*", PATH, REQUIRED},
    {"linux.readonlyPaths", ARRAY, NULL},
    {"linux.readonlyPaths.*", PATH, REQUIRED},

    {"linux.resources", OBJECT, NULL},
    {"linux.resources.memory", OBJECT, NULL},
    {"linux.resources.memory.limit", NUMBER, NULL},
    {"linux.resources.memory.reservation", UNAPPLIED, NULL},
    {"linux.resources.memory.swap", UNAPPLIED, NULL},
    {"linux.resources.memory.swappiness", UNAPPLIED, NULL},
    {"linux.resources.memory.kernel", UNAPPLIED, NULL},
    {"linux.resources.memory.kernelTCP", UNAPPLIED, NULL},
    {"linux.resources.memory.disableOOMKiller", REFUSED, "the guest has cgroup v2, which cannot"},
    {"linux.resources.cpu", OBJECT, NULL},
    {"linux.resources.cpu.shares", AMOUNT, NULL},
    {"linux.resources.cpu.quota", NUMBER, NULL},
    {"linux.resources.cpu.period", AMOUNT, NULL},
    {"linux.resources.cpu.burst", AMOUNT, NULL},
    {"linux.resources.cpu.idle", AMOUNT, NULL},
    {"linux.resources.cpu.cpus", TEXT, NULL},
    {"linux.resources.cpu.mems", TEXT, NULL},
    {"linux.resources.cpu.realtimeRuntime", REFUSED, NO_SCHEDULING},
    {"linux.resources.cpu.realtimePeriod", REFUSED, NO_SCHEDULING},
    {"linux.resources.pids", OBJECT, NULL},
    {"linux.resources.pids.limit", NUMBER, NULL},
    {"linux.resources.unified", OBJECT, NULL},
    {"linux.resources.unified.*", TEXT, REQUIRED},
    {"linux.resources.devices", UNAPPLIED, NULL},
    {"linux.resources.hugepageLimits", UNAPPLIED, NULL},
    {"linux.resources.blockIO", REFUSED, "a guest's disks are files, not the host's devices"},
    {"linux.resources.network", REFUSED, "only a policy gives a sandbox a network"},
    {"linux.resources.rdma", REFUSED, "a sandbox gets none of the host's devices"},

    {"vm", REFUSED, "only a policy chooses the machine"},
    {"windows", REFUSED, LINUX_ONLY},
    {"solaris", REFUSED, LINUX_ONLY},
    {"freebsd", REFUSED, LINUX_ONLY},
    {"zos", REFUSED, LINUX_ONLY},
};

json_t *config_load(const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    json_error_t fault;
    if (!read_file(AT_FDCWD, path, CONFIG_SIZE_MAX, &text)) {
        error_set_errno(error, "cannot read %s", path);
        return NULL;
    }
    json_auto_t *config = json_loadb((const char *)buffer_bytes(&text), text.length,
                                     JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &fault);
    if (json_is_object(config))
        return json_incref(config);
    if (config)
        error_set(error, "%s is malformed: it is not a JSON object", path);
    else
        error_set(error, "%s is malformed: line %d: %s", path, fault.line, fault.text);
    return NULL;
}

json_t *config_at(const json_t *object, const char *path)
{
    size_t length = strcspn(path, ".");
    json_t *value = json_object_getn(object, path, length);
    return path[length] ? config_at(value, path + length + 1) : json_is_null(value) ? NULL : value;
}

const char *config_text(const json_t *object, const char *path)
{
    return json_string_value(config_at(object, path)) ?: "";
}

int64_t config_number(const json_t *object, const char *path)
{
    double number = json_number_value(config_at(object, path));
    return number >= 0x1p63 ? INT64_MAX : number <= -0x1p63 ? INT64_MIN : (int64_t)number;
}

/* Engines write out many a field with nothing in it. */
static bool is_set(const json_t *value)
{
    const char *key;
    const json_t *inner;
    json_object_foreach((json_t *)value, key, inner)
    {
        if (is_set(inner) || json_is_object(inner))
            return true;
    }
    return json_array_size(value) || json_string_length(value) || json_is_true(value) ||
           json_number_value(value) != 0;
}

static bool has_shape(const json_t *value, enum shape shape)
{
    double number = json_number_value(value);
    bool whole = json_is_number(value) &&
                 (number >= 0x1p53 || number <= -0x1p53 || number == (double)(int64_t)number);
    const bool fits[] = {
        [OBJECT] = json_is_object(value),
        [ARRAY] = json_is_array(value),
        [TEXT] = json_is_string(value),
        [PATH] = json_is_string(value) && *json_string_value(value) == '/',
        [SWITCH] = json_is_boolean(value),
        [NUMBER] = whole,
        [ID] = whole && number >= 0 && number < UINT32_MAX,
        [AMOUNT] = whole && number >= 0,
        [UNAPPLIED] = true,
    };
    return fits[shape];
}

static bool check_value(const struct field *field, const json_t *value, const char *name,
                        struct error *error)
{
    if (field->shape == REFUSED)
        return !is_set(value) ||
               fail(error, "`%s` is refused: %s; leave it out", name, field->note);
    if (!value || json_is_null(value))
        return !field->note ||
               fail(error, "`%s` is missing; give %s", name, shape_names[field->shape]);
    return has_shape(value, field->shape) ||
           fail(error, "`%s` is malformed; give %s", name, shape_names[field->shape]);
}

/* `name` leads to `value`, and `rest` from there to the field. */
static bool check_field(const struct field *field, const json_t *value, const char *name,
                        const char *rest, struct error *error)
{
    if (!*rest)
        return check_value(field, value, name, error);
    size_t length = strcspn(rest, ".");
    const char *next = rest + length + (rest[length] == '.');
    if (*rest != '*') {
        AUTO_FREE char *inner = heap_format("%s%s%.*s", name, *name ? "." : "", (int)length, rest);
        return !json_is_object(value) ||
               check_field(field, json_object_getn(value, rest, length), inner, next, error);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        AUTO_FREE char *inner = heap_format("%s[%zu]", name, i);
        if (!check_field(field, json_array_get(value, i), inner, next, error))
            return false;
    }
    const char *key;
    const json_t *member;
    json_object_foreach((json_t *)value, key, member)
    {
        AUTO_FREE char *inner = heap_format("%s.%s", name, key);
        if (!check_field(field, member, inner, next, error))
            return false;
    }
    return true;
}

static bool check_beneath(const json_t *config, const char *prefix, struct error *error)
{
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
        if (strncmp(field->path, prefix, strlen(prefix)) == 0 &&
            !check_field(field, config, "", field->path, error))
            return false;
    return true;
}

bool config_check(const json_t *config, struct error *error)
{
    const char *version = config_text(config, "ociVersion");
    return check_beneath(config, "", error) &&
           (strncmp(version, "1.", 2) == 0 ||
            fail(error, "`ociVersion` is %s; give a bundle of version 1", version));
}

bool config_check_process(const json_t *config, struct error *error)
{
    return check_beneath(config, "process", error);
}

json_t *config_unapplied(const json_t *config)
{
    json_t *names = json_array();
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
        if (field->shape == UNAPPLIED && is_set(config_at(config, field->path)))
            json_array_append_new(names, json_string(field->path));
    return names;
}
