#include "init/credentials.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

_Static_assert((int)CONTAINER_LIMIT_KINDS == (int)RLIM_NLIMITS, "every limit can be set");

/* The kernel has a cap of its own on open files, which hosts raise. */
static void make_room_for_files(struct rlimit *limit)
{
    enum { DEFAULT_CAP = 1 << 20, HIGHEST_CAP = 0x7fffffc0 };
    if (limit->rlim_max <= DEFAULT_CAP)
        return;
    limit->rlim_max = MIN(limit->rlim_max, HIGHEST_CAP);
    limit->rlim_cur = MIN(limit->rlim_cur, HIGHEST_CAP);
    AUTO_FREE char *cap = heap_format("%d", HIGHEST_CAP);
    write_setting(AT_FDCWD, "/proc/sys/fs/nr_open", cap);
}

bool credentials_set_limits(const struct resource_limit *limits, struct error *error)
{
    for (int kind = 0; kind < CONTAINER_LIMIT_KINDS; kind++) {
        struct rlimit limit = {limits[kind].soft, limits[kind].hard};
        if (kind == RLIMIT_NOFILE)
            make_room_for_files(&limit);
        if (limits[kind].is_set && setrlimit((__rlimit_resource_t)kind, &limit) < 0)
            return fail_errno(error, "cannot set the resource limit %d", kind);
    }
    return true;
}

bool credentials_apply_limits(const struct credentials *credentials, struct error *error)
{
    if (!credentials_set_limits(credentials->limits, error))
        return false;
    if (!credentials->oom_adjustment)
        return true;
    AUTO_FREE char *score = heap_format("%" PRId32, credentials->oom_adjustment);
    return write_setting(AT_FDCWD, "/proc/self/oom_score_adj", score) ||
           fail_errno(error, "cannot set the out-of-memory score");
}

static bool set_capabilities(const uint64_t sets[CAPABILITY_SET_COUNT])
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[2];
    for (size_t i = 0; i < COUNT_OF(halves); i++)
        halves[i] = (struct __user_cap_data_struct){
            .effective = (uint32_t)(sets[CAPABILITIES_EFFECTIVE] >> 32 * i),
            .permitted = (uint32_t)(sets[CAPABILITIES_PERMITTED] >> 32 * i),
            .inheritable = (uint32_t)(sets[CAPABILITIES_INHERITABLE] >> 32 * i)};
    if (syscall(SYS_capset, &header, halves) < 0)
        return false;
    /* As in runc, one that is not also inheritable is left out. */
    for (unsigned long number = 0; number <= CAP_LAST_CAP; number++)
        if (sets[CAPABILITIES_AMBIENT] >> number & 1)
            prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0);
    return true;
}

bool credentials_give_up(uint64_t capabilities, bool new_privileges, struct error *error)
{
    for (unsigned long number = 0; number <= CAP_LAST_CAP; number++)
        if (capabilities >> number & 1 && prctl(PR_CAPBSET_DROP, number) < 0 && errno != EINVAL)
            return fail_errno(error, "cannot drop a capability");
    return !new_privileges || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 ||
           fail_errno(error, "cannot give up new privileges");
}

bool credentials_assume(const struct credentials *credentials, struct error *error)
{
    if (!credentials_give_up(~credentials->capabilities[CAPABILITIES_BOUNDING],
                             credentials->no_new_privileges, error))
        return false;
    if (prctl(PR_SET_KEEPCAPS, 1) < 0 ||
        setgroups(credentials->group_count, credentials->groups) < 0 ||
        setgid(credentials->gid) < 0 || setuid(credentials->uid) < 0)
        return fail_errno(error, "cannot become user %u", credentials->uid);
    return set_capabilities(credentials->capabilities) ||
           fail_errno(error, "cannot take the process's capabilities");
}
