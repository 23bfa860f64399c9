#include "host/build/planning.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/build/credentials.h"
#include "host/images/conversion.h"
#include "host/images/image.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/formats/exact.h"
#include "lib/formats/image_config.h"
#include "lib/formats/json.h"
#include "lib/jail/spawn.h"

#define PROGRAM "cordon-dockerfile"

struct errand {
    enum planner_job job;
    const json_t *request;
    const struct buffer *text;
    struct packed_source source;
};

static bool await_exit(struct build *build, struct helper *helper)
{
    AUTO_CLOSE int exit_notice = (int)syscall(SYS_pidfd_open, helper->pid, 0);
    if (exit_notice < 0)
        return fail_errno(build->error, "cannot wait for " PROGRAM);
    if (!import_await(build->import, exit_notice, build->error))
        return false;
    int status = helper_end(helper);
    if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGXCPU))
        return fail(build->error, "it takes too long to work out; simplify its variables");
    helper_explain_death(helper, status, build->error);
    return status == 0;
}

/* Leaves `*answer` just after its kind. Returns 0 for a failure. */
static enum planner_answer ask(struct build *build, const struct errand *errand,
                               struct buffer *bytes, struct cursor *answer)
{
    struct error *error = build->error;
    AUTO_FREE char *line = json_line(errand->request);
    AUTO_CLOSE int request =
        memory_file_of(&(struct buffer){(uint8_t *)line, .length = strlen(line)});
    AUTO_CLOSE int text = memory_file_of(errand->text);
    AUTO_CLOSE int written = import_scratch_file(build->import, error);
    const int fds[] = {request,
                       text,
                       written,
                       errand->job == PLANNER_PACK ? build->context : -1,
                       errand->source.content,
                       errand->source.times};
    struct helper helper = NO_HELPER;
    bool answered =
        written >= 0 &&
        ((request >= 0 && text >= 0) || fail_errno(error, "cannot start " PROGRAM)) &&
        helper_start(&helper,
                     &(struct helper_spec){PROGRAM, build->import->waivers, &errand->job,
                                           sizeof errand->job, fds, .fd_count = COUNT_OF(fds)},
                     error) &&
        await_exit(build, &helper);
    helper_end(&helper);
    if (!answered || lseek(written, 0, SEEK_SET) < 0)
        return 0;
    if (!read_to_end(written, BUILD_PLAN_SIZE_MAX, bytes))
        return fail(error, "its steps take more than %s to describe; shorten its variables",
                    size_text(BUILD_PLAN_SIZE_MAX).text);
    *answer = cursor_over(buffer_bytes(bytes), bytes->length);
    uint32_t kind = cursor_u32(answer);
    if (kind == PLANNER_DONE || kind == PLANNER_NEEDS_IMAGE)
        return kind;
    return fail(error, "%s", cursor_string(answer));
}

