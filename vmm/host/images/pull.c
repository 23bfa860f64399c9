#include <string.h>

#include "host/images/conversion.h"
#include "host/images/external.h"
#include "host/images/sources.h"
#include "lib/base/descriptor.h"
#include "lib/base/tool.h"
#include "lib/formats/image_name.h"

/* Like Docker, this takes plain HTTP from a registry on the machine itself. */
static bool run_skopeo(struct import *import, char *skopeo, const char *reference, int manifest,
                       struct error *error)
{
    AUTO_STRINGS struct string_list words = {0};
    AUTO_FREE char *remote = heap_format("docker://%s", reference);
    bool copy = manifest < 0;
    string_list_add(&words, skopeo);
    string_list_add(&words, copy ? "copy" : "inspect");
    string_list_add(&words, copy ? "--remove-signatures" : "--raw");
    string_list_add(&words, "--retry-times=2");
    if (image_name_is_on_loopback(import->name))
        string_list_add(&words, copy ? "--src-tls-verify=false" : "--tls-verify=false");
    string_list_add(&words, remote);
    /* A conversion to OCI's format would lose the HEALTHCHECK. */
    if (copy)
        string_list_add(&words, "dir:layout");
    if (external_run(import, &(struct external){words.items, copy, .output = manifest}, error))
        return true;
    error_prepend(error, "cannot pull %s", import->name);
    return copy ? false
                : fail_remedy(error,
                              "check the name, and use `skopeo login` if the image is private");
}

bool import_from_registry(struct import *import, struct error *error)
{
    AUTO_FREE char *skopeo = tool_find("skopeo");
    if (!skopeo)
        return fail(error, "pulling needs skopeo; install it, or give `cordon image import` the "
                           "archive from `docker save`");
    AUTO_CLOSE int manifest = import_scratch_file(import, error);
    struct digest digest;
    import_show_progress(import, "asking the registry", 0, 0);
    if (manifest < 0 || !run_skopeo(import, skopeo, import->name, manifest, error) ||
        !import_hash(import, manifest, "asking the registry", &digest, error))
        return false;
    const char *wanted = strstr(import->name, "@sha256:");
    if (wanted && strcmp(wanted + strlen("@sha256:"), digest.hex) != 0)
        return fail(error,
                    "the registry's manifest has the wrong digest: sha256:%s; try another "
                    "registry",
                    digest.hex);

    /* By its digest, so that the tag cannot move meanwhile. */
    AUTO_FREE char *repository = image_name_repository(import->name);
    AUTO_FREE char *pinned = heap_format("%s@sha256:%s", repository, digest.hex);
    AUTO_FREE char *source = heap_format("pulled from %s", pinned);
    bool found;
    return import_identify(import, source, pinned, &found, error) &&
           (found || (run_skopeo(import, skopeo, pinned, -1, error) &&
                      import_from_work_folder(import, "layout", -1, error)));
}
