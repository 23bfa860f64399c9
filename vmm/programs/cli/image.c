/* These run where they are given, even with --emulate: only a build's sandboxes need KVM. */
#include "host/build/build.h"
#include "host/images/stored.h"
#include "lib/formats/image_name.h"
#include "lib/formats/printing.h"
#include "programs/cli/cli.h"
#include "programs/cli/image_list.h"

static struct {
    bool json, quiet;
    const char *ref;
    struct build_options build;
    struct sandboxed_build sandboxed;
} values;

/* clang-format off */
#define JSON_FLAG {0, "json", NULL, "Print JSON", FLAG_SWITCH, &values.json}
#define QUIET_FLAG {'q', "quiet", NULL, "Show no progress", FLAG_SWITCH, &values.quiet}
/* clang-format on */

static const struct flag report_flags[] = {JSON_FLAG, {0}};
static const struct flag export_flags[] = {QUIET_FLAG, {0}};
static const struct flag pull_flags[] = {JSON_FLAG, QUIET_FLAG, {0}};

static const struct flag import_flags[] = {
    {0, "ref", "NAME", "Which of the source's images to take", FLAG_VALUE, &values.ref},
    JSON_FLAG,
    QUIET_FLAG,
    {0},
};

static const struct flag build_flags[] = {
    {'p', "policy", "FILE", "All that the steps are given (default: the empty policy)", FLAG_VALUE,
     &values.sandboxed.policy},
    {'f', "file", "FILE", "In place of DIR's Dockerfile", FLAG_VALUE, &values.build.file},
    {0, "build-arg", "NAME[=VALUE]", "Set an ARG; repeatable", FLAG_LIST, &values.build.arguments},
    {0, "target", "STAGE", "Build this stage", FLAG_VALUE, &values.build.target},
    {0, "no-cache", NULL, "Run every step afresh", FLAG_SWITCH, &values.build.no_cache},
    {0, "allow", "PATTERN", "Let these files in though they look like credentials; repeatable",
     FLAG_LIST, &values.sandboxed.allowed},
    {0, "ceiling", "FILE", "Refuse a policy that is above this one too", FLAG_LIST,
     &values.sandboxed.ceilings},
    {0, "label", "KEY=VALUE", "Mark each stage's audit log", FLAG_LIST, &values.sandboxed.labels},
    {0, "record", "FILE", "Add the responses that the steps get to this recording", FLAG_VALUE,
     &values.sandboxed.record},
    {0, "replay", "FILE", "Answer their requests from this recording, with no network", FLAG_VALUE,
     &values.sandboxed.replay},
    {0, "engine", "NAME", "Build on the host, in no sandbox, with buildah, podman or docker",
     FLAG_VALUE, &values.build.engine},
    JSON_FLAG,
    QUIET_FLAG,
    {0},
};

static bool report_stored(struct import *import, struct error *error)
{
    import_clear_progress(import);
    return values.json ? print_json(image_describe(import->record), error)
                       : print_line(import->name, error);
}

static bool import_image(struct invocation *invocation, struct error *error)
{
    char **operands = invocation->operands.items;
    IMPORT(import);
    import.quiet = values.quiet;
    return import_begin(&import, operands[1], false, error) &&
           import_from_path(&import, operands[0], values.ref, error) &&
           report_stored(&import, error);
}

static bool pull_image(struct invocation *invocation, struct error *error)
{
    char **operands = invocation->operands.items;
    IMPORT(import);
    import.quiet = values.quiet;
    return import_begin(&import, operands[0], true, error) &&
           import_from_registry(&import, error) && report_stored(&import, error);
}

static bool build_image(struct invocation *invocation, struct error *error)
{
    char **operands = invocation->operands.items;
    struct sandboxed_build *sandboxed = &values.sandboxed;
    sandboxed->emulate = invocation->emulate;
    /* A cached step would be missing from a recording, or would not be of it. */
    values.build.no_cache |= sandboxed->record || sandboxed->replay;
    if (values.build.engine &&
        (sandboxed->policy || sandboxed->ceilings.count || sandboxed->record || sandboxed->replay))
        return fail(
            error, "no policy, ceiling or recording holds a build on the host; leave out --engine");
    IMPORT(import);
    import.quiet = values.quiet;
    return import_begin(&import, operands[1], false, error) &&
           (values.build.engine ? import_from_build(&import, operands[0], &values.build, error)
                                : import_from_sandboxed_build(&import, operands[0], &values.build,
                                                              sandboxed, error)) &&
           report_stored(&import, error);
}

