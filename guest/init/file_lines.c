#include "init/file_lines.h"

#include <grp.h>
#include <linux/limits.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "lib/base/heap.h"

void line_add_word(const char *word)
{
    putchar(' ');
    for (; *word; word++)
        printf(*word > ' ' && *word < 0x7f && *word != '%' ? "%c" : "%%%02X", (unsigned char)*word);
}

static void add_name(const char *database, unsigned id, bool is_group)
{
    FILE *file = fopen(database, "re");
    const char *name = NULL;
    for (struct group *each; file && is_group && !name && (each = fgetgrent(file));)
        name = each->gr_gid == id ? each->gr_name : NULL;
    for (struct passwd *each; file && !is_group && !name && (each = fgetpwent(file));)
        name = each->pw_uid == id ? each->pw_name : NULL;
    AUTO_FREE char *number = heap_format("%u", id);
    line_add_word(name ?: number);
    if (file)
        fclose(file);
}

void for_each_note(const char *path, void (*visit)(const char *path, const char *name))
{
    static char names[XATTR_LIST_MAX];
    ssize_t size = listxattr(path, names, sizeof names);
    for (const char *name = names; name - names < size; name += strlen(name) + 1)
        if (strncmp(name, NOTE_PREFIX, strlen(NOTE_PREFIX)) == 0)
            visit(path, name);
}

static void add_note(const char *path, const char *name)
{
    static char value[XATTR_SIZE_MAX + 1];
    ssize_t size = getxattr(path, name, value, XATTR_SIZE_MAX);
    if (size < 0)
        return;
    value[size] = '\0';
    line_add_word(name + strlen(NOTE_PREFIX));
    line_add_word(value);
}

bool line_add_entry(const char *path)
{
    struct stat own, target;
    if (lstat(path, &own) < 0)
        return false;
    AUTO_FREE char *resolved = S_ISLNK(own.st_mode) ? realpath(path, NULL) : NULL;
    line_add_word(path);
    printf(" %u %lld", own.st_mode, (long long)own.st_size);
    add_name("/etc/passwd", own.st_uid, false);
    add_name("/etc/group", own.st_gid, true);
    printf(" %lld.%09ld", (long long)own.st_mtim.tv_sec, own.st_mtim.tv_nsec);
    line_add_word(resolved ?: "");
    printf(" %u", stat(path, &target) == 0 ? target.st_mode : own.st_mode);
    for_each_note(path, add_note);
    return true;
}
