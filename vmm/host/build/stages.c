#include "host/build/stages.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host/build/box.h"
#include "host/build/cache.h"
#include "host/build/planning.h"
#include "host/images/conversion.h"
#include "host/images/image.h"
#include "lib/base/descriptor.h"
#include "lib/base/places.h"
#include "lib/formats/json.h"
#include "lib/protocol/import.h"
#include "lib/protocol/withholding.h"

#define EMPTY_IMAGE "cordon/base" /* a stage from scratch needs something to boot */
#define FETCHING_IMAGE "cordon/debian"

enum { LOGGED_TEXT_MAX = 32 << 10, SHOWN_TEXT_MAX = 100 };

struct run {
    struct build *build;
    struct digest start; /* the state of a stage from scratch */
    struct stage_result results[BUILD_STAGES_MAX];
    struct stage_box own;   /* of the stage at hand */
    struct stage_box other; /* of the last one that was finished, or copied from */
};

/* A step's sources. One from a stage is packed only if the step has to be taken. */
struct sources {
    struct packed_source *items;
    size_t count;
};

static void sources_free(struct sources *sources)
{
    for (size_t i = 0; i < sources->count; i++) {
        descriptor_close(&sources->items[i].times);
        descriptor_close(&sources->items[i].content);
    }
    free(sources->items);
}

static void hash_text(struct hasher *hasher, const char *text)
{
    hasher_add(hasher, text, strlen(text) + 1);
}

static struct digest hash_pair(const char *first, const char *second)
{
    struct hasher hasher = hasher_start();
    hash_text(&hasher, first);
    hash_text(&hasher, second);
    return hasher_finish(&hasher);
}

bool stages_open_image(struct build *build, const char *name, int *blob)
{
    json_auto_t *now = image_open_record(name, blob, build->error);
    const char *planned = record_text(json_object_get(build->images, name), "sha256");
    return now && (strcmp(record_text(now, "sha256"), planned) == 0 ||
                   fail(build->error, "%s was replaced during the build; build again", name));
}

static bool add_part(struct build *build, int input, int file)
{
    uint64_t size = (uint64_t)lseek(file, 0, SEEK_END);
    return (write_all(input, &size, sizeof size) && copy_file_content(file, input)) ||
           store_cannot_write(build->error);
}

static bool add_text_part(struct build *build, int input, const char *text)
{
    uint64_t size = strlen(text);
    return (write_all(input, &size, sizeof size) && write_all(input, text, size)) ||
           store_cannot_write(build->error);
}

static bool check_for_secrets(struct build *build, int input)
{
    size_t size = (size_t)lseek(input, 0, SEEK_END);
    if (build->secrets.count == 0)
        return true;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, input, 0);
    if (bytes == MAP_FAILED)
        return fail_errno(build->error, "cannot search the step for secrets");
    bool has_secret = withheld_is_in(&build->secrets, bytes, size);
    munmap(bytes, size);
    return !has_secret || fail(build->error, "the guest would get the value of a [secret]; take it "
                                             "out of the files and the build's arguments");
}

static bool run_step_program(struct run *run, struct stage_box *box, const char *verb,
                             const char *text, int input, int output)
{
    AUTO_FREE char *logged = heap_format("%.*s", LOGGED_TEXT_MAX, text);
    char *words[] = {STEP_PROGRAM, (char *)verb, box->has_image ? "image" : "scratch", logged};
    return lseek(input, 0, SEEK_SET) == 0 &&
           stage_box_run(run->build, box, &(struct string_list){words, COUNT_OF(words)}, input,
                         output);
}

