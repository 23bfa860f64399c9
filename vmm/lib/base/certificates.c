#include "lib/base/certificates.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/descriptor.h"

enum { BUNDLE_SIZE_MAX = 4 * 1024 * 1024 };

/* Those of Debian and Alpine, Fedora, SUSE, and LibreSSL. */
const char *const certificate_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
    NULL,
};

bool certificates_read(const char *path, struct buffer *text)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           read_file(AT_FDCWD, path, BUNDLE_SIZE_MAX, text);
}

const char *certificates_read_bundle(struct buffer *text)
{
    for (const char *const *path = certificate_bundles; *path; path++) {
        if (certificates_read(*path, text) && strstr(buffer_text(text), "-----BEGIN "))
            return *path;
        buffer_free(text);
    }
    return NULL;
}
