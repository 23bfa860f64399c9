#include "init/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

static int make_and_open(int parent, const char *name)
{
    if (mkdirat(parent, name, 0755) < 0 && errno != EEXIST)
        return -1;
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* A cgroup namespace has its root where its first process is. The agent must not be there. */
static bool make_root(int cgroup)
{
    pid_t first = cgroup_fork(cgroup, CLONE_NEWCGROUP);
    if (first == 0)
        for (;;)
            pause();
    AUTO_CLOSE int handle = first > 0 ? process_open(first) : -1;
    return handle >= 0 && setns(handle, CLONE_NEWCGROUP) == 0 && kill(first, SIGKILL) == 0 &&
           waitpid(first, NULL, 0) == first && umount2(CGROUP_ROOT, MNT_DETACH) == 0 &&
           mount("cgroup", CGROUP_ROOT, "cgroup2", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0;
}

int cgroup_make_for_jobs(bool as_root)
{
    if (!write_setting(AT_FDCWD, CGROUP_ROOT "/cgroup.subtree_control", "+cpu +memory +pids"))
        return -1;
    AUTO_CLOSE int jobs = make_and_open(AT_FDCWD, CGROUP_ROOT "/cordon");
    if (jobs < 0 || (as_root && !make_root(jobs)))
        return -1;
    /* Each job counts its own out-of-memory kills. */
    return write_setting(jobs, "cgroup.subtree_control", "+memory") ? descriptor_take(&jobs) : -1;
}

bool cgroup_limit_jobs(int jobs)
{
    enum { KERNEL_USE = 8 << 20, KERNEL_USE_PER_CPU = 512 << 10 };
    enum { AGENT_RESERVE = 8 << 20, MEMORY_PER_PROCESS = 512 << 10, PROCESSES_MAX = 30000 };
    enum { CPU_PERIOD = 100000 };
    struct sysinfo machine;
    if (sysinfo(&machine) < 0)
        return false;
    /* What is free now would mislead: pages do not count as that while they are reported to the
     * host. */
    unsigned long total = machine.totalram * machine.mem_unit;
    unsigned long spare =
        total - MIN(KERNEL_USE + KERNEL_USE_PER_CPU * (unsigned long)get_nprocs(), total / 2);
    AUTO_FREE char *memory = heap_format("%lu", spare - MIN(AGENT_RESERVE + spare / 64, spare / 2));
    AUTO_FREE char *processes = heap_format("%lu", MIN(spare / MEMORY_PER_PROCESS, PROCESSES_MAX));
    /* These only tell programs what the machine has. With the burst, rounding throttles nothing. */
    AUTO_FREE char *quota = heap_format("%d", get_nprocs() * CPU_PERIOD);
    write_setting(jobs, "cpu.max", quota);
    write_setting(jobs, "cpu.max.burst", quota);
    write_setting(jobs, "../cgroup.subtree_control", "+cpuset");
    return write_setting(jobs, "memory.max", memory) && write_setting(jobs, "pids.max", processes);
}

int cgroup_make_for_job(int jobs, uint32_t id)
{
    AUTO_FREE char *name = heap_format("job-%u", id);
    return make_and_open(jobs, name);
}

/* Those whose jobs have ended, but which still had a process. */
static struct lingering {
    int jobs;
    uint32_t id;
} * lingering;
static size_t lingering_count;

static bool lingers(struct lingering cgroup)
{
    AUTO_FREE char *name = heap_format("job-%u", cgroup.id);
    return unlinkat(cgroup.jobs, name, AT_REMOVEDIR) < 0 && errno == EBUSY;
}

void cgroup_remove_for_job(int jobs, uint32_t id)
{
    struct lingering cgroup = {jobs, id};
    if (lingers(cgroup))
        *ARRAY_PUSH(lingering, lingering_count) = cgroup;
}

void cgroup_remove_emptied(void)
{
    size_t kept = 0;
    for (size_t i = 0; i < lingering_count; i++)
        if (lingers(lingering[i]))
            lingering[kept++] = lingering[i];
    lingering_count = kept;
}

pid_t cgroup_fork(int cgroup, uint64_t namespaces)
{
    struct clone_args arguments = {.flags = CLONE_INTO_CGROUP | namespaces,
                                   .exit_signal = SIGCHLD,
                                   .cgroup = (unsigned)cgroup};
    return (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
}

pid_t cgroup_fork_among(int cgroup, int processes)
{
    AUTO_CLOSE int agent = process_open(getpid());
    if (agent < 0 || setns(processes, CLONE_NEWPID) < 0)
        return -1;
    pid_t pid = cgroup_fork(cgroup, 0);
    INVARIANT(pid == 0 || setns(agent, CLONE_NEWPID) == 0);
    return pid;
}

void cgroup_kill(int cgroup)
{
    write_setting(cgroup, "cgroup.kill", "1");
}

void cgroup_signal(int cgroup, int number)
{
    AUTO_BUFFER struct buffer content = {0};
    read_file(cgroup, "cgroup.procs", SIZE_MAX, &content);
    char *rest = buffer_text(&content);
    for (long pid; (pid = strtol(rest, &rest, 10)) > 0;)
        kill((pid_t)pid, number);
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

void cgroup_freeze(int cgroup, bool frozen)
{
    enum { TRIES = 1000, PAUSE_MICROSECONDS = 5000 };
    if (!write_setting(cgroup, "cgroup.freeze", frozen ? "1" : "0"))
        return;
    for (int try = 0; frozen && try < TRIES && !read_counter(cgroup, "cgroup.events", "frozen ");
         try++)
        usleep(PAUSE_MICROSECONDS);
}
