#include "lib/policy/ceiling.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/base/text.h"
#include "lib/policy/ceiling_rules.h"
#include "lib/policy/network_sections.h"
#include "lib/policy/rates.h"
#include "lib/policy/share_sections.h"
#include "lib/policy/tripwire_sections.h"
#include "lib/policy/values.h"

struct ceiling {
    struct policy
        most; /* first, as add_egress and add_tripwire take a policy. A maximum of 0 is none */
    struct waivers waivers;
    struct string_list binds;
    unsigned host_line;
};

#define AUTO_CEILING __attribute__((cleanup(ceiling_free)))

static void ceiling_free(struct ceiling *ceiling)
{
    policy_free(&ceiling->most);
    string_list_free(&ceiling->binds);
}

static bool value_waiver(const char *value, void *field, const struct ini_file *file,
                         struct error *error)
{
    struct waivers *waivers = field;
    if (strcasecmp(value, "namespaces") == 0)
        waivers->namespaces = true;
    else if (strcasecmp(value, "landlock") == 0)
        waivers->landlock = true;
    else
        return fail(error,
                    "%s cannot be waived; write namespaces or landlock, each on a line of its own",
                    value);
    return true;
}

static bool value_bind(const char *value, void *field, const struct ini_file *file,
                       struct error *error)
{
    if (value[0] != '/')
        return fail(error, "%s is not an absolute path; start it with /", value);
    string_list_add(field, value);
    return true;
}

static void *add_host(void *document, const char *name, unsigned line, struct error *error)
{
    ((struct ceiling *)document)->host_line = line;
    return document;
}

static const struct key_spec host_keys[] = {
    LIST(ceiling, "waive", waivers, value_waiver),
    LIST(ceiling, "bind", binds, value_bind),
    {0},
};

static const struct key_spec machine_keys[] = {
    KEY(ceiling, "cpus", most.cpus, value_cpus),
    KEY(ceiling, "memory", most.memory, value_memory),
    KEY(ceiling, "disk", most.disk, value_disk),
    {0},
};

static const struct key_spec limits_keys[] = {RATE_KEYS, {0}};

static const struct section_spec sections[] = {
    {.kind = "host", .keys = host_keys, .add = add_host},
    {.kind = "machine", .keys = machine_keys},
    {.kind = "limits", .keys = limits_keys},
    {.kind = "share", .named = true, .keys = ceiling_share_keys, .add = add_share},
    {.kind = "egress", .named = true, .keys = egress_keys, .add = add_egress},
    {.kind = "proxy", .keys = proxy_keys, .add = add_proxy},
    {.kind = "tripwire", .named = true, .keys = tripwire_keys, .add = add_tripwire},
    {0},
};

/* A dangling link, or a folder that cannot be searched, is a file that cannot be read. */
static bool is_absent(const char *path)
{
    struct stat status;
    return lstat(path, &status) < 0 && errno == ENOENT;
}

static bool load(struct ceiling *ceiling, const char *path, struct error *error)
{
    struct ini_file *file = &ceiling->most.file;
    return ini_file_read(file, path, error) && schema_parse(file, sections, ceiling, error) &&
           network_sections_finish(&ceiling->most.network, file, error) &&
           tripwire_sections_finish(&ceiling->most, true, error);
}

bool ceiling_read(const char *path, struct waivers *waivers, struct error *error)
{
    AUTO_CEILING struct ceiling ceiling = {0};
    *waivers = (struct waivers){0};
    if (!is_absent(path) && !load(&ceiling, path, error))
        return false;
    *waivers = ceiling.waivers;
    return true;
}

bool ceiling_binds(const char *path, struct string_list *folders, struct error *error)
{
    AUTO_CEILING struct ceiling ceiling = {0};
    if (!is_absent(path) && !load(&ceiling, path, error))
        return false;
    for (size_t i = 0; i < ceiling.binds.count; i++)
        string_list_add(folders, ceiling.binds.items[i]);
    return true;
}

bool ceiling_proxy(const char *path, struct proxy *proxy, struct error *error)
{
    AUTO_CEILING struct ceiling ceiling = {0};
    if (!is_absent(path) && !load(&ceiling, path, error))
        return false;
    *proxy = ceiling.most.network.proxy;
    ceiling.most.network.proxy = (struct proxy){0};
    return true;
}

