/* cordon-import turns an image into one SquashFS file, from inside a jail. It reads its source as
 * a tree of files. That is either the root itself, or it holds an image whose layers make one. */
#include <elf.h>
#include <iconv.h>
#include <langinfo.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>

#include "jailed/import/bundle.h"
#include "jailed/import/choice.h"
#include "jailed/import/converted.h"
#include "jailed/import/export.h"
#include "jailed/import/layer.h"
#include "jailed/import/squash.h"
#include "jailed/import/supervisor.h"
#include "jailed/import/unsquash.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "lib/jail/jail.h"

/* The limits of job.h keep well below this; a decompressor's window might not. */
#define MEMORY_MAX (UINT64_C(4) << 30)

/* Docker takes a lone string for a list of one, and [""] for none. */
static void put_words(struct buffer *to, const json_t *value)
{
    AUTO_STRINGS struct string_list words = {0};
    if (json_is_string(value))
        string_list_add(&words, json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        string_list_add(&words, json_string_value(json_array_get(value, i)) ?: "");
    if (words.count == 1 && !*words.items[0])
        string_list_free(&words);
    buffer_put_strings(to, &words);
}

static void put_variables(struct buffer *to, const json_t *array)
{
    AUTO_STRINGS struct string_list variables = {0};
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *variable = json_string_value(json_array_get(array, i)) ?: "";
        if (*variable != '=' && strchr(variable, '='))
            string_list_add(&variables, variable);
    }
    buffer_put_strings(to, &variables);
}

static void put_count(struct buffer *to, json_int_t count)
{
    buffer_put_u32(to, count < 0 ? 0 : count > UINT32_MAX ? UINT32_MAX : (uint32_t)count);
}

static void put_health_check(struct buffer *to, const json_t *check)
{
    static const char *const nanoseconds[] = {"Interval", "Timeout", "StartPeriod"};
    put_words(to, json_object_get(check, "Test"));
    for (size_t i = 0; i < COUNT_OF(nanoseconds); i++)
        put_count(to, json_integer_value(json_object_get(check, nanoseconds[i])) / 1000000);
    put_count(to, json_integer_value(json_object_get(check, "Retries")));
}

static bool has_nul(json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (has_nul(json_array_get(value, i)))
            return true;
    return json_is_object(value)
               ? has_nul(json_object_get(value, "Test"))
               : strlen(json_string_value(value) ?: "") != json_string_length(value);
}

/* NULL stands for none. */
static bool write_settings(const json_t *settings, struct error *error)
{
    static const char *const used[] = {"Env",  "Entrypoint", "Cmd",        "Shell",
                                       "User", "OnBuild",    "WorkingDir", "Healthcheck"};
    for (size_t i = 0; i < COUNT_OF(used); i++)
        if (has_nul(json_object_get(settings, used[i])))
            return fail(error,
                        "its %s has a NUL, which no program can be given; make the image again",
                        used[i]);
    AUTO_BUFFER struct buffer encoded = {0};
    const char *folder = record_text(settings, "WorkingDir");
    AUTO_FREE char *absolute = *folder ? path_clean(folder) : NULL;
    put_variables(&encoded, json_object_get(settings, "Env"));
    put_words(&encoded, json_object_get(settings, "Entrypoint"));
    put_words(&encoded, json_object_get(settings, "Cmd"));
    put_words(&encoded, json_object_get(settings, "Shell"));
    put_words(&encoded, json_object_get(settings, "OnBuild"));
    buffer_put_string(&encoded, record_text(settings, "User"));
    buffer_put_string(&encoded, absolute);
    put_health_check(&encoded, json_object_get(settings, "Healthcheck"));
    if (encoded.length > IMPORT_SETTINGS_MAX)
        return fail(error, "the image's ENV, ENTRYPOINT and CMD take more than %s; shorten them",
                    size_text(IMPORT_SETTINGS_MAX).text);
    return write_all_at(IMPORT_FD_SETTINGS, buffer_bytes(&encoded), encoded.length, 0) ||
           store_cannot_write(error);
}

/* A build keeps its layers in a cache of its own. */
static bool is_converted_apart(const struct blob *blob, const struct import_job *job)
{
    return blob->content->size >= IMPORT_LARGE_LAYER && !job->has_base;
}

