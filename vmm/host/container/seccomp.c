#include "host/container/seccomp.h"

#include <ctype.h>
#include <errno.h>
#include <linux/filter.h>
#include <seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host/container/config.h"
#include "lib/base/descriptor.h"

enum { ARGUMENTS_MAX = 6, RULES_MAX = 4096 };

static bool read_action(const json_t *fields, const char *key, const char *errno_key,
                        uint32_t *action, struct error *error)
{
    uint16_t code =
        config_at(fields, errno_key) ? (uint16_t)config_number(fields, errno_key) : EPERM;
    const struct {
        const char *name;
        uint32_t action;
    } actions[] = {
        {"SCMP_ACT_ALLOW", SCMP_ACT_ALLOW},
        {"SCMP_ACT_ERRNO", SCMP_ACT_ERRNO(code)},
        {"SCMP_ACT_LOG", SCMP_ACT_LOG},
        {"SCMP_ACT_KILL", SCMP_ACT_KILL_THREAD},
        {"SCMP_ACT_KILL_THREAD", SCMP_ACT_KILL_THREAD},
        {"SCMP_ACT_KILL_PROCESS", SCMP_ACT_KILL_PROCESS},
        {"SCMP_ACT_TRAP", SCMP_ACT_TRAP},
        {"SCMP_ACT_TRACE", SCMP_ACT_TRACE(code)},
    };
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        *action = actions[i].action;
        if (strcmp(actions[i].name, config_text(fields, key)) == 0)
            return true;
    }
    return fail(error, "its action \"%s\" is refused; use one such as SCMP_ACT_ERRNO",
                config_text(fields, key));
}

/* JSON's numbers come as doubles, which hold every mask that profiles use but the widest. */
static uint64_t value_at(const json_t *argument, const char *key)
{
    double value = json_number_value(config_at(argument, key));
    return value >= 0x1p64 ? UINT64_MAX : (uint64_t)value;
}

static bool read_condition(const json_t *argument, struct scmp_arg_cmp *condition,
                           struct error *error)
{
    static const char *const names[] = {[SCMP_CMP_NE] = "SCMP_CMP_NE",
                                        [SCMP_CMP_LT] = "SCMP_CMP_LT",
                                        [SCMP_CMP_LE] = "SCMP_CMP_LE",
                                        [SCMP_CMP_EQ] = "SCMP_CMP_EQ",
                                        [SCMP_CMP_GE] = "SCMP_CMP_GE",
                                        [SCMP_CMP_GT] = "SCMP_CMP_GT",
                                        [SCMP_CMP_MASKED_EQ] = "SCMP_CMP_MASKED_EQ"};
    *condition = (struct scmp_arg_cmp){(unsigned)config_number(argument, "index"), SCMP_CMP_NE,
                                       value_at(argument, "value"), value_at(argument, "valueTwo")};
    while (condition->op < COUNT_OF(names) &&
           strcmp(names[condition->op], config_text(argument, "op")) != 0)
        condition->op++;
    return (condition->op < COUNT_OF(names) && condition->arg < ARGUMENTS_MAX) ||
           fail(error, "a condition is malformed; give an index from 0 to 5, and an op such as "
                       "SCMP_CMP_EQ");
}

/* As in runc, a name that is not known is skipped, and conditions on the same argument are each a
 * rule of their own. */
static bool add_rule(scmp_filter_ctx filter, const json_t *rule, uint32_t by_default, size_t *count,
                     struct error *error)
{
    struct scmp_arg_cmp conditions[ARGUMENTS_MAX];
    unsigned condition_count = 0, seen = 0;
    bool are_alternatives = false;
    uint32_t action;
    if (!read_action(rule, "action", "errnoRet", &action, error))
        return false;
    CONFIG_EACH(argument, rule, "args")
    {
        if (condition_count == ARGUMENTS_MAX)
            return fail(error, "a rule has more than %d conditions; split it", ARGUMENTS_MAX);
        if (!read_condition(argument, &conditions[condition_count], error))
            return false;
        are_alternatives |= seen >> conditions[condition_count].arg & 1;
        seen |= 1U << conditions[condition_count++].arg;
    }
    CONFIG_EACH(name, rule, "names")
    {
        int call = seccomp_syscall_resolve_name(json_string_value(name));
        if (++*count > RULES_MAX)
            return fail(error, "it names more than %d calls; give fewer", RULES_MAX);
        for (unsigned i = 0; call != __NR_SCMP_ERROR && action != by_default &&
                             i < (are_alternatives ? condition_count : 1);
             i++) {
            int result = seccomp_rule_add_array(
                filter, action, call, are_alternatives ? 1 : condition_count, conditions + i);
            if (result < 0 && result != -EEXIST)
                return fail(error, "its rule for %s cannot be compiled; correct it",
                            json_string_value(name));
        }
    }
    return true;
}

static void add_architecture(scmp_filter_ctx filter, const char *name)
{
    AUTO_FREE char *lower = heap_string(name + (strncmp(name, "SCMP_ARCH_", 10) == 0 ? 10 : 0));
    for (char *letter = lower; *letter; letter++)
        *letter = (char)tolower((uint8_t)*letter);
    seccomp_arch_add(filter, seccomp_arch_resolve_name(lower));
}

static void release(scmp_filter_ctx *filter)
{
    seccomp_release(*filter);
}

static bool compile(const json_t *profile, struct buffer *program, struct error *error)
{
    uint32_t by_default;
    size_t count = 0;
    if (!read_action(profile, "defaultAction", "defaultErrnoRet", &by_default, error))
        return false;
    __attribute__((cleanup(release))) scmp_filter_ctx filter = seccomp_init(by_default);
    CONFIG_EACH(name, profile, "architectures")
    {
        add_architecture(filter, json_string_value(name));
    }
    CONFIG_EACH(rule, profile, "syscalls")
    {
        if (!add_rule(filter, rule, by_default, &count, error))
            return false;
    }
    AUTO_CLOSE int file = memfd_create("filter", MFD_CLOEXEC);
    return (seccomp_export_bpf(filter, file) == 0 && lseek(file, 0, SEEK_SET) == 0 &&
            read_to_end(file, BPF_MAXINSNS * sizeof(struct sock_filter), program)) ||
           fail(error, "it does not fit in one filter; give a shorter one");
}

bool seccomp_compile(const json_t *config, struct buffer *filter, struct error *error)
{
    const json_t *profile = config_at(config, "linux.seccomp");
    bool is_empty = !*config_text(profile, "defaultAction") &&
                    json_array_size(config_at(profile, "syscalls")) == 0;
    return is_empty || compile(profile, filter, error) || fail_within(error, "`linux.seccomp`");
}
