#include "lib/formats/image_name.h"

#include <arpa/inet.h>
#include <string.h>

#include "lib/base/digest.h"
#include "lib/base/heap.h"
#include "lib/base/path.h"

#define DIGITS "0123456789"
#define LOWER DIGITS "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

#define LIBRARY "library/"
#define DEFAULT_REGISTRY "docker.io/"

static const char *const default_hosts[] = {DEFAULT_REGISTRY, "index." DEFAULT_REGISTRY};

enum { REPOSITORY_LENGTH_MAX = 255, TAG_LENGTH_MAX = 128 };

static bool consists_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

/* The first component is a host only if it could not be part of a path. 0 if there is none. */
static size_t host_length(const char *repository)
{
    size_t length = strcspn(repository, "/");
    bool is_host = strcspn(repository, ".:") < length || strncmp(repository, "localhost/", 10) == 0;
    return repository[length] && is_host ? length : 0;
}

static bool is_host(const char *host, size_t length)
{
    size_t used = strspn(host, LOWER UPPER ".-");
    if (host[0] == '[') {
        used = 1 + strspn(host + 1, DIGITS "abcdef:");
        if (host[used++] != ']')
            return false;
    } else if (!strspn(host, LOWER UPPER)) {
        return false;
    }
    return used == length || (host[used] == ':' && used + 1 < length &&
                              used + 1 + strspn(host + used + 1, DIGITS) == length);
}

/* Words, parted by a slash, a dot, one or two underscores, or any number of dashes. */
static bool is_path(const char *path)
{
    for (size_t word; (word = strspn(path, LOWER));) {
        path += word;
        if (!*path)
            return true;
        if (strncmp(path, "__", 2) == 0)
            path += 2;
        else
            path += strchr("/._", *path) ? 1 : strspn(path, "-");
    }
    return false;
}

static const char *find_fault(const char *repository, const char *tag, const char *digest)
{
    struct digest parsed;
    size_t host = host_length(repository);
    if (digest && (strncmp(digest, "sha256:", 7) != 0 || !digest_parse(digest + 7, &parsed)))
        return "after @, write sha256: and 64 hex digits";
    if (!consists_of(tag, LOWER UPPER "_.-") || strchr(".-", *tag) || strlen(tag) > TAG_LENGTH_MAX)
        return "write a tag of up to 128 letters, digits, dots, dashes and underscores";
    if (strlen(repository) > REPOSITORY_LENGTH_MAX)
        return "keep it to 255 characters before the tag";
    if ((host && !is_host(repository, host)) || !is_path(repository + host + (host > 0)))
        return "write one in lower case, like alpine, team/app:1.2 or registry.example.com/app";
    return NULL;
}

/* The default registry keeps the images of one word under library/. */
static const char *without_library(const char *path)
{
    return strncmp(path, LIBRARY, strlen(LIBRARY)) == 0 && !strchr(path + strlen(LIBRARY), '/')
               ? path + strlen(LIBRARY)
               : path;
}

char *image_name_repository(const char *name)
{
    char *repository = heap_format("%.*s", (int)strcspn(name, "@"), name);
    *strchrnul(path_name(repository), ':') = '\0';
    return repository;
}

/* As it is written, but for its tag, and for library/ where it has no host. */
static char *spell_out(const char *name, struct error *error)
{
    AUTO_FREE char *repository = image_name_repository(name);
    const char *rest = name + strlen(repository);
    const char *at = strchr(rest, '@');
    AUTO_FREE char *tag = *rest == ':' ? heap_format("%.*s", (int)strcspn(rest + 1, "@"), rest + 1)
                                       : heap_string("latest");
    const char *fault = find_fault(repository, tag, at ? at + 1 : NULL);
    if (fault) {
        error_set(error, "%.400s is not an image's name; %s", name, fault);
        return NULL;
    }
    const char *shortest = without_library(repository);
    return at ? heap_format("%s%s", shortest, at) : heap_format("%s:%s", shortest, tag);
}

char *image_name_canonical(const char *name, struct error *error)
{
    AUTO_FREE char *spelled = spell_out(name, error);
    for (size_t i = 0; spelled && i < COUNT_OF(default_hosts); i++) {
        if (strncmp(spelled, default_hosts[i], strlen(default_hosts[i])) != 0)
            continue;
        /* The host stays where the rest would be another image's name. */
        const char *path = spelled + strlen(default_hosts[i]);
        if (!host_length(path) && !image_name_is_reserved(path))
            return heap_string(without_library(path));
    }
    return spelled ? heap_string(spelled) : NULL;
}

char *image_name_in_full(const char *name)
{
    return heap_format("%s%s%s", host_length(name) ? "" : DEFAULT_REGISTRY,
                       strchr(name, '/') ? "" : LIBRARY, name);
}

bool image_name_spellings(const char *name, struct string_list *spellings, struct error *error)
{
    AUTO_FREE char *written = spell_out(name, error);
    AUTO_FREE char *canonical = image_name_canonical(name, error);
    if (!canonical)
        return false;
    string_list_add(spellings, written);
    string_list_add(spellings, canonical);
    bool has_others = !host_length(canonical) && !image_name_is_reserved(canonical);
    for (size_t i = 0; has_others && i < COUNT_OF(default_hosts); i++) {
        AUTO_FREE char *plain = heap_format("%s%s", default_hosts[i], canonical);
        AUTO_FREE char *in_library = heap_format("%s" LIBRARY "%s", default_hosts[i], canonical);
        if (!strchr(canonical, '/'))
            string_list_add(spellings, in_library);
        string_list_add(spellings, plain);
    }
    return true;
}

bool image_name_is_reserved(const char *name)
{
    return strncmp(name, "cordon/", 7) == 0;
}

bool image_name_is_on_loopback(const char *name)
{
    AUTO_FREE char *host = heap_format("%.*s", (int)strcspn(name, ":/"), name);
    struct in_addr address;
    if (!host_length(name))
        return false;
    return strcmp(host, "localhost") == 0 || strncmp(name, "[::1]", 5) == 0 ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
}