static void begin_conversions(const struct bundle *bundle, const struct import_job *job)
{
    for (uint32_t i = 0; i < bundle->layer_count; i++) {
        const struct content *content = bundle->layers[i].content;
        if (is_converted_apart(&bundle->layers[i], job))
            supervisor_convert(&(struct large_layer){i + 1, (uint32_t)bundle->layer_count,
                                                     content->fd == IMPORT_FD_SPOOL,
                                                     content->offset, content->size,
                                                     bundle->layers[i].digest},
                               content->path);
    }
}

static bool convert_bundle(struct tree *files, const struct import_job *job, struct error *error)
{
    static struct bundle bundle;
    if (!bundle_open(&bundle, files, job->ref, error) ||
        !write_settings(json_object_get(bundle.config, "config"), error))
        return false;
    const json_t *rootfs = json_object_get(bundle.config, "rootfs");
    const json_t *digests = json_object_get(rootfs, "diff_ids");
    if (!rootfs || json_array_size(digests) != bundle.layer_count)
        return fail(error, "its config does not list its layers; give a container image");
    begin_conversions(&bundle, job);
    struct tree *root = tree_new();
    if (job->has_base && !layer_add_stored(root, error))
        return false;
    for (size_t i = 0; i < bundle.layer_count; i++) {
        const struct blob *blob = &bundle.layers[i];
        AUTO_FREE char *label = heap_format("layer %zu of %zu", i + 1, bundle.layer_count);
        struct digest unpacked;
        struct layer layer = {blob->content, *blob->digest.hex ? &blob->digest : NULL, &unpacked};
        if (!digest_from_json(json_array_get(digests, i), &unpacked, error) ||
            !(is_converted_apart(blob, job)
                  ? converted_add(root, supervisor_take_layer(), &unpacked, error)
                  : layer_add(root, &layer, label, error)))
            return fail_within(error, "%s", label);
    }
    return squash_write(root, error);
}

/* A bare root does not say what it is for, but its shell may. */
static bool check_shell(struct tree *root, struct error *error)
{
    struct content *shell = tree_find_file(root, "bin/sh");
    Elf32_Ehdr header = {0};
    if (shell && !content_read(shell, 0, &header, MIN(sizeof header, shell->size), error))
        return false;
    return memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_machine == ARCHITECTURE_ELF ||
           header.e_machine == ARCHITECTURE_ELF_32 ||
           fail(error,
                "its /bin/sh is for the wrong architecture; get or build a root for " GUEST_OS
                "/" GUEST_ARCHITECTURE);
}

static bool convert(const struct import_job *job, struct error *error)
{
    struct content source = {.fd = IMPORT_FD_SOURCE, .size = job->source_size};
    struct tree *files = tree_new();
    if (!(job->is_folder
              ? layer_add_listing(files, &source, error)
              : layer_add(files, &(struct layer){.content = &source}, "the archive", error)))
        return false;
    if (is_bundle(files))
        return convert_bundle(files, job, error);
    if (!files->root.names)
        return fail(error, "it is empty; give an image, or the files of a root");
    if (*job->ref)
        return fail(error, "it is a root, with no images to choose among; leave out --ref");
    return check_shell(files, error) && write_settings(NULL, error) && squash_write(files, error);
}

/* What the libraries would otherwise open files for, on first use. */
static void prepare_libraries(void)
{
    json_object_seed(0);
    iconv_t converter = iconv_open(nl_langinfo(CODESET), "UTF-8");
    if (converter != (iconv_t)-1)
        iconv_close(converter);
    tzset();
}

static void limit_memory(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur > MEMORY_MAX)
        setrlimit(RLIMIT_AS, &(struct rlimit){MEMORY_MAX, MEMORY_MAX});
}

int main(void)
{
    struct import_job job;
    struct waivers waivers;
    struct error error;
    prepare_libraries();
    limit_memory();
    bool converted = helper_receive_job(&job, sizeof job, &waivers, &error) &&
                     jail_enter(waivers, NO_RIGHTS, &error) &&
                     (!job.has_base || unsquash_open(&error)) &&
                     jail_seal(&import_filter, &error) &&
                     (job.is_export  ? export_write
                      : job.is_layer ? converted_write
                                     : convert)(&job, &error);
    supervisor_finish(converted ? NULL : &error);
}