static bool tag_image(struct invocation *invocation, struct error *error)
{
    char **operands = invocation->operands.items;
    IMPORT(import);
    import.quiet = true;
    return import_begin(&import, operands[1], false, error) &&
           import_from_image(&import, operands[0], error) && report_stored(&import, error);
}

static bool write_image(struct invocation *invocation, struct error *error)
{
    char **operands = invocation->operands.items;
    IMPORT(import);
    import.quiet = values.quiet;
    return import_begin_work(&import, error) &&
           export_image(&import, operands[0], operands[1], error);
}

static bool list_images(struct invocation *invocation, struct error *error)
{
    char **operands = invocation->operands.items;
    if (operands && operands[1])
        return fail(error, "`cordon image ls` takes at most one name");
    AUTO_FREE char *only = operands ? image_name_canonical(operands[0], error) : NULL;
    return (only || !operands) && image_print_list(only ? operands[0] : NULL, values.json, error);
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
static bool remove_images(struct invocation *invocation, struct error *error)
{
    json_auto_t *removed = json_array();
    for (char **name = invocation->operands.items; *name; name++)
        if (!remove_one(*name, removed, error))
            complain(invocation, error);
    for (size_t i = 0; !values.json && i < json_array_size(removed); i++)
        puts(json_string_value(json_array_get(removed, i)));
    return values.json ? print_json(json_pack("{sO}", "removed", removed), error)
                       : print_flush(error);
}

static const struct command_spec import_spec = {
    .name = "image import",
    .usage = "[FLAGS] SOURCE IMAGE",
    .summary = "Store an OCI layout or archive, a `docker save` archive, a tarball or a folder",
    .flags = import_flags,
    .operands = {2, 2},
    .run = import_image,
};

static const struct command_spec pull_spec = {
    .name = "image pull",
    .usage = "[FLAGS] REF",
    .summary = "Store an image from a registry; skopeo fetches it, on the host",
    .flags = pull_flags,
    .operands = {1, 1},
    .run = pull_image,
};

static const struct command_spec build_spec = {
    .name = "image build",
    .usage = "[FLAGS] DIR IMAGE",
    .summary = "Store what a Dockerfile builds; its steps run in a sandbox",
    .flags = build_flags,
    .operands = {2, 2},
    .run = build_image,
};

static const struct command_spec tag_spec = {
    .name = "image tag",
    .usage = "[--json] IMAGE IMAGE",
    .summary = "Give the first image the second name too",
    .flags = report_flags,
    .operands = {2, 2},
    .run = tag_image,
};

static const struct command_spec export_spec = {
    .name = "image export",
    .usage = "[FLAGS] IMAGE FILE",
    .summary = "Write an image as an archive that Docker, Podman and `image import` take",
    .flags = export_flags,
    .operands = {2, 2},
    .run = write_image,
};

static const struct command_spec ls_spec = {
    .name = "image ls",
    .usage = "[--json] [IMAGE]",
    .summary = "List the images, or the one of that name",
    .flags = report_flags,
    .run = list_images,
};

static const struct command_spec rm_spec = {
    .name = "image rm",
    .usage = "[--json] IMAGE...",
    .summary = "Remove images",
    .flags = report_flags,
    .operands = {1, ANY_NUMBER},
    .run = remove_images,
};

static const struct command_spec *const subcommands[] = {
    &import_spec, &pull_spec, &build_spec, &tag_spec, &export_spec, &ls_spec, &rm_spec, NULL};

const struct command_spec image_command = {
    .name = "image",
    .usage = "import | pull | build | tag | export | ls | rm ...",
    .summary = "Import, pull, build, tag, export, list and remove images",
    .subcommands = subcommands,
};