/* Has the box hold the stage, as far as it has come. */
static bool bring_up(struct run *run, struct stage_box *box, uint32_t index)
{
    struct build *build = run->build;
    const struct build_stage *stage = &build->plan.stages[index];
    const struct string_list *layers = &run->results[index].layers;
    if (box->stage == index)
        return true;
    AUTO_CLOSE int blob = -1;
    if (!stage_box_end(build, box, build->error) ||
        !stage_box_start(build, box, *stage->image ? stage->image : EMPTY_IMAGE, stage->name) ||
        (*stage->image && !stages_open_image(build, stage->image, &blob)) ||
        !stage_box_equip(build, box))
        return false;
    box->stage = index;
    box->has_image = *stage->image;
    AUTO_CLOSE int input = import_scratch_file(build->import, build->error);
    for (size_t i = 0; input >= 0 && i < layers->count; i++) {
        AUTO_CLOSE int layer = cache_open_layer(build->import, layers->items[i], build->error);
        if (layer < 0 || !add_part(build, input, layer))
            return false;
    }
    return input >= 0 && (layers->count == 0 ||
                          run_step_program(run, box, "restore", "the steps so far", input, -1));
}

/* A sandbox that is kept for later copies would use up its time while it waits. */
static bool keep_other(struct run *run)
{
    return !run->build->policy.time_limit ||
           stage_box_end(run->build, &run->other, run->build->error);
}

static bool pack_from_stage(struct run *run, const struct build_source *source, int output)
{
    const char *selection = source->words.items[0];
    AUTO_CLOSE int input = import_scratch_file(run->build->import, run->build->error);
    return input >= 0 && add_text_part(run->build, input, selection) &&
           bring_up(run, &run->other, source->stage) &&
           run_step_program(run, &run->other, "pack", selection, input, output) && keep_other(run);
}

static bool fetch(struct build *build, const struct build_source *source, int output)
{
    struct stage_box box = NO_BOX;
    bool fetched = stage_box_start(build, &box, FETCHING_IMAGE, "ADD") &&
                   stage_box_run(build, &box, &source->words, -1, output);
    return stage_box_end(build, &box, fetched ? build->error : &(struct error){0}) && fetched;
}

static bool find_key(struct run *run, const struct stage_result *before,
                     const struct build_step *step, struct sources *sources, struct digest *key)
{
    struct build *build = run->build;
    *key = hash_pair(before->state.hex, step->order);
    for (const struct build_source *source = step->sources;
         source < step->sources + step->source_count; source++) {
        struct packed_source *packed = ARRAY_PUSH(sources->items, sources->count);
        packed->times = import_scratch_file(build->import, build->error);
        packed->content = import_scratch_file(build->import, build->error);
        struct digest digest;
        if (packed->times < 0 || packed->content < 0)
            return false;
        if (source->kind == SOURCE_STAGE)
            digest = hash_pair(run->results[source->stage].state.hex, source->words.items[0]);
        else if (!(source->kind == SOURCE_CONTEXT
                       ? planning_pack(build, source->words.items[0], packed)
                       : fetch(build, source, packed->content)) ||
                 !import_hash(build->import, packed->content, NULL, &digest, build->error))
            return false;
        *key = hash_pair(key->hex, digest.hex);
    }
    return true;
}

static bool take_step(struct run *run, uint32_t index, const struct build_step *step,
                      const struct sources *sources, const struct digest *key, struct digest *layer)
{
    struct build *build = run->build;
    AUTO_CLOSE int input = import_scratch_file(build->import, build->error);
    AUTO_CLOSE int output = cache_create_layer(build->import, build->error);
    if (input < 0 || output < 0 || !add_text_part(build, input, step->order))
        return false;
    for (size_t i = 0; i < sources->count; i++) {
        const struct packed_source *packed = &sources->items[i];
        if ((step->sources[i].kind == SOURCE_STAGE &&
             !pack_from_stage(run, &step->sources[i], packed->content)) ||
            !add_part(build, input, packed->times) || !add_part(build, input, packed->content))
            return false;
    }
    return check_for_secrets(build, input) && bring_up(run, &run->own, index) &&
           run_step_program(run, &run->own, "take", step->text, input, output) &&
           cache_add(build->import, key, output, layer, build->error);
}

static char *name_of_step(const struct build_stage *stage, size_t number)
{
    const char *text = stage->steps[number].text;
    int length = (int)strcspn(text, "\n");
    bool is_cut = length > SHOWN_TEXT_MAX || text[length];
    return heap_format("[%s %zu/%zu] %.*s%s", stage->name, number + 1, stage->step_count,
                       length > SHOWN_TEXT_MAX ? SHOWN_TEXT_MAX : length, text,
                       is_cut ? "..." : "");
}

