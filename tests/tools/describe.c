/* Usage: describe tree FOLDER | describe rights
 * Prints all that a tree says of each path, or the rights with which this program runs. It is
 * static, so it can be the only program of an image. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static void print_checksum(const char *path)
{
    AUTO_BUFFER struct buffer content = {0};
    INVARIANT(read_file(AT_FDCWD, path, 64 << 20, &content));
    uint64_t sum = 0;
    for (size_t i = 0; i < content.length; i++)
        sum = sum * 1000003 + buffer_bytes(&content)[i];
    printf(" bytes=%zu sum=%" PRIx64, content.length, sum);
}

static void print_attributes(const char *path)
{
    char names[1024], value[256], hex[2 * sizeof value + 1];
    ssize_t length = llistxattr(path, names, sizeof names);
    for (const char *name = names; name - names < length; name += strlen(name) + 1) {
        ssize_t size = lgetxattr(path, name, value, sizeof value);
        INVARIANT(size >= 0);
        text_hex(hex, value, (size_t)size);
        if (strcmp(name, "security.selinux") != 0)
            printf(" %s=%s", name, hex);
    }
}

static void print_tree(const char *path)
{
    struct stat status;
    if (!strcmp(path, "./dev") || !strcmp(path, "./proc") || !strcmp(path, "./sys"))
        return;
    INVARIANT(lstat(path, &status) == 0);
    AUTO_FREE char *target = read_link(AT_FDCWD, path);
    printf("%s\t%lu\tmode=%o owner=%u:%u time=%ld device=%lx target=%s", path + 1, status.st_ino,
           status.st_mode, status.st_uid, status.st_gid, status.st_mtime, status.st_rdev,
           target ?: "");
    if (!S_ISDIR(status.st_mode))
        printf(" links=%lu", (unsigned long)status.st_nlink);
    if (S_ISREG(status.st_mode))
        print_checksum(path);
    print_attributes(path);
    putchar('\n');
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_STRINGS struct string_list names = {0};
    INVARIANT(!S_ISDIR(status.st_mode) || list_folder(folder, &names));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        print_tree(inner);
    }
}

int main(int argc, char **argv)
{
    if (argc == 3 && chdir(argv[2]) == 0) {
        print_tree(".");
        return 0;
    }
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    printf("uid=%u euid=%u capabilities=%x\n", getuid(), geteuid(), sets[0].effective);
    return argc != 2;
}
