#include "init/account.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/descriptor.h"

static void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

#define AUTO_FILE __attribute__((cleanup(close_file)))

static FILE *open_beneath(const char *root, const char *path)
{
    AUTO_CLOSE int folder = open(root, O_PATH | O_CLOEXEC);
    int fd = open_resolved(folder, path, O_RDONLY | O_NONBLOCK, 0, RESOLVE_IN_ROOT);
    return fd < 0 ? NULL : fdopen(fd, "r");
}

static bool parse_id(const char *text, unsigned *id)
{
    size_t digits = strspn(text, "0123456789");
    unsigned long long value = strtoull(text, NULL, 10);
    *id = (unsigned)value;
    return digits > 0 && !text[digits] && value < UINT32_MAX;
}

/* Leaves the user's name in `name`, if the user has one. */
static bool find_user(const char *root, const char *user, struct account *account, char **name)
{
    bool numeric = parse_id(user, &account->uid);
    AUTO_FILE FILE *file = open_beneath(root, "/etc/passwd");
    for (const struct passwd *entry; file && (entry = fgetpwent(file));) {
        if (numeric ? entry->pw_uid != account->uid : strcmp(entry->pw_name, user) != 0)
            continue;
        account->uid = entry->pw_uid;
        account->gid = entry->pw_gid;
        snprintf(account->home, sizeof account->home, "%s", entry->pw_dir);
        *name = heap_string(entry->pw_name);
        return true;
    }
    return numeric || strcmp(user, "root") == 0;
}

static bool find_group(const char *root, const char *group, gid_t *gid, struct error *error)
{
    if (parse_id(group, gid))
        return true;
    AUTO_FILE FILE *file = open_beneath(root, "/etc/group");
    for (const struct group *entry; file && (entry = fgetgrent(file));) {
        if (strcmp(entry->gr_name, group) == 0) {
            *gid = entry->gr_gid;
            return true;
        }
    }
    return fail(error,
                "the image has no group named %s; name one in its /etc/group, or give a number",
                group);
}

static void add_memberships(const char *root, const char *name, struct account *account)
{
    AUTO_FILE FILE *file = open_beneath(root, "/etc/group");
    for (const struct group *entry; file && (entry = fgetgrent(file));)
        for (char **member = entry->gr_mem; *member; member++)
            if (strcmp(*member, name) == 0 && account->group_count < COUNT_OF(account->groups))
                account->groups[account->group_count++] = entry->gr_gid;
}

bool account_find(const char *root, const char *spelling, struct account *account,
                  struct error *error)
{
    AUTO_FREE char *user = heap_string(spelling);
    AUTO_FREE char *name = NULL;
    char *group = strchr(user, ':');
    if (group)
        *group++ = '\0';
    *account = (struct account){.home = "/"};
    if (!find_user(root, *user ? user : "0", account, &name))
        return fail(error,
                    "the image has no user named %s; name one in its /etc/passwd, or give a number",
                    user);
    if (group && !find_group(root, group, &account->gid, error))
        return false;
    account->groups[account->group_count++] = account->gid;
    if (name && !group)
        add_memberships(root, name, account);
    return true;
}

bool account_add_group(const char *root, const char *group, struct account *account,
                       struct error *error)
{
    if (account->group_count == COUNT_OF(account->groups))
        return fail(error, "the user is in more than %zu groups; give it fewer",
                    COUNT_OF(account->groups));
    return find_group(root, group, &account->groups[account->group_count++], error);
}
