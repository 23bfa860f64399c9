/* None of these needs KVM, so they run where they are given, even with --emulate. */
#include <stdio.h>
#include <string.h>

#include "audit/json.h"
#include "base/status.h"
#include "cli/cli.h"
#include "cli/image_list.h"
#include "image/name.h"
#include "import/sources.h"

struct values {
    bool json, quiet;
    const char *ref;
    struct build_options build;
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
static const struct flag pull_flags[] = {JSON_FLAG, QUIET_FLAG, {0}};

static const struct flag import_flags[] = {
    {0, "ref", "NAME", "Which of the source's images to take", FLAG_VALUE, AT(ref)},
    JSON_FLAG,
    QUIET_FLAG,
    {0},
};

static const struct flag build_flags[] = {
    {'f', "file", "FILE", "In place of DIR's Dockerfile", FLAG_VALUE, AT(build.file)},
    {0, "build-arg", "NAME[=VALUE]", "Set an ARG; repeatable", FLAG_LIST, AT(build.arguments)},
    {0, "target", "STAGE", "Build this stage", FLAG_VALUE, AT(build.target)},
    {0, "no-cache", NULL, "Run every step afresh", FLAG_SWITCH, AT(build.no_cache)},
    {0, "engine", "NAME", "buildah, podman or docker; default: the first there is", FLAG_VALUE,
     AT(build.engine)},
    JSON_FLAG,
    QUIET_FLAG,
    {0},
};

static void print_json(const json_t *value)
{
    AUTO_FREE char *line = json_line(value);
    puts(line);
}

static bool report_stored(struct import *import, const struct values *values)
{
    json_auto_t *description = image_describe(import->record);
    import_clear_progress(import);
    if (values->json)
        print_json(description);
    else
        puts(import->name);
    return true;
}

static bool import_image(const struct values *values, char **operands, struct error *error)
{
    IMPORT(import);
    import.quiet = values->quiet;
    return import_begin(&import, operands[1], false, error) &&
           import_from_path(&import, operands[0], values->ref, error) &&
           report_stored(&import, values);
}

static bool pull_image(const struct values *values, char **operands, struct error *error)
{
    IMPORT(import);
    import.quiet = values->quiet;
    return import_begin(&import, operands[0], true, error) &&
           import_from_registry(&import, error) && report_stored(&import, values);
}

static bool build_image(const struct values *values, char **operands, struct error *error)
{
    IMPORT(import);
    import.quiet = values->quiet;
    return import_begin(&import, operands[1], false, error) &&
           import_from_build(&import, operands[0], &values->build, error) &&
           report_stored(&import, values);
}

static bool list_images(const struct values *values, char **operands, struct error *error)
{
    return image_print_list(values->json, error);
}

static bool remove_one(const char *name, json_t *removed, struct error *error)
{
    AUTO_FREE char *canonical = image_name_canonical(name, error);
    if (canonical && image_name_is_reserved(canonical))
        return fail(error, "names under cordon/ are kept for built-in images, which cannot be "
                           "removed");
    return canonical && store_remove(canonical, error) &&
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
    json_auto_t *report = json_pack("{sO}", "removed", removed);
    if (values->json)
        print_json(report);
    for (size_t i = 0; !values->json && i < json_array_size(removed); i++)
        puts(json_string_value(json_array_get(removed, i)));
    return all;
}

static const struct action {
    const char *word;
    struct command_spec spec;
    size_t least_operands, most_operands;
    bool (*run)(const struct values *, char **operands, struct error *);
} actions[] = {
    {"import",
     {"image import", "[FLAGS] SOURCE NAME",
      "Store an OCI layout or archive, a `docker save` archive, a root tarball or a folder",
      import_flags, NULL},
     2,
     2,
     import_image},
    {"pull",
     {"image pull", "[FLAGS] REF", "Store an image from a registry; skopeo fetches it, on the host",
      pull_flags, NULL},
     1,
     1,
     pull_image},
    {"build",
     {"image build", "[FLAGS] DIR NAME",
      "Store what a Dockerfile builds; its steps run on the host, outside any sandbox", build_flags,
      NULL},
     2,
     2,
     build_image},
    {"ls", {"image ls", "[--json]", "List the images", report_flags, NULL}, 0, 0, list_images},
    {"rm",
     {"image rm", "[--json] NAME...", "Remove images", report_flags, NULL},
     1,
     SIZE_MAX,
     remove_images},
};

/* As with Docker, flags may follow operands. */
static bool parse(const struct action *action, char **words, struct values *values,
                  struct string_list *operands, struct error *error)
{
    char **end = words;
    while (*end)
        end++;
    for (;;) {
        AUTO_STRINGS struct string_list rest = {0};
        if (!flags_parse(&action->spec, &(struct invocation){.words = words}, values, &rest, error))
            return false;
        if (rest.count == 0)
            break;
        words = end - rest.count;
        string_list_add(operands, *words);
    }
    return (operands->count >= action->least_operands &&
            operands->count <= action->most_operands) ||
           fail(error, "write `cordon %s %s`", action->spec.name, action->spec.usage);
}

static int run_action(const struct action *action, char **words)
{
    struct values values = {0};
    AUTO_STRINGS struct string_list operands = {0};
    struct error error;
    bool done = parse(action, words, &values, &operands, &error) &&
                action->run(&values, operands.items, &error);
    string_list_free(&values.build.arguments);
    fflush(stdout);
    return done ? 0 : refuse(&error);
}

static void print_help(FILE *to)
{
    fprintf(to, "Usage: cordon image %s\n\n", image_command.usage);
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        fprintf(to, "  %-7s %s\n", actions[i].word, actions[i].spec.summary);
    fputs("\n`cordon image COMMAND --help` lists a command's flags.\n", to);
}

static int image_main(const struct invocation *invocation)
{
    const char *word = invocation->words[1];
    if (!word || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        print_help(word ? stdout : stderr);
        return word ? 0 : STATUS_FAILED;
    }
    struct suggestion suggestion = {.typed = word};
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        if (strcmp(actions[i].word, word) == 0)
            return run_action(&actions[i], invocation->words + 1);
        suggestion_offer(&suggestion, actions[i].word);
    }
    if (suggestion.best)
        say("there is no command `image %s`; did you mean %s?", word, suggestion.best);
    else
        say("there is no command `image %s`; write `cordon image %s`", word, image_command.usage);
    return STATUS_FAILED;
}

const struct command_spec image_command = {
    .name = "image",
    .usage = "import SOURCE NAME | pull REF | build DIR NAME | ls | rm NAME...",
    .summary = "Import, pull, build, list and remove images",
    .flags = report_flags,
    .run = image_main,
};
