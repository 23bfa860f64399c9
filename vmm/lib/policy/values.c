#include "lib/policy/values.h"

#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/policy.h"
#include "lib/protocol/machine.h"

bool value_text(const char *value, void *field, const struct ini_file *file, struct error *error)
{
    free(*(char **)field);
    *(char **)field = heap_string(value);
    return true;
}

bool value_image_name(const char *value, void *field, const struct ini_file *file,
                      struct error *error)
{
    if (strpbrk(value, " \t#;"))
        return fail(error,
                    "%s is not an image's name; write one like cordon/debian, with a space before "
                    "any comment",
                    value);
    return value_text(value, field, file, error);
}

bool value_user(const char *value, void *field, const struct ini_file *file, struct error *error)
{
    const char *colon = strchr(value, ':');
    if (strpbrk(value, " \t#;") || colon == value ||
        (colon && (!colon[1] || strchr(colon + 1, ':'))))
        return fail(error, "%s is not a user; write USER or USER:GROUP, by name or number", value);
    return value_text(value, field, file, error);
}

bool value_host_path(const char *value, void *field, const struct ini_file *file,
                     struct error *error)
{
    if (value[0] != '~' || (value[1] != '\0' && value[1] != '/')) {
        *(char **)field = path_join(file->folder, value);
        return true;
    }
    const char *home = getenv("HOME");
    if (!home || home[0] != '/')
        return fail(error, "~ stands for $HOME, which is not set; spell the path out");
    *(char **)field = heap_format("%s%s", home, value + 1);
    return true;
}

bool value_guest_path(const char *value, void *field, const struct ini_file *file,
                      struct error *error)
{
    static const char *const kernel_folders[] = {"/dev", "/proc", "/sys"};
    if (value[0] != '/')
        return fail(error, "%s is not an absolute path in the guest; start it with /", value);
    AUTO_FREE char *slashed = heap_format("%s/", value);
    if (strstr(slashed, "/../"))
        return fail(error, "%s has .. in it; spell the path out", value);
    AUTO_FREE char *clean = path_clean(value);
    if (strcmp(clean, "/") == 0)
        return fail(error,
                    "the guest's root is the image's; name a folder beneath it, such as /work");
    for (size_t i = 0; i < COUNT_OF(kernel_folders); i++)
        if (path_within(clean, kernel_folders[i]))
            return fail(error,
                        "%s belongs to the guest's kernel; name another folder, such as /work",
                        kernel_folders[i]);
    return value_text(clean, field, file, error);
}

bool value_pattern(const char *value, void *field, const struct ini_file *file, struct error *error)
{
    /* gitignore would match nothing with these, and the file would go in unnoticed. */
    const char *pattern = value + (value[0] == '!');
    if (strncmp(pattern, "./", 2) == 0)
        return fail(error, "%s would match nothing; write %s for that path from the input's top",
                    value, pattern + 1);
    if (strncmp(pattern, "../", 3) == 0 || strncmp(pattern, "~/", 2) == 0)
        return fail(error, "%s would match nothing; patterns start from the input's top", value);
    for (const char *mark = pattern; (mark = strchr(mark, '\\')); mark += 2)
        if (!mark[1] || !strchr("*?[]\\!# ", mark[1]))
            return fail(error, "%s has a backslash, which does not part folders; write / there",
                        value);
    if (strstr(pattern, ", "))
        return fail(error, "%s looks like a list; give each pattern a line of its own", value);
    string_list_add(field, value);
    return true;
}

bool value_cpus(const char *value, void *field, const struct ini_file *file, struct error *error)
{
    char *end;
    unsigned long count = strtoul(value, &end, 10);
    if (*end == '.')
        end += 1 + strspn(end + 1, "0");
    if (*end || value[0] < '0' || value[0] > '9' || count < 1 || count > MACHINE_CPUS_MAX)
        return fail(error, "%s is not a number of CPUs; give a whole number from 1 to %d", value,
                    MACHINE_CPUS_MAX);
    *(uint32_t *)field = (uint32_t)count;
    return true;
}

static bool parse_mebibytes(const char *value, uint64_t *bytes, uint64_t least, uint64_t most,
                            struct error *error)
{
    if (!parse_size(value, bytes, error))
        return false;
    if (*bytes < least || *bytes > most)
        return fail(error, "%s is out of range; give from %s to %s", value, size_text(least).text,
                    size_text(most).text);
    *bytes = roundup(*bytes, MIB);
    return true;
}

bool value_memory(const char *value, void *field, const struct ini_file *file, struct error *error)
{
    return parse_mebibytes(value, field, POLICY_MEMORY_MIN, POLICY_MEMORY_MAX, error);
}

bool value_disk(const char *value, void *field, const struct ini_file *file, struct error *error)
{
    return parse_mebibytes(value, field, POLICY_DISK_MIN, POLICY_DISK_MAX, error);
}

bool value_size(const char *value, void *field, const struct ini_file *file, struct error *error)
{
    return parse_size(value, field, error);
}

bool value_size_limit(const char *value, void *field, const struct ini_file *file,
                      struct error *error)
{
    return strcasecmp(value, "none") == 0 || parse_size(value, field, error);
}

bool value_time_limit(const char *value, void *field, const struct ini_file *file,
                      struct error *error)
{
    return strcasecmp(value, "none") == 0 || parse_duration(value, field, error);
}

bool value_sharing(const char *value, void *field, const struct ini_file *file, struct error *error)
{
    *(bool *)field = strcasecmp(value, "templates") == 0;
    return *(bool *)field || strcasecmp(value, "none") == 0 ||
           fail(error, "%s is not a kind of sharing; write templates or none", value);
}

bool value_answer(const char *value, void *field, const struct ini_file *file, struct error *error)
{
    *(bool *)field = strcasecmp(value, "yes") == 0;
    return *(bool *)field || strcasecmp(value, "no") == 0 ||
           fail(error, "%s is not an answer; write yes or no", value);
}
