/* These run where they are given, even with --emulate: only a build's sandboxes need KVM. */
#include "build/build.h"
#include "cli/cli.h"
#include "cli/image_list.h"
#include "image/name.h"
#include "import/stored.h"

struct values {
    bool json, quiet;
    const char *ref;
    struct build_options build;
    struct sandboxed_build sandboxed;
};

#define AT(field) offsetof(struct values, field)
#define JSON_FLAG \
    { \
        0, "json", NULL, "Print JSON", FLAG_SWITCH, AT(json) \
    }
#define QUIET_FLAG \
    { \
        'q', "quiet", NULL, "Show no progress", FLAG_SWITCH, AT(quiet) \
    }

static const struct flag report_flags[] = {JSON_FLAG, {0}};
static const struct flag export_flags[] = {QUIET_FLAG, {0}};
static const struct flag pull_flags[] = {JSON_FLAG, QUIET_FLAG, {0}};

static const struct flag import_flags[] = {
    {0, "ref", "NAME", "Which of the source's images to take", FLAG_VALUE, AT(ref)},
    JSON_FLAG,
    QUIET_FLAG,
    {0},
};

static const struct flag build_flags[] = {
    {'p', "policy", "FILE", "All that the steps are given (default: the empty policy)", FLAG_VALUE,
     AT(sandboxed.policy)},
    {'f', "file", "FILE", "In place of DIR's Dockerfile", FLAG_VALUE, AT(build.file)},
    {0, "build-arg", "NAME[=VALUE]", "Set an ARG; repeatable", FLAG_LIST, AT(build.arguments)},
    {0, "target", "STAGE", "Build this stage", FLAG_VALUE, AT(build.target)},
    {0, "no-cache", NULL, "Run every step afresh", FLAG_SWITCH, AT(build.no_cache)},
    {0, "allow", "PATTERN", "Let these files in though they look like credentials; repeatable",
     FLAG_LIST, AT(sandboxed.allowed)},
    {0, "ceiling", "FILE", "Refuse a policy that is above this one too", FLAG_LIST,
     AT(sandboxed.ceilings)},
    {0, "label", "KEY=VALUE", "Mark each stage's audit log", FLAG_LIST, AT(sandboxed.labels)},
    {0, "engine", "NAME", "Build on the host, in no sandbox, with buildah, podman or docker",
     FLAG_VALUE, AT(build.engine)},
    JSON_FLAG,
    QUIET_FLAG,
    {0},
};

static bool report_stored(struct import *import, const struct values *values, struct error *error)
{
    import_clear_progress(import);
    return values->json ? print_json(image_describe(import->record), error)
                        : print_line(import->name, error);
}

static bool import_image(const struct values *values, char **operands, struct error *error)
{
    IMPORT(import);
    import.quiet = values->quiet;
    return import_begin(&import, operands[1], false, error) &&
           import_from_path(&import, operands[0], values->ref, error) &&
           report_stored(&import, values, error);
}

static bool pull_image(const struct values *values, char **operands, struct error *error)
{
    IMPORT(import);
    import.quiet = values->quiet;
    return import_begin(&import, operands[0], true, error) &&
           import_from_registry(&import, error) && report_stored(&import, values, error);
}

static bool build_image(const struct values *values, char **operands, struct error *error)
{
    const struct sandboxed_build *sandboxed = &values->sandboxed;
    if (values->build.engine && (sandboxed->policy || sandboxed->ceilings.count))
        return fail(error, "no policy or ceiling holds a build on the host; leave out --engine");
    IMPORT(import);
    import.quiet = values->quiet;
    return import_begin(&import, operands[1], false, error) &&
           (values->build.engine ? import_from_build(&import, operands[0], &values->build, error)
                                 : import_from_sandboxed_build(&import, operands[0], &values->build,
                                                               sandboxed, error)) &&
           report_stored(&import, values, error);
}

static bool tag_image(const struct values *values, char **operands, struct error *error)
{
    IMPORT(import);
    import.quiet = true;
    return import_begin(&import, operands[1], false, error) &&
           import_from_image(&import, operands[0], error) && report_stored(&import, values, error);
}

static bool write_image(const struct values *values, char **operands, struct error *error)
{
    IMPORT(import);
    import.quiet = values->quiet;
    return import_begin_work(&import, error) &&
           export_image(&import, operands[0], operands[1], error);
}

static bool list_images(const struct values *values, char **operands, struct error *error)
{
    if (operands && operands[1])
        return fail(error, "`cordon image ls` takes at most one name");
    AUTO_FREE char *only = operands ? image_name_canonical(operands[0], error) : NULL;
    return (only || !operands) && image_print_list(only ? operands[0] : NULL, values->json, error);
}

