#include "lib/base/digest.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/text.h"

struct hasher hasher_start(void)
{
    struct hasher hasher;
    SHA256_Init(&hasher.context);
    return hasher;
}

void hasher_add(struct hasher *hasher, const void *bytes, size_t size)
{
    SHA256_Update(&hasher->context, bytes, size);
}

void hasher_add_entry(struct hasher *hasher, unsigned mode, const struct digest *content,
                      const char *path)
{
    const char *kind = S_ISDIR(mode)    ? "folder"
                       : S_ISLNK(mode)  ? "link"
                       : mode & S_IXUSR ? "program"
                                        : "file";
    char head[96];
    int length = snprintf(head, sizeof head, "%s %s ", kind, content ? content->hex : "-");
    hasher_add(hasher, head, (size_t)length);
    hasher_add(hasher, path, strlen(path) + 1);
}

struct digest hasher_finish(struct hasher *hasher)
{
    unsigned char raw[SHA256_DIGEST_LENGTH];
    struct digest digest;
    SHA256_Final(raw, &hasher->context);
    text_hex(digest.hex, raw, sizeof raw);
    return digest;
}

struct digest digest_of(const void *bytes, size_t size)
{
    struct hasher hasher = hasher_start();
    hasher_add(&hasher, bytes, size);
    return hasher_finish(&hasher);
}

bool digest_of_file(int fd, struct digest *digest)
{
    struct hasher hasher = hasher_start();
    char block[65536];
    ssize_t size;
    while ((size = read(fd, block, sizeof block)) > 0)
        hasher_add(&hasher, block, (size_t)size);
    *digest = hasher_finish(&hasher);
    return size == 0;
}

bool digest_parse(const char *text, struct digest *digest)
{
    size_t length = strspn(text, "0123456789abcdef");
    if (length != sizeof digest->hex - 1 || text[length])
        return false;
    memcpy(digest->hex, text, sizeof digest->hex);
    return true;
}
