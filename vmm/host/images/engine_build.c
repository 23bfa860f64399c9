#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "host/images/external.h"
#include "host/images/sources.h"
#include "lib/base/descriptor.h"
#include "lib/base/digest.h"
#include "lib/base/path.h"
#include "lib/base/tool.h"

#define IMAGE_ID "ID"
#define EXPORTED "exported"

/* Docker's format is the one in which SHELL and HEALTHCHECK work,
 * and `dir:` exports an image without converting it. */
static const struct engine {
    const char *name;
    const char *build[5];
    const char *export[5];
} engines[] = {
    {"buildah",
     {"build", "--layers", "--force-rm", "--format=docker"},
     {"push", "--disable-compression", IMAGE_ID, "dir:" EXPORTED}},
    {"podman",
     {"build", "--force-rm", "--format=docker"},
     {"save", "--output=" EXPORTED, IMAGE_ID}},
    {"docker", {"build"}, {"save", "--output=" EXPORTED, IMAGE_ID}},
};

static const struct engine *find_engine(const char *wanted, char **program, struct error *error)
{
    for (const struct engine *engine = engines; engine < engines + COUNT_OF(engines); engine++) {
        if (strcmp(wanted, engine->name) != 0)
            continue;
        error_set(error, "building needs %s; install it, or leave out --engine", wanted);
        return (*program = tool_find(engine->name)) ? engine : NULL;
    }
    error_set(error, "there is no engine %s; write buildah, podman or docker", wanted);
    return NULL;
}

static bool build(struct import *import, const struct engine *engine, const char *program,
                  const char *folder, const struct build_options *options, struct digest *id,
                  struct error *error)
{
    AUTO_STRINGS struct string_list words = {0};
    AUTO_FREE char *id_path = path_join(import->work.path, "id");
    string_list_add(&words, program);
    for (const char *const *word = engine->build; *word; word++)
        string_list_add(&words, *word);
    external_add_flag(&words, "iidfile", id_path);
    external_add_flag(&words, "file", options->file);
    external_add_flag(&words, "target", options->target);
    external_add_flag(&words, "no-cache", options->no_cache ? "true" : NULL);
    for (size_t i = 0; i < options->arguments.count; i++)
        external_add_flag(&words, "build-arg", options->arguments.items[i]);
    string_list_add(&words, folder);
    if (!external_run(import, &(struct external){words.items, .output = -1}, error))
        return false;

    AUTO_BUFFER struct buffer content = {0};
    read_file(AT_FDCWD, id_path, 256, &content);
    char *text = buffer_text(&content);
    *strchrnul(text, '\n') = '\0';
    return digest_parse(text + (strncmp(text, "sha256:", 7) == 0 ? 7 : 0), id) ||
           fail(error, "%s did not say what it built; try another --engine", engine->name);
}

static bool export(struct import *import, const struct engine *engine, const char *program,
                   const struct digest *id, struct error *error)
{
    AUTO_STRINGS struct string_list words = {0};
    string_list_add(&words, program);
    for (const char *const *word = engine->export; *word; word++)
        string_list_add(&words, strcmp(*word, IMAGE_ID) == 0 ? id->hex : *word);
    return external_run(import, &(struct external){words.items, true, .output = -1}, error);
}

char *build_context_path(const char *folder, struct error *error)
{
    AUTO_FREE char *resolved = realpath(folder, NULL);
    struct stat status;
    if (resolved && stat(resolved, &status) == 0 && S_ISDIR(status.st_mode))
        return heap_string(resolved);
    error_set(error, "%s is not a folder; give the build's context, and its Dockerfile with -f",
              folder);
    return NULL;
}

bool import_from_build(struct import *import, const char *folder,
                       const struct build_options *options, struct error *error)
{
    /* An absolute path cannot be taken for a flag or a URL. */
    AUTO_FREE char *resolved = build_context_path(folder, error);
    if (!resolved)
        return false;
    AUTO_FREE char *program = NULL;
    const struct engine *engine = find_engine(options->engine, &program, error);
    struct digest id;
    if (!engine || !build(import, engine, program, resolved, options, &id, error))
        return fail_within(error, "cannot build %s", import->name);
    AUTO_FREE char *source = heap_format("built from %s by %s", resolved, engine->name);
    AUTO_FREE char *identity = heap_format("built %s", id.hex);
    bool found;
    return import_identify(import, source, identity, &found, error) &&
           (found || (export(import, engine, program, &id, error) &&
                      import_from_work_folder(import, EXPORTED, -1, error)));
}
