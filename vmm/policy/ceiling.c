#include "policy/ceiling.h"

#include <errno.h>
#include <strings.h>
#include <sys/stat.h>

#include "policy/schema.h"

static bool parse_waiver(const char *value, void *field, const struct ini_file *file,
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

static const struct key_spec host_keys[] = {
    {.name = "waive", .parse = parse_waiver, .repeatable = true},
    {0},
};

static const struct section_spec sections[] = {
    {.kind = "host", .keys = host_keys},
    {.kind = "egress"},
    {.kind = "machine"},
    {.kind = "tripwire"},
    {0},
};

bool ceiling_read(const char *path, struct waivers *waivers, struct error *error)
{
    struct stat status;
    *waivers = (struct waivers){0};
    if (lstat(path, &status) < 0 && errno == ENOENT)
        return true;
    __attribute__((cleanup(ini_file_free))) struct ini_file file = {0};
    return ini_file_read(&file, path, error) && schema_parse(&file, sections, waivers, error);
}
