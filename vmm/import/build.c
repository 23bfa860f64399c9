#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "base/path.h"
#include "base/tool.h"
#include "import/external.h"
#include "import/sources.h"

#define IMAGE_ID "ID"
#define EXPORTED "exported"

/* In the order of preference. Docker's format is the one in which SHELL and HEALTHCHECK work,
 * and `dir:` exports an image without converting it. */
static const struct engine {
    const char *name;
    const char *build[4];
    const char *export[5];
} engines[] = {
    {"buildah",
     {"build", "--layers", "--format=docker"},
     {"push", "--disable-compression", IMAGE_ID, "dir:" EXPORTED}},
    {"podman", {"build", "--format=docker"}, {"save", "--output=" EXPORTED, IMAGE_ID}},
    {"docker", {"build"}, {"save", "--output=" EXPORTED, IMAGE_ID}},
};

static const struct engine *find_engine(const char *wanted, char **program, struct error *error)
{
    bool known = false;
    for (const struct engine *engine = engines; engine < engines + COUNT_OF(engines); engine++) {
        if (wanted && strcmp(wanted, engine->name) != 0)
            continue;
        known = true;
        if ((*program = tool_find(engine->name)))
            return engine;
    }
    if (known)
        error_set(error, "building needs %s; install it", wanted ?: "Buildah, Podman or Docker");
    else
        error_set(error, "there is no engine %s; write buildah, podman or docker", wanted);
    return NULL;
}

static void add_flag(struct string_list *words, const char *name, const char *value)
{
    AUTO_FREE char *word = value ? heap_format("--%s=%s", name, value) : NULL;
    if (word)
        string_list_add(words, word);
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
    add_flag(&words, "iidfile", id_path);
    add_flag(&words, "file", options->file);
    add_flag(&words, "target", options->target);
    add_flag(&words, "no-cache", options->no_cache ? "true" : NULL);
    for (size_t i = 0; i < options->arguments.count; i++)
        add_flag(&words, "build-arg", options->arguments.items[i]);
    string_list_add(&words, folder);
    if (!external_run(import, &(struct external){words.items, false, -1}, error))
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
    return external_run(import, &(struct external){words.items, true, -1}, error);
}

bool import_from_build(struct import *import, const char *folder,
                       const struct build_options *options, struct error *error)
{
    /* An absolute path cannot be taken for a flag or a URL. */
    AUTO_FREE char *resolved = realpath(folder, NULL);
    struct stat status;
    if (!resolved || stat(resolved, &status) < 0 || !S_ISDIR(status.st_mode))
        return fail(error,
                    "%s is not a folder; give the build's context, and its Dockerfile with -f",
                    folder);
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
                      import_from_work_folder(import, EXPORTED, error)));
}
