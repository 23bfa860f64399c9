#include "jailed/import/choice.h"

#include <string.h>

#include "lib/formats/image_name.h"
#include "lib/formats/json.h"

bool platform_check(const json_t *platform, struct error *error)
{
    const char *os = record_text(platform, "os");
    const char *architecture = record_text(platform, "architecture");
    if ((!*os || strcmp(os, GUEST_OS) == 0) &&
        (!*architecture || strcmp(architecture, GUEST_ARCHITECTURE) == 0))
        return true;
    return fail(error,
                "the image is for %.40s/%.40s, the wrong architecture or system; get or build one "
                "for " GUEST_OS "/" GUEST_ARCHITECTURE,
                os, architecture);
}

static const char *annotation(const json_t *item, const char *key)
{
    return record_text(json_object_get(item, "annotations"), key);
}

/* An item with no name goes by its digest, or its config's. Returns whether it has a name. */
static bool list_refs(const json_t *item, struct string_list *refs)
{
    static const char *const keys[] = {"io.containerd.image.name",
                                       "org.opencontainers.image.ref.name"};
    const json_t *tags = json_object_get(item, "RepoTags");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (*annotation(item, keys[i]))
            string_list_add(refs, annotation(item, keys[i]));
    for (size_t i = 0; i < json_array_size(tags); i++)
        string_list_add(refs, json_string_value(json_array_get(tags, i)) ?: "");
    if (refs->count > 0)
        return true;
    string_list_add(refs, record_text(item, json_object_get(item, "Config") ? "Config" : "digest"));
    return false;
}

static bool has_ref(const struct string_list *refs, const char *ref)
{
    AUTO_FREE char *canonical = image_name_canonical(ref, &(struct error){""});
    for (size_t i = 0; i < refs->count; i++) {
        AUTO_FREE char *own = image_name_canonical(refs->items[i], &(struct error){""});
        if (strcmp(refs->items[i], ref) == 0 || (own && canonical && strcmp(own, canonical) == 0))
            return true;
    }
    return false;
}

/* One image may be listed under several names, or once for each platform. */
static bool is_same_image(const json_t *left, const json_t *right)
{
    AUTO_STRINGS struct string_list lefts = {0}, rights = {0};
    bool left_is_variant = !list_refs(left, &lefts) && json_object_get(left, "platform");
    bool right_is_variant = !list_refs(right, &rights) && json_object_get(right, "platform");
    return (left_is_variant && right_is_variant) || strcmp(lefts.items[0], rights.items[0]) == 0 ||
           json_equal(json_object_get(left, "digest"), json_object_get(right, "digest"));
}

/* Such as amd64/v3 or arm64/v9, which not every CPU runs. */
static bool needs_extensions(const json_t *item)
{
    const char *variant = record_text(json_object_get(item, "platform"), "variant");
    return *variant && strcmp(variant, ARCHITECTURE_BASELINE) != 0;
}

const json_t *choose_image(const json_t *items, const char *ref, struct error *error)
{
    const json_t *chosen = NULL;
    bool several = false, matched = false;
    struct error offer = {""};
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        /* This is no image, but an attestation of one. */
        if (*annotation(item, "io.containerd.manifest.subject"))
            continue;
        AUTO_STRINGS struct string_list refs = {0};
        list_refs(item, &refs);
        error_append(&offer, "%s%s", *offer.message ? ", " : "", refs.items[0]);
        if (*ref && !has_ref(&refs, ref))
            continue;
        /* The first misfit is the one to name: attestations come after it, as unknown/unknown. */
        bool fits = platform_check(json_object_get(item, "platform"),
                                   matched ? &(struct error){""} : error);
        matched = true;
        several |= fits && chosen && !is_same_image(chosen, item);
        if (fits && (!chosen || (needs_extensions(chosen) && !needs_extensions(item))))
            chosen = item;
    }
    if (several)
        error_set(error, "it holds several images; choose with --ref among %s", offer.message);
    else if (!matched && *offer.message)
        error_set(error, "it holds no image named %s; choose with --ref among %s", ref,
                  offer.message);
    else if (!matched)
        error_set(error, "it lists no image; get or make it again");
    return several ? NULL : chosen;
}
