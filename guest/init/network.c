#include "init/network.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/path.h"
#include "init/system.h"
#include "protocol/network.h"

enum { STORE_SIZE_MAX = 16 * 1024 * 1024 };

/* The bundles of Debian and Alpine, Fedora, SUSE, and LibreSSL. */
static const char *const trust_stores[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
};

/* Adds to the store, unless another of its names has led to that already; and to `bundle`. */
static void add_to_store(const char *path, const char *certificate, struct buffer *bundle)
{
    AUTO_BUFFER struct buffer text = {0};
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        !read_file(AT_FDCWD, path, STORE_SIZE_MAX, &text) ||
        strstr(buffer_text(&text), certificate))
        return;
    if (bundle->length == 0)
        buffer_add(bundle, buffer_bytes(&text), text.length);
    AUTO_CLOSE int store = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    write_all(store, certificate, strlen(certificate));
}

static bool trust(const char *ca, struct error *error)
{
    AUTO_FREE char *certificate = heap_format("\n%s", ca);
    AUTO_BUFFER struct buffer bundle = {0};
    for (size_t i = 0; i < COUNT_OF(trust_stores); i++)
        add_to_store(trust_stores[i], certificate, &bundle);
    buffer_add_text(&bundle, certificate);
    /* These two keep it in the stores when a package has those made again. */
    static const char *const sources[] = {"/usr/local/share/ca-certificates",
                                          "/etc/pki/ca-trust/source/anchors"};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        AUTO_FREE char *path = path_join(sources[i], "cordon.crt");
        if (access(sources[i], F_OK) == 0 && !system_write_file(path, ca, error))
            return false;
    }
    return system_write_file(GUEST_CA_FILE, ca, error) &&
           system_write_file(GUEST_CA_BUNDLE, buffer_text(&bundle), error);
}

bool network_set_up(const struct setup_request *request, struct error *error)
{
    if (!request->address)
        return true;
    write_setting(AT_FDCWD, "/proc/sys/net/ipv6/conf/eth0/disable_ipv6", "1");
    return system_raise_ethernet(request->address, NETWORK_MASK, NETWORK_GATEWAY, NETWORK_GATEWAY,
                                 error) &&
           (!*request->ca || trust(request->ca, error));
}
