#include "host/build/build.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "host/build/cache.h"
#include "host/build/planning.h"
#include "host/build/stages.h"
#include "host/launch/secret_values.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/formats/json.h"
#include "lib/policy/reading.h"
#include "lib/protocol/import.h"

static void build_free(struct build *build)
{
    policy_free(&build->policy);
    string_list_free(&build->secrets);
    free(build->folder);
    descriptor_close(&build->context);
    buffer_free(&build->ignored);
    json_decref(build->images);
    build_plan_free(&build->plan);
}

static bool read_policy(struct build *build)
{
    const char *path = build->sandboxed->policy;
    struct policy *policy = &build->policy;
    struct stat status;
    if (!path)
        return true;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(build->error, "the policy is read again for each stage, so %s must be a file",
                    path);
    if (!policy_read(policy, path, build->error))
        return false;
    if (policy->input_count + policy->output_count + policy->tripwires.canary_count > 0)
        return fail(build->error,
                    "a build's steps see no [input], [output] or [canary]; remove those from %s, "
                    "and use COPY",
                    path);
    return build->sandboxed->replay || secrets_read(policy, NULL, &build->secrets, build->error);
}

static bool write_beside_layers(const struct build *build, const char *name, const char *text)
{
    AUTO_FREE char *path = path_join(CACHE_LAYERS, name);
    AUTO_CLOSE int file =
        openat(build->import->work.folder, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return (file >= 0 && write_all(file, text, strlen(text))) || store_cannot_write(build->error);
}

/* As `docker save` would, so that the importer checks each layer against its digest. */
static bool describe_layers(const struct build *build, const struct string_list *layers)
{
    json_auto_t *digests = json_array();
    json_auto_t *manifest =
        json_pack("[{ss so}]", "Config", "config", "Layers", json_texts(layers));
    for (size_t i = 0; i < layers->count; i++)
        json_array_append_new(digests, json_sprintf("sha256:%s", layers->items[i]));
    AUTO_FREE char *listed = json_line(digests);
    AUTO_FREE char *manifest_text = json_line(manifest);
    AUTO_FREE char *config =
        heap_format("{\"config\": %s, \"rootfs\": {\"diff_ids\": %s}}", build->plan.config, listed);
    return write_beside_layers(build, "config", config) &&
           write_beside_layers(build, "manifest.json", manifest_text);
}

static bool store(struct build *build, const struct stage_result *result)
{
    const char *image = build->plan.stages[build->plan.stage_count - 1].image;
    AUTO_FREE char *source = heap_format("built from %s", build->folder);
    AUTO_FREE char *identity = heap_format("steps %s %s", result->state.hex, build->plan.config);
    AUTO_CLOSE int base = -1;
    bool found;
    return import_identify(build->import, source, identity, &found, build->error) &&
           (found || ((!*image || stages_open_image(build, image, &base)) &&
                      describe_layers(build, &result->layers) &&
                      import_from_work_folder(build->import, CACHE_LAYERS, base, build->error)));
}

bool import_from_sandboxed_build(struct import *import, const char *folder,
                                 const struct build_options *options,
                                 const struct sandboxed_build *sandboxed, struct error *error)
{
    __attribute__((cleanup(build_free))) struct build build = {
        import,         options,
        sandboxed,      policy_default(),
        .context = -1,  .folder = build_context_path(folder, error),
        .error = error, .images = json_object()};
    struct stage_result result = {0};
    if (!build.folder)
        return false;
    build.context = open(build.folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool built = (build.context >= 0 || fail_errno(error, "cannot read %s", folder)) &&
                 read_policy(&build) && planning_run(&build) && stages_run(&build, &result);
    built = built ? store(&build, &result) : fail_within(error, "cannot build %s", import->name);
    string_list_free(&result.layers);
    return built;
}
