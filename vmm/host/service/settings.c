#include "host/service/settings.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/param.h>

#include "lib/formats/exact.h"
#include "lib/protocol/linux_names.h"

#define ALL_CAPABILITIES ((UINT64_C(1) << CAPABILITY_COUNT) - 1)

enum { GROUPS_MAX = 64, PROCESSES_MAX = 1 << 22 };

/* What a container has unless it asks, and so what `cap_drop` is written against. */
static const int usual_capabilities[] = {
    CAP_CHOWN,   CAP_DAC_OVERRIDE, CAP_FOWNER,     CAP_FSETID, CAP_KILL,
    CAP_SETGID,  CAP_SETUID,       CAP_SETPCAP,    CAP_MKNOD,  CAP_NET_BIND_SERVICE,
    CAP_NET_RAW, CAP_AUDIT_WRITE,  CAP_SYS_CHROOT, CAP_SETFCAP};

static bool read_capabilities(const json_t *list, uint64_t *set, struct error *error)
{
    AUTO_STRINGS struct string_list names = {0};
    if (!exact_texts(list, &names))
        return fail(error, "`cap_add` and `cap_drop` take lists of names");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        int number = capability_number(name + (strncasecmp(name, "CAP_", 4) == 0 ? 4 : 0));
        if (number < 0 && strcasecmp(name, "ALL") != 0)
            return fail(error, "there is no capability %.64s; write one such as NET_RAW, or ALL",
                        name);
        *set |= number < 0 ? ALL_CAPABILITIES : UINT64_C(1) << number;
    }
    return true;
}

static bool read_dropped(const json_t *drop, const json_t *add, uint64_t *dropped,
                         struct error *error)
{
    uint64_t usual = 0, less = 0, more = 0;
    for (size_t i = 0; i < COUNT_OF(usual_capabilities); i++)
        usual |= UINT64_C(1) << usual_capabilities[i];
    if (!read_capabilities(drop, &less, error) || !read_capabilities(add, &more, error))
        return false;
    uint64_t kept = more == ALL_CAPABILITIES ? ~less : (usual & ~less) | more;
    *dropped = less ? ALL_CAPABILITIES & ~kept : 0;
    return true;
}

static bool read_limits(json_t *limits, struct service_settings *settings, struct error *error)
{
    const char *name;
    json_t *pair;
    if (limits && !json_is_object(limits))
        return fail(error, "`ulimits` takes an object, with [SOFT, HARD] under each name");
    json_object_foreach(limits, name, pair)
    {
        json_int_t soft, hard;
        int kind = resource_limit_number(name);
        if (kind < 0)
            return fail(error, "there is no ulimit %.64s; write one such as nofile", name);
        if (json_unpack(pair, "[II!]", &soft, &hard) < 0 || MIN(soft, hard) < -1 ||
            (uint64_t)soft > (uint64_t)hard)
            return fail(error,
                        "the ulimit %s is malformed; give a soft limit that is not above the "
                        "hard one, or -1 for none",
                        name);
        settings->limits[kind] = (struct resource_limit){true, (uint64_t)soft, (uint64_t)hard};
    }
    return true;
}

bool service_settings_read(json_t *field, struct service_settings *settings, struct error *error)
{
    int has_init = 0, no_new_privileges = 0;
    json_int_t restarts = 0, processes = 0;
    const char *restart = NULL;
    json_t *limits = NULL, *drop = NULL, *add = NULL, *groups = NULL;
    json_error_t cause;
    if (json_unpack_ex(field, &cause, JSON_STRICT, "{s?b s?s s?I s?I s?b s?o s?o s?o s?o}", "init",
                       &has_init, "restart", &restart, "restarts", &restarts, "pids", &processes,
                       "no_new_privileges", &no_new_privileges, "ulimits", &limits, "cap_drop",
                       &drop, "cap_add", &add, "groups", &groups) < 0)
        return fail(error, "`service` is malformed: %s", cause.text);
    if (restart && strcmp(restart, "always") != 0 && strcmp(restart, "on-failure") != 0)
        return fail(error, "`restart` is malformed; write always or on-failure");
    if (restarts < 0 || processes < 0)
        return fail(error, "`restarts` and `pids` cannot be negative; write 0 for no limit");
    if (!exact_texts(groups, &settings->groups) || settings->groups.count > GROUPS_MAX)
        return fail(error, "`groups` takes a list of up to %d names or numbers, as strings",
                    GROUPS_MAX);
    settings->has_init = has_init;
    settings->no_new_privileges = no_new_privileges;
    if (restart)
        settings->restart = strcmp(restart, "always") == 0 ? RESTART_ALWAYS : RESTART_ON_FAILURE;
    settings->restarts = (uint32_t)MIN(restarts, UINT32_MAX);
    settings->processes = (uint32_t)MIN(processes, PROCESSES_MAX);
    return read_limits(limits, settings, error) &&
           read_dropped(drop, add, &settings->dropped_capabilities, error);
}
