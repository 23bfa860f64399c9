#include "init/trust_stores.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/descriptor.h"

enum { STORE_SIZE_MAX = 16 * 1024 * 1024 };

/* The bundles of Debian and Alpine, Fedora, SUSE, and LibreSSL. */
const char *const trust_stores[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
    NULL,
};

bool trust_store_read(const char *path, struct buffer *text)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           read_file(AT_FDCWD, path, STORE_SIZE_MAX, text);
}

void trust_stores_add(const char *certificate, struct buffer *first)
{
    for (const char *const *path = trust_stores; *path; path++) {
        AUTO_BUFFER struct buffer text = {0};
        /* Another of its names may have led to it already. */
        if (!trust_store_read(*path, &text) || strstr(buffer_text(&text), certificate))
            continue;
        if (first && first->length == 0)
            buffer_add(first, buffer_bytes(&text), text.length);
        AUTO_CLOSE int store = open(*path, O_WRONLY | O_APPEND | O_CLOEXEC);
        write_all(store, certificate, strlen(certificate));
    }
}
