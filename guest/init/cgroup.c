#include "init/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/descriptor.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

static int make_and_open(int parent, const char *name)
{
    if (mkdirat(parent, name, 0755) < 0 && errno != EEXIST)
        return -1;
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int cgroup_make_for_jobs(void)
{
    if (!write_setting(AT_FDCWD, CGROUP_ROOT "/cgroup.subtree_control", "+cpu +memory +pids"))
        return -1;
    AUTO_CLOSE int jobs = make_and_open(AT_FDCWD, CGROUP_ROOT "/cordon");
    /* Each job counts its own out-of-memory kills. */
    return jobs >= 0 && write_setting(jobs, "cgroup.subtree_control", "+memory")
               ? descriptor_take(&jobs)
               : -1;
}

bool cgroup_limit_jobs(int jobs)
{
    enum { AGENT_RESERVE = 8 << 20, MEMORY_PER_PROCESS = 512 << 10, PROCESSES_MAX = 30000 };
    struct sysinfo machine;
    if (sysinfo(&machine) < 0)
        return false;
    unsigned long spare = machine.freeram * machine.mem_unit;
    AUTO_FREE char *memory = heap_format("%lu", spare - MIN(AGENT_RESERVE + spare / 64, spare / 2));
    AUTO_FREE char *processes = heap_format("%lu", MIN(spare / MEMORY_PER_PROCESS, PROCESSES_MAX));
    return write_setting(jobs, "memory.max", memory) && write_setting(jobs, "pids.max", processes);
}

int cgroup_make_for_job(int jobs, uint32_t id)
{
    AUTO_FREE char *name = heap_format("job-%u", id);
    return make_and_open(jobs, name);
}

void cgroup_remove_for_job(int jobs, uint32_t id)
{
    AUTO_FREE char *name = heap_format("job-%u", id);
    unlinkat(jobs, name, AT_REMOVEDIR);
}

pid_t cgroup_fork(int cgroup)
{
    struct clone_args arguments = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (unsigned)cgroup};
    return (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
}

void cgroup_kill(int cgroup)
{
    write_setting(cgroup, "cgroup.kill", "1");
}

static uint32_t read_counter(int cgroup, const char *file, const char *label)
{
    AUTO_BUFFER struct buffer content = {0};
    const char *line =
        read_file(cgroup, file, 4096, &content) ? strstr(buffer_text(&content), label) : NULL;
    return line ? (uint32_t)strtoul(line + strlen(label), NULL, 10) : 0;
}

bool cgroup_is_populated(int cgroup)
{
    return read_counter(cgroup, "cgroup.events", "populated ");
}

uint32_t cgroup_oom_kills(int cgroup)
{
    return read_counter(cgroup, "memory.events", "\noom_kill ");
}
