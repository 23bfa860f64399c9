/* A supervisor that builds another machine than the policy's, or starts a helper in too few
 * namespaces. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>

#include "choice.h"
#include "host/sandbox/devices.h"
#include "lib/base/descriptor.h"
#include "lib/jail/spawn.h"

WRAP(struct machine, machine_for_policy, const struct policy *policy, bool has_inputs)
{
    struct machine machine = real_machine_for_policy(policy, has_inputs);
    if (has_flaw("device"))
        machine.devices[machine.device_count++] = (struct device_description){.kind = DEVICE_NET};
    if (has_flaw("shape")) {
        machine.cpus++;
        machine.memory += 2 * MIB;
    }
    return machine;
}

WRAP(int, reopen_read_only, int fd)
{
    return has_flaw("writable-inputs") ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : real_reopen_read_only(fd);
}

static struct helper_spec weakened(const struct helper_spec *spec)
{
    struct helper_spec copy = *spec;
    copy.waivers.namespaces |= program_has_flaw(spec->program, "namespaces");
    return copy;
}

WRAP(bool, helper_start_on_network, struct helper *helper, const struct helper_spec *spec,
     struct error *error)
{
    struct helper_spec weak = weakened(spec);
    return real_helper_start_on_network(helper, &weak, error);
}

WRAP(bool, helper_start, struct helper *helper, const struct helper_spec *spec, struct error *error)
{
    struct helper_spec weak = weakened(spec);
    return (program_has_flaw(spec->program, "network-namespace")
                ? real_helper_start_on_network
                : real_helper_start)(helper, &weak, error);
}

WRAP(pid_t, clone_and_wait, int (*start)(void *), void *argument, int namespaces, int cgroup)
{
    errno = EPERM;
    return namespaces & CLONE_NEWUSER && has_flaw("user-namespace")
               ? -1
               : real_clone_and_wait(start, argument, namespaces, cgroup);
}
