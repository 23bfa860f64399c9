#include "host/container/podman.h"

#include <fnmatch.h>
#include <glob.h>
#include <string.h>

#include "host/container/config.h"

#define REMEDY "; leave the annotation out, and use podman --runtime-flag policy=NAME"

/* "" for a container that has a folder for its root. NULL if the store does not list it. */
static char *find_image(const char *driver, const char *id)
{
    static const char *const lists[] = {"containers", "volatile-containers"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        AUTO_FREE char *path = heap_format("%s-containers/%s.json", driver, lists[i]);
        json_auto_t *list = json_load_file(path, JSON_DECODE_INT_AS_REAL, NULL);
        for (size_t at = 0; at < json_array_size(list); at++)
            if (strcmp(config_text(json_array_get(list, at), "id"), id) == 0)
                return heap_string(config_text(json_array_get(list, at), "image"));
    }
    return NULL;
}

/* Go matches a field's name in any case, so every field is looked into. */
static bool check_manifest(const char *path, struct error *error)
{
    json_auto_t *manifest = config_load(path, error);
    const char *name;
    const json_t *field;
    json_object_foreach(manifest, name, field)
    {
        if (json_object_get(field, POLICY_ANNOTATION))
            return fail(error, "the image has the annotation " POLICY_ANNOTATION
                               ", and an image cannot pick a policy; build it without");
    }
    return manifest != NULL;
}

bool podman_check_annotation(const struct plan *plan, struct error *error)
{
    if (strcmp(config_annotation(plan->config, "io.container.manager") ?: "", "libpod") != 0 &&
        fnmatch("*-containers/*/userdata", plan->bundle, 0) != 0)
        return true;

    /* The bundle is STORE/DRIVER-containers/ID/userdata. */
    AUTO_FREE char *driver = heap_string(plan->bundle);
    char *dash = strrchr(driver, '-');
    if (dash)
        *dash = '\0';
    AUTO_FREE char *image = find_image(driver, plan->id);
    if (image && !*image)
        return true;

    /* Images that differ only in their manifests share a folder, where each is "manifest-DIGEST"
     * in Base64. */
    AUTO_FREE char *pattern =
        heap_format("%s-images/%s/{manifest,=bWFuaWZlc3Qt*}", driver, image ?: "");
    glob_t manifests = {0};
    bool sound = (image && glob(pattern, GLOB_BRACE, NULL, &manifests) == 0) ||
                 fail(error, "the image is not in Podman's own store, so " POLICY_ANNOTATION
                             " may be the image's" REMEDY);
    for (size_t i = 0; sound && i < manifests.gl_pathc; i++)
        sound = check_manifest(manifests.gl_pathv[i], error);
    globfree(&manifests);
    return sound;
}
