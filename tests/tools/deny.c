/* Usage: deny io_uring|landlock|namespaces|user-namespaces COMMAND...
 * Runs a command as if the host lacked a feature. */
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A filter cannot see clone3's flags, so it goes whole, as under Docker and systemd. */
static int deny_clone(scmp_filter_ctx filter, uint64_t flag)
{
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0)
               ?: seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
                                   SCMP_A0(SCMP_CMP_MASKED_EQ, flag, flag));
}

static int add_rule(scmp_filter_ctx filter, const char *feature)
{
    if (strcmp(feature, "io_uring") == 0)
        return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(io_uring_setup), 0);
    if (strcmp(feature, "landlock") == 0)
        return seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(landlock_create_ruleset),
                                0);
    if (strcmp(feature, "namespaces") == 0)
        return deny_clone(filter, CLONE_NEWNET);
    return strcmp(feature, "user-namespaces") == 0 ? deny_clone(filter, CLONE_NEWUSER) : -EINVAL;
}

int main(int argc, char **argv)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (argc > 2 && add_rule(filter, argv[1]) == 0 && seccomp_load(filter) == 0)
        execvp(argv[2], argv + 2);
    perror("deny");
    return 99;
}