static bool read_if_there(const char *path, struct buffer *text, bool *found, struct error *error)
{
    struct stat status;
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (!(*found = file >= 0 || errno != ENOENT))
        return true;
    if (file >= 0 && fstat(file, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(error, "%s is not a file; name one with -f", path);
    return (file >= 0 && read_to_end(file, BUILD_FILE_SIZE_MAX, text)) ||
           (errno == EFBIG ? fail(error, "%s is larger than %s; shorten it", path,
                                  size_text(BUILD_FILE_SIZE_MAX).text)
                           : fail_errno(error, "cannot read %s", path));
}

/* Returns the path of the first that is there; "" if none is, and NULL on failure. */
static char *read_first(const char *start, const char *const *endings, struct buffer *text,
                        struct error *error)
{
    for (bool found; *endings; endings++) {
        AUTO_FREE char *path = heap_format("%s%s", start, *endings);
        if (!read_if_there(path, text, &found, error))
            return NULL;
        if (found)
            return heap_string(path);
    }
    return heap_string("");
}

static char *read_dockerfile(struct build *build, struct buffer *text)
{
    static const char *const names[] = {"/Dockerfile", "/dockerfile", "/Containerfile", NULL};
    const char *file = build->options->file;
    if (file && strcmp(file, "-") == 0) {
        error_set(build->error, "cannot read a Dockerfile of up to %s from stdin",
                  size_text(BUILD_FILE_SIZE_MAX).text);
        return read_to_end(STDIN_FILENO, BUILD_FILE_SIZE_MAX, text) ? heap_string("stdin") : NULL;
    }
    AUTO_FREE char *path = file ? read_first(file, (const char *[]){"", NULL}, text, build->error)
                                : read_first(build->folder, names, text, build->error);
    if (path && !*path)
        error_set(build->error, "there is no %s%s; name the Dockerfile with -f",
                  file ?: build->folder, file ? "" : names[0]);
    return path && *path ? heap_string(path) : NULL;
}

static bool read_ignored(struct build *build, const char *dockerfile)
{
    static const char *const endings[] = {".dockerignore", ".containerignore", NULL};
    AUTO_FREE char *in_context = path_join(build->folder, "");
    AUTO_FREE char *own = read_first(dockerfile, endings, &build->ignored, build->error);
    AUTO_FREE char *general =
        own && !*own ? read_first(in_context, endings, &build->ignored, build->error) : NULL;
    return general || (own && *own);
}

static json_t *read_arguments(const struct string_list *given, struct error *error)
{
    json_auto_t *arguments = json_object();
    for (size_t i = 0; i < given->count; i++) {
        AUTO_FREE char *name = heap_string(given->items[i]);
        char *value = name;
        strsep(&value, "=");
        value = value ?: getenv(name);
        if (value && json_object_set_new(arguments, name, json_string(value)) < 0) {
            error_set(error, "--build-arg %s is not UTF-8; write it in that", name);
            return NULL;
        }
    }
    return json_incref(arguments);
}

static bool pull(const struct import *for_build, const char *name, struct error *error)
{
    IMPORT(import);
    import.quiet = for_build->quiet;
    return import_begin(&import, name, true, error) && import_from_registry(&import, error);
}

static bool find_image(struct build *build, const char *name, json_t *configs)
{
    AUTO_CLOSE int blob = -1;
    json_t *record = image_open_record(name, &blob, build->error);
    if (!record && errno == ENOENT && pull(build->import, name, build->error))
        record = image_open_record(name, &blob, build->error);
    return record && json_object_set_new(build->images, name, record) == 0 &&
           json_object_set_new(configs, name, image_config_of(record)) == 0;
}

bool planning_run(struct build *build)
{
    struct error *error = build->error;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *path = read_dockerfile(build, &text);
    json_auto_t *arguments = path ? read_arguments(&build->options->arguments, error) : NULL;
    if (!arguments || !read_ignored(build, path))
        return false;
    json_auto_t *request = json_pack("{sO so s{}}", "arguments", arguments, "target",
                                     json_text(build->options->target ?: ""), "images");
    for (int round = 0; round <= BUILD_STAGES_MAX; round++) {
        AUTO_BUFFER struct buffer bytes = {0};
        struct cursor answer;
        enum planner_answer kind =
            ask(build, &(struct errand){PLANNER_PLAN, request, &text, {-1, -1}}, &bytes, &answer);
        if (!kind)
            return fail_within(error, "%s", path);
        if (kind == PLANNER_DONE)
            return build_plan_decode(&answer, &build->plan) ||
                   fail(error, PROGRAM " gave a malformed answer");
        if (!find_image(build, cursor_string(&answer), json_object_get(request, "images")))
            return false;
    }
    return fail(error, "a build has at most %d stages and images; use fewer", BUILD_STAGES_MAX);
}

/* Cordon's own folders, where they lie in the context. */
static json_t *list_reserved(const struct build *build)
{
    char *(*const places[])(struct error *) = {place_of_state, place_of_cache};
    json_t *paths = json_array();
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        AUTO_FREE char *place = places[i](build->error);
        AUTO_FREE char *real = place ? path_resolve(place) : NULL;
        const char *rest =
            real && path_within(real, build->folder) ? real + strlen(build->folder) : NULL;
        if (rest)
            json_array_append_new(paths, exact_json(rest + (*rest == '/')));
    }
    return paths;
}

bool planning_pack(struct build *build, const char *selection, const struct packed_source *source)
{
    AUTO_BUFFER struct buffer bytes = {0};
    json_auto_t *request =
        json_pack("{so so}", "selection", json_text(selection), "reserved", list_reserved(build));
    struct cursor files;
    return ask(build, &(struct errand){PLANNER_PACK, request, &build->ignored, *source}, &bytes,
               &files) == PLANNER_DONE &&
           credentials_check(build, files);
}