const struct proxy *proxy_for(const struct policy *policy, const struct proxy *operators)
{
    static const struct proxy none;
    const struct proxy *own = &policy->network.proxy;
    if (policy->network.rule_count == 0)
        return &none;
    return operators && operators->host && !proxy_has_credentials(own) ? operators : own;
}

bool ceiling_fit(const char *path, struct policy *policy, struct error *error)
{
    AUTO_CEILING struct ceiling ceiling = {0};
    if (!is_absent(path) && !load(&ceiling, path, error))
        return false;
    policy->memory = MIN(policy->memory, ceiling.most.memory ?: UINT64_MAX);
    policy->disk = MIN(policy->disk, ceiling.most.disk ?: UINT64_MAX);
    policy->rates = ceiling.most.rates;
    return true;
}

static bool check_size(const char *key, uint64_t size, uint64_t most, const char *path,
                       struct error *error)
{
    return !most || size <= most ||
           fail(error,
                "%s = %s is above the ceiling in %s; write `%s = %s` or less under [machine]", key,
                size_text(size).text, path, key, size_text(most).text);
}

static char *rate_text(uint64_t rate, bool is_of_bytes)
{
    if (!rate)
        return heap_string("none");
    return is_of_bytes ? heap_format("%s/s", size_text(rate).text) : heap_format("%" PRIu64, rate);
}

static bool check_rate(const char *key, uint64_t rate, uint64_t most, bool is_of_bytes,
                       const char *path, struct error *error)
{
    if (!most || (rate && rate <= most))
        return true;
    AUTO_FREE char *given = rate_text(rate, is_of_bytes);
    AUTO_FREE char *allowed = rate_text(most, is_of_bytes);
    return fail(error, "%s = %s is above the ceiling in %s; write `%s = %s` or less under [limits]",
                key, given, path, key, allowed);
}

static bool check_rates(const struct policy *policy, const struct policy *most, struct error *error)
{
    const struct policy_rates *own = &policy->rates, *top = &most->rates;
    const char *path = most->file.path;
    return check_rate("disk_rate", own->disk_bytes, top->disk_bytes, true, path, error) &&
           check_rate("disk_iops", own->disk_operations, top->disk_operations, false, path,
                      error) &&
           (!network_is_declared(&policy->network) ||
            check_rate("network_rate", own->network_bytes, top->network_bytes, true, path, error));
}

static bool check_machine(const struct policy *policy, const struct policy *most,
                          struct error *error)
{
    const char *path = most->file.path;
    if (most->cpus && policy->cpus > most->cpus)
        return fail(
            error,
            "cpus = %u is above the ceiling in %s; write `cpus = %u` or less under [machine]",
            policy->cpus, path, most->cpus);
    return check_size("memory", policy->memory, most->memory, path, error) &&
           check_size("disk", policy->disk, most->disk, path, error);
}

bool ceiling_check(const char *path, bool is_operators, const struct policy *policy, char **text,
                   struct tripwire_policy *imposed, struct error *error)
{
    AUTO_CEILING struct ceiling ceiling = {0};
    if (is_operators && is_absent(path))
        return true;
    if (!load(&ceiling, path, error))
        return false;
    if (ceiling.host_line && !is_operators) {
        error_set(error, "[host] counts only in " CEILING_PATH "; remove the section");
        return fail_at(error, &ceiling.most.file, ceiling.host_line);
    }
    if (!check_machine(policy, &ceiling.most, error) || !check_rates(policy, &ceiling.most, error))
        return fail_within(error, "%s", policy->file.path ? policy->file.path : "the empty policy");
    if (!ceiling_rules_check(policy, &ceiling.most, error) ||
        !ceiling_shares_check(policy, &ceiling.most, error))
        return false;
    *text = heap_string(buffer_text(&ceiling.most.file.text));
    struct tripwire_policy *own = &ceiling.most.tripwires;
    for (size_t i = 0; imposed && i < own->wire_count; i++) {
        *ARRAY_PUSH(imposed->wires, imposed->wire_count) = own->wires[i];
        own->wires[i] = (struct policy_tripwire){0};
    }
    return true;
}
