#include "init/trust_stores.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "init/java_stores.h"
#include "init/system.h"
#include "init/trust_variables.h"
#include "lib/base/certificates.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/request.h"

#define PEM_END "-----END CERTIFICATE-----\n"

/* certifi heeds no variable, and may be installed anywhere at any time. So this is found first, and
 * hands over to the real one. It is Python 2 as well. */
static const char certifi[] =
    "import sys\n"
    "own, path = sys.modules.pop('certifi'), sys.path[:]\n"
    "sys.path[:] = [folder for folder in path if folder != '" GUEST_PYTHON_FOLDER "']\n"
    "try:\n"
    "    import certifi.core\n"
    "finally:\n"
    "    sys.path[:] = path\n"
    "for module in certifi, certifi.core:\n"
    "    module.where = lambda: '" GUEST_CA_BUNDLE "'\n"
    "    module.contents = lambda: open('" GUEST_CA_BUNDLE "').read()\n";

void trust_stores_add(const char *certificate)
{
    for (const char *const *path = certificate_bundles; *path; path++) {
        AUTO_BUFFER struct buffer text = {0};
        /* Another of its names may have led to it already. */
        if (!certificates_read(*path, &text) || strstr(buffer_text(&text), certificate))
            continue;
        AUTO_CLOSE int store = open(*path, O_WRONLY | O_APPEND | O_CLOEXEC);
        write_all(store, certificate, strlen(certificate));
    }
}

void trust_stores_remove(const char *certificate)
{
    for (const char *const *path = certificate_bundles; *path; path++) {
        AUTO_BUFFER struct buffer text = {0};
        char *found =
            certificates_read(*path, &text) ? strstr(buffer_text(&text), certificate) : NULL;
        if (!found)
            continue;
        AUTO_CLOSE int store = open(*path, O_WRONLY | O_TRUNC | O_CLOEXEC);
        const char *rest = found + strlen(certificate);
        write_all(store, buffer_bytes(&text), (size_t)(found - buffer_text(&text)));
        write_all(store, rest, strlen(rest));
    }
}

static bool link_to(const char *target, const char *path, struct error *error)
{
    AUTO_FREE char *folder = path_parent(path);
    unlink(path);
    return (make_folders(folder, 0755) && symlink(target, path) == 0) ||
           fail_errno(error, "cannot write %s in the guest", path);
}

/* These keep it in the stores when a package has those made again, or for the first time. */
static bool add_to_sources(const char *ca, struct error *error)
{
    static const char *const others[] = {"/etc/pki/ca-trust/source/anchors",
                                         "/etc/pki/trust/anchors"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        AUTO_FREE char *path = path_join(others[i], "cordon.crt");
        if (access(others[i], F_OK) == 0 && !system_write_file(path, ca, error))
            return false;
    }
    return system_write_file("/usr/local/share/ca-certificates/cordon.crt", ca, error);
}

bool trust_stores_install(const char *given, struct error *error)
{
    const char *end = strstr(given, PEM_END), *others = end ? end + strlen(PEM_END) : "";
    AUTO_FREE char *ca = heap_format("%.*s", (int)(strlen(given) - strlen(others)), given);
    AUTO_FREE char *addition = heap_format("\n%s", ca);
    AUTO_BUFFER struct buffer text = {0};
    const char *bundle = certificates_read_bundle(&text);
    if (!bundle && !system_write_file(bundle = certificate_bundles[0], others, error))
        return false;
    trust_stores_add(addition);
    /* The link lets the programs that are sent there see the CAs that the task adds. */
    return system_write_file(GUEST_CA_FILE, ca, error) && link_to(bundle, GUEST_CA_BUNDLE, error) &&
           link_to(GUEST_CA_FILE, "/etc/ssl/certs/" AUTHORITY_HASHED_NAME, error) &&
           add_to_sources(ca, error) &&
           system_write_file(GUEST_PYTHON_FOLDER "/certifi.py", certifi, error) &&
           (java_stores_add(ca) || java_store_make(error));
}
