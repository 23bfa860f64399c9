/* A build tool: it compiles the tables with libseccomp and prints them as C, so that no helper
 * links that library. */
#include <linux/filter.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/error.h"
#include "lib/jail/filters/rules.h"

#ifdef FOR_ARM64
#define TARGET SCMP_ARCH_AARCH64
#else
#define TARGET SCMP_ARCH_X86_64
#endif

/* libseccomp translates each call's number. */
static bool choose_target(scmp_filter_ctx filter)
{
    return seccomp_arch_native() == TARGET || (seccomp_arch_add(filter, TARGET) == 0 &&
                                               seccomp_arch_remove(filter, SCMP_ARCH_NATIVE) == 0);
}

/* The C library makes another call in place of one that is missing, which the filter would kill. */
static bool target_has(int call)
{
    char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call);
    bool has = name && seccomp_syscall_resolve_name_arch(TARGET, name) >= 0;
    if (!has)
        fprintf(stderr, "a filter allows %s, which this architecture lacks\n", name ?: "a call");
    free(name);
    return has;
}

static bool add_rules(scmp_filter_ctx filter, const struct rule *rule)
{
    for (; rule && rule->call != __NR_SCMP_ERROR; rule++)
        if (!target_has(rule->call) ||
            seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, rule->call, rule->condition_count,
                                   rule->conditions) < 0)
            return false;
    return true;
}

static bool print_filter(const char *name, const struct rule *rules, const struct rule *shared)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    int compiled = memfd_create(name, MFD_CLOEXEC);
    if (!filter || !choose_target(filter) ||
        seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) < 0 ||
        !add_rules(filter, rules) || !add_rules(filter, shared) ||
        seccomp_export_bpf(filter, compiled) < 0 || lseek(compiled, 0, SEEK_SET) < 0)
        return false;
    seccomp_release(filter);

    size_t count = 0;
    printf("static struct sock_filter %s_code[] = {\n", name);
    for (struct sock_filter step; read(compiled, &step, sizeof step) == sizeof step; count++)
        printf("    {%#x, %u, %u, %#x},\n", step.code, step.jt, step.jf, step.k);
    printf("};\nconst struct sock_fprog %s_filter = {%zu, %s_code};\n", name, count, name);
    close(compiled);
    return count > 0;
}

static bool print_filters(const struct filter *filter)
{
    while (filter->name && print_filter(filter->name, filter->rules, filter->shared))
        filter++;
    return !filter->name;
}

int main(void)
{
    puts("/* Generated from vmm/jail/filters. */\n#include \"lib/jail/jail.h\"");
    bool printed = print_filters(monitor_filters) && print_filters(helper_filters) &&
                   print_filters(packets_filters) && print_filters(dial_filters);
    return printed && fflush(stdout) == 0 ? 0 : 1;
}
