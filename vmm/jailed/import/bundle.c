#include "jailed/import/bundle.h"

#include <inttypes.h>
#include <string.h>

#include "jailed/import/choice.h"
#include "jailed/import/layer.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"

#define AGAIN "; get or make the image again"

enum { DOCUMENT_SIZE_MAX = 8 << 20, INDEX_DEPTH_MAX = 8 };

bool digest_from_json(const json_t *text, struct digest *digest, struct error *error)
{
    const char *value = json_string_value(text) ?: "nothing";
    return (strncmp(value, "sha256:", 7) == 0 && digest_parse(value + 7, digest)) ||
           fail(error, "%.200s stands where a SHA-256 digest should" AGAIN, value);
}

/* `docker save` and its like name a file after its digest, if that is the digest of its bytes. */
static bool find_by_path(struct tree *files, const char *path, struct blob *blob,
                         struct error *error)
{
    const char *name = path_name(path);
    AUTO_FREE char *hex = heap_string(name + (strncmp(name, "sha256:", 7) == 0 ? 7 : 0));
    char *suffix = strchrnul(hex, '.');
    if (strcmp(suffix, ".json") == 0)
        *suffix = '\0';
    *blob = (struct blob){.content = tree_find_file(files, path)};
    digest_parse(hex, &blob->digest);
    return blob->content || fail(error, "%.200s is missing" AGAIN, path);
}

/* What skopeo and Buildah write for `dir:`: one manifest, with its blobs beside it. */
static bool is_flat(struct tree *files)
{
    static const char mark[] = "Directory Transport Version: ";
    char start[sizeof mark - 1];
    struct content *version = tree_find_file(files, "version");
    return version && version->size > sizeof start && tree_find_file(files, "manifest.json") &&
           content_read(version, 0, start, sizeof start, &(struct error){""}) &&
           memcmp(start, mark, sizeof start) == 0;
}

static bool find_by_descriptor(struct tree *files, const json_t *descriptor, struct blob *blob,
                               struct error *error)
{
    struct digest digest;
    if (!digest_from_json(json_object_get(descriptor, "digest"), &digest, error))
        return false;
    AUTO_FREE char *path = heap_format("%s%s", is_flat(files) ? "" : "blobs/sha256/", digest.hex);
    json_int_t size = json_integer_value(json_object_get(descriptor, "size"));
    return find_by_path(files, path, blob, error) &&
           (blob->content->size == (uint64_t)size ||
            fail(error,
                 "%s is truncated or has the wrong digest: it has %" PRIu64
                 " bytes, not %lld" AGAIN,
                 path, blob->content->size, size));
}

static json_t *read_document(const struct blob *blob, const char *label, struct error *error)
{
    size_t size = blob->content->size;
    if (size > DOCUMENT_SIZE_MAX) {
        error_set(error, "%s is larger than %s" AGAIN, label, size_text(DOCUMENT_SIZE_MAX).text);
        return NULL;
    }
    AUTO_FREE char *text = heap_zeroed(size);
    if (!content_read(blob->content, 0, text, size, error))
        return NULL;
    struct digest actual = digest_of(text, size);
    if (!digest_check(&actual, *blob->digest.hex ? &blob->digest : NULL, error)) {
        error_prepend(error, "%s", label);
        return NULL;
    }
    json_error_t fault;
    json_t *document = json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &fault);
    if (!document)
        error_set(error, "%s is not valid JSON (%s)" AGAIN, label, fault.text);
    return document;
}

static json_t *read_named(struct tree *files, const char *path, struct error *error)
{
    struct blob blob;
    return find_by_path(files, path, &blob, error) ? read_document(&blob, path, error) : NULL;
}

static json_t *read_described(struct tree *files, const json_t *descriptor, const char *label,
                              struct error *error)
{
    struct blob blob;
    return find_by_descriptor(files, descriptor, &blob, error) ? read_document(&blob, label, error)
                                                               : NULL;
}

static bool count_layers(struct bundle *bundle, const json_t *layers, struct error *error)
{
    bundle->layer_count = json_array_size(layers);
    return bundle->layer_count <= IMPORT_LAYERS_MAX ||
           fail(error, "the image has more than %d layers; build it with fewer", IMPORT_LAYERS_MAX);
}

static bool open_manifest(struct bundle *bundle, struct tree *files, const json_t *manifest,
                          struct error *error)
{
    const json_t *layers = json_object_get(manifest, "layers");
    bundle->config =
        read_described(files, json_object_get(manifest, "config"), "the config", error);
    if (!bundle->config || !platform_check(bundle->config, error) ||
        !count_layers(bundle, layers, error))
        return false;
    for (size_t i = 0; i < bundle->layer_count; i++)
        if (!find_by_descriptor(files, json_array_get(layers, i), &bundle->layers[i], error))
            return false;
    return true;
}

static bool open_index(struct bundle *bundle, struct tree *files, const json_t *index,
                       const char *ref, int depth, struct error *error)
{
    const json_t *descriptor = choose_image(json_object_get(index, "manifests"), ref, error);
    json_auto_t *manifest =
        descriptor ? read_described(files, descriptor, "the manifest", error) : NULL;
    if (!manifest)
        return false;
    if (json_object_get(manifest, "manifests"))
        return depth < INDEX_DEPTH_MAX ? open_index(bundle, files, manifest, "", depth + 1, error)
                                       : fail(error, "its indexes are nested too deeply" AGAIN);
    return open_manifest(bundle, files, manifest, error);
}

static bool open_saved(struct bundle *bundle, struct tree *files, const char *ref,
                       struct error *error)
{
    json_auto_t *items = read_named(files, "manifest.json", error);
    const json_t *item = items ? choose_image(items, ref, error) : NULL;
    const json_t *layers = json_object_get(item, "Layers");
    if (!item || !(bundle->config = read_named(files, record_text(item, "Config"), error)) ||
        !platform_check(bundle->config, error) || !count_layers(bundle, layers, error))
        return false;
    for (size_t i = 0; i < bundle->layer_count; i++)
        if (!find_by_path(files, json_string_value(json_array_get(layers, i)) ?: "a layer's name",
                          &bundle->layers[i], error))
            return false;
    return true;
}

/* A root may well have a manifest.json of its own. */
static bool is_saved(struct tree *files)
{
    json_auto_t *items = read_named(files, "manifest.json", &(struct error){0});
    return json_object_get(json_array_get(items, 0), "Config") ||
           (tree_find_file(files, "manifest.json") && tree_find_file(files, "repositories"));
}

bool is_bundle(struct tree *files)
{
    return tree_find_file(files, "oci-layout") || is_flat(files) || is_saved(files);
}

/* Docker 25 and later write both kinds of list, but may leave the index empty. */
bool bundle_open(struct bundle *bundle, struct tree *files, const char *ref, struct error *error)
{
    if (is_flat(files)) {
        json_auto_t *manifest = read_named(files, "manifest.json", error);
        return manifest && open_manifest(bundle, files, manifest, error);
    }
    if (!tree_find_file(files, "oci-layout"))
        return open_saved(bundle, files, ref, error);
    json_auto_t *index = read_named(files, "index.json", error);
    if (index && json_array_size(json_object_get(index, "manifests")) == 0 && is_saved(files))
        return open_saved(bundle, files, ref, error);
    return index && open_index(bundle, files, index, ref, 0, error);
}