static bool remove_one(const char *name, json_t *removed, struct error *error)
{
    AUTO_FREE char *canonical = image_name_canonical(name, error);
    if (canonical && image_name_is_reserved(canonical))
        return fail(error, "names under cordon/ are kept for built-in images, which cannot be "
                           "removed");
    return canonical && store_remove(name, error) &&
           json_array_append_new(removed, json_string(canonical)) == 0;
}

/* One that fails does not hold up the rest. */
static bool remove_images(const struct values *values, char **operands, struct error *error)
{
    json_auto_t *removed = json_array();
    bool all = true;
    for (; *operands; operands++) {
        struct error cause;
        if (remove_one(*operands, removed, &cause))
            continue;
        if (!all)
            refuse(error);
        all = fail(error, "%s", cause.message);
    }
    if (values->json)
        return print_json(json_pack("{sO}", "removed", removed), error) && all;
    for (size_t i = 0; i < json_array_size(removed); i++)
        all &= print_line(json_string_value(json_array_get(removed, i)), error);
    return all;
}

static int run_action(bool (*action)(const struct values *, char **operands, struct error *),
                      const struct invocation *invocation)
{
    struct values values = {.sandboxed.emulate = invocation->emulate};
    AUTO_STRINGS struct string_list operands = {0};
    struct error error;
    bool done = flags_parse(invocation->command, invocation, &values, &operands, &error) &&
                action(&values, operands.items, &error);
    string_list_free(&values.build.arguments);
    string_list_free(&values.sandboxed.allowed);
    string_list_free(&values.sandboxed.ceilings);
    string_list_free(&values.sandboxed.labels);
    return done ? 0 : refuse(&error);
}

static int import_main(const struct invocation *invocation)
{
    return run_action(import_image, invocation);
}

static const struct command_spec import_spec = {
    .name = "image import",
    .usage = "[FLAGS] SOURCE IMAGE",
    .summary = "Store an OCI layout or archive, a `docker save` archive, a tarball or a folder",
    .flags = import_flags,
    .operands = {2, 2},
    .run = import_main,
};

static int pull_main(const struct invocation *invocation)
{
    return run_action(pull_image, invocation);
}

static const struct command_spec pull_spec = {
    .name = "image pull",
    .usage = "[FLAGS] REF",
    .summary = "Store an image from a registry; skopeo fetches it, on the host",
    .flags = pull_flags,
    .operands = {1, 1},
    .run = pull_main,
};

static int build_main(const struct invocation *invocation)
{
    return run_action(build_image, invocation);
}

static const struct command_spec build_spec = {
    .name = "image build",
    .usage = "[FLAGS] DIR IMAGE",
    .summary = "Store what a Dockerfile builds; its steps run in a sandbox",
    .flags = build_flags,
    .operands = {2, 2},
    .run = build_main,
};

static int tag_main(const struct invocation *invocation)
{
    return run_action(tag_image, invocation);
}

static const struct command_spec tag_spec = {
    .name = "image tag",
    .usage = "[--json] IMAGE IMAGE",
    .summary = "Give the first image the second name too",
    .flags = report_flags,
    .operands = {2, 2},
    .run = tag_main,
};

static int export_main(const struct invocation *invocation)
{
    return run_action(write_image, invocation);
}

static const struct command_spec export_spec = {
    .name = "image export",
    .usage = "[FLAGS] IMAGE FILE",
    .summary = "Write an image as an archive that Docker, Podman and `image import` take",
    .flags = export_flags,
    .operands = {2, 2},
    .run = export_main,
};

static int ls_main(const struct invocation *invocation)
{
    return run_action(list_images, invocation);
}

static const struct command_spec ls_spec = {
    .name = "image ls",
    .usage = "[--json] [IMAGE]",
    .summary = "List the images, or the one of that name",
    .flags = report_flags,
    .run = ls_main,
};

static int rm_main(const struct invocation *invocation)
{
    return run_action(remove_images, invocation);
}

static const struct command_spec rm_spec = {
    .name = "image rm",
    .usage = "[--json] IMAGE...",
    .summary = "Remove images",
    .flags = report_flags,
    .operands = {1, ANY_NUMBER},
    .run = rm_main,
};

static const struct command_spec *const subcommands[] = {
    &import_spec, &pull_spec, &build_spec, &tag_spec, &export_spec, &ls_spec, &rm_spec, NULL};

const struct command_spec image_command = {
    .name = "image",
    .usage = "import | pull | build | tag | export | ls | rm ...",
    .summary = "Import, pull, build, tag, export, list and remove images",
    .subcommands = subcommands,
};