static bool mounts_cache(const struct build_stage *stage, size_t from, size_t to)
{
    while (from < to && !stage->steps[from].mounts_cache)
        from++;
    return from < to;
}

static void begin_stage(struct run *run, const struct build_stage *stage,
                        struct stage_result *result)
{
    const json_t *image = json_object_get(run->build->images, stage->image);
    const struct stage_result *parent =
        stage->parent == NO_STAGE ? NULL : &run->results[stage->parent];
    string_list_free(&result->layers);
    result->state =
        parent ? parent->state : hash_pair(run->start.hex, record_text(image, "sha256"));
    for (size_t i = 0; parent && i < parent->layers.count; i++)
        string_list_add(&result->layers, parent->layers.items[i]);
}

/* A cache mount lasts only as long as its sandbox. So if one step that mounts a cache has to be
 * taken, the stage goes back to the first that does: a later one may count on what that left. */
static bool run_stage(struct run *run, uint32_t index, bool refills_caches)
{
    struct build *build = run->build;
    const struct build_stage *stage = &build->plan.stages[index];
    struct stage_result *result = &run->results[index];
    begin_stage(run, stage, result);
    for (size_t i = 0; i < stage->step_count; i++) {
        __attribute__((cleanup(sources_free))) struct sources sources = {0};
        AUTO_FREE char *name = name_of_step(stage, i);
        struct digest key, layer;
        if (!find_key(run, result, &stage->steps[i], &sources, &key))
            return fail_within(build->error, "%s", name);
        bool is_begun = run->own.stage == index;
        bool is_cached = !build->options->no_cache && !is_begun &&
                         !(refills_caches && stage->steps[i].mounts_cache) &&
                         cache_find(build->import, &key, &layer);
        if (!is_cached && !is_begun && mounts_cache(stage, 0, i) &&
            mounts_cache(stage, i, stage->step_count))
            return run_stage(run, index, true);
        if (!build->import->quiet)
            say("%s%s", name, is_cached ? " (cached)" : "");
        if (!is_cached && !take_step(run, index, &stage->steps[i], &sources, &key, &layer))
            return fail_within(build->error, "%s", name);
        result->state = hash_pair(key.hex, layer.hex);
        string_list_add(&result->layers, layer.hex);
    }
    if (run->own.stage != index)
        return true;
    struct stage_box finished = run->own;
    run->own = run->other;
    run->other = finished;
    return stage_box_end(build, &run->own, build->error) && keep_other(run);
}

/* What a step does depends on the program that takes it, and on what it can reach. */
static bool find_start(const struct build *build, struct digest *start)
{
    AUTO_FREE char *path = place_of_builtin(STEP_PROGRAM_FILE);
    AUTO_CLOSE int program = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer given = {0};
    if (program < 0 || !digest_of_file(program, start))
        return fail_errno(build->error, "cannot read %s", path);
    network_policy_encode(&build->policy.network, &given);
    buffer_put_string(&given, build->policy.kernel);
    *start = hash_pair(start->hex, digest_of(buffer_bytes(&given), given.length).hex);
    return true;
}

bool stages_run(struct build *build, struct stage_result *result)
{
    AUTO_FREE struct run *run = heap_zeroed(sizeof *run);
    struct error later;
    run->build = build;
    run->own = run->other = NO_BOX;
    bool built = find_start(build, &run->start) && cache_open(build->import, build->error);
    for (uint32_t i = 0; built && i < build->plan.stage_count; i++)
        built = run_stage(run, i, false);
    built &= stage_box_end(build, &run->own, built ? build->error : &later);
    built &= stage_box_end(build, &run->other, built ? build->error : &later);
    *result = run->results[build->plan.stage_count - 1];
    for (size_t i = 0; i + 1 < build->plan.stage_count; i++)
        string_list_free(&run->results[i].layers);
    return built;
}
