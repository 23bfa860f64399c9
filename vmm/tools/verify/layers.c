/* What /proc shows of each layer of one thread's jail. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/jail/landlock.h"
#include "tools/verify/checks.h"
#include "tools/verify/jails.h"

enum { PROC_FILE_MAX = 16 << 20 };

bool proc_number(int folder, const char *path, const char *key, int base, uint64_t *number)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *start = heap_format("\n%s:", key);
    if (!read_file(folder, path, PROC_FILE_MAX, &text))
        return false;
    const char *line = strstr(buffer_text(&text), start);
    *number = line ? strtoull(line + strlen(start), NULL, base) : 0;
    errno = ENODATA;
    return line;
}

static bool read_lines(int folder, const char *path, struct string_list *lines)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!read_file(folder, path, PROC_FILE_MAX, &text))
        return false;
    char *rest = buffer_text(&text);
    for (char *line; (line = strsep(&rest, "\n"));)
        if (*line)
            string_list_add(lines, line);
    return true;
}

static enum sight compare_words(const struct look *look)
{
    return strcmp(look->declared.message, look->found.message) == 0 ? SIGHT_AS_DECLARED
                                                                    : SIGHT_DIFFERENT;
}

/* Root does without one where the host gives it none. */
static bool needs_user_namespace(void)
{
    static enum { UNKNOWN, NEEDED, SPARED } answer;
    if (answer == UNKNOWN && geteuid() == 0) {
        int status = 0;
        pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);
        if (child == 0)
            _exit(!write_setting(AT_FDCWD, "/proc/self/uid_map", "0 0 1"));
        answer = child > 0 && waitpid(child, &status, 0) == child && status == 0 ? NEEDED : SPARED;
    }
    return answer != SPARED;
}

enum sight look_at_namespaces(struct look *look)
{
    static const char *const kinds[] = {"user", "mnt", "net", "pid", "ipc", "uts", "cgroup"};
    error_set(&look->declared, "its own:");
    error_set(&look->found, "its own:");
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        AUTO_FREE char *our_path = heap_format("/proc/self/ns/%s", kinds[i]);
        AUTO_FREE char *ours = read_link(AT_FDCWD, our_path);
        if (!ours && errno == ENOENT && strcmp(kinds[i], "user") == 0)
            continue;
        AUTO_FREE char *theirs = read_link(look->thread, our_path + strlen("/proc/self/"));
        if (!ours || !theirs)
            return SIGHT_HIDDEN;
        bool is_own = strcmp(ours, theirs) != 0;
        if (is_own)
            error_append(&look->found, " %s", kinds[i]);
        if (strcmp(kinds[i], "user") == 0
                ? is_own || (needs_user_namespace() &&
                             (look->process->role != ROLE_SHARE || geteuid() != 0))
                : strcmp(kinds[i], "net") != 0 || look->process->role != ROLE_DIAL)
            error_append(&look->declared, " %s", kinds[i]);
    }
    return compare_words(look);
}

/* Each must be the very folder that the policy names, and writable only if that says so. */
static enum sight look_at_shares(struct look *look, int root, const struct string_list *entries)
{
    enum { CONFINED = ST_NOSUID | ST_NODEV | ST_NOEXEC };
    const struct policy *policy = sandbox_plan(look->process->sandbox)->policy;
    AUTO_CLOSE int folder = openat(root, &SHARES_FOLDER[1], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct string_list keys = {0};
    if (folder < 0 || !list_folder(folder, &keys))
        return SIGHT_HIDDEN;
    error_set(&look->declared, "%zu shared", policy->share_count);
    error_set(&look->found, "%zu shared", keys.count + entries->count - 1);
    for (size_t i = 0; i < policy->share_count; i++) {
        const struct policy_share *share = &policy->shares[i];
        AUTO_FREE char *key = heap_format("%zu", i);
        AUTO_CLOSE int top = openat(folder, key, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        struct stat theirs, ours;
        struct statvfs system = {0};
        bool is_same = fstat(top, &theirs) == 0 && fstatvfs(top, &system) == 0 &&
                       stat(share->from, &ours) == 0 && theirs.st_dev == ours.st_dev &&
                       theirs.st_ino == ours.st_ino && (system.f_flag & CONFINED) == CONFINED;
        error_append(&look->declared, ", %s %s", share->name,
                     share->is_writable ? "writable" : "read-only");
        error_append(&look->found, ", %s %s", is_same ? share->name : "another",
                     system.f_flag & ST_RDONLY ? "read-only" : "writable");
    }
    return compare_words(look);
}

enum sight look_at_root(struct look *look)
{
    AUTO_STRINGS struct string_list entries = {0};
    AUTO_STRINGS struct string_list mounts = {0};
    struct statvfs system;
    struct stat top, working;
    AUTO_CLOSE int root = openat(look->thread, "root", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0 || !list_folder(root, &entries) || fstatvfs(root, &system) < 0 ||
        fstat(root, &top) < 0 || fstatat(look->thread, "cwd", &working, 0) < 0 ||
        !read_lines(look->thread, "mountinfo", &mounts))
        return SIGHT_HIDDEN;
    if (look->process->role == ROLE_SHARE)
        return look_at_shares(look, root, &entries);
    error_set(&look->declared, "0 entries, 1 mount, read-only");
    error_set(&look->found, "%zu entries, %zu mount%s, %s", entries.count, mounts.count,
              mounts.count == 1 ? "" : "s", system.f_flag & ST_RDONLY ? "read-only" : "writable");
    if (working.st_dev != top.st_dev || working.st_ino != top.st_ino)
        error_append(&look->found, ", and it works in another folder");
    return compare_words(look);
}

/* A tunnel driver, once loaded, puts one of these in every namespace. */
static bool is_in_every_namespace(const char *name)
{
    static const char *const names[] = {"lo",      "tunl0", "gre0",     "gretap0", "erspan0",
                                        "ip_vti0", "sit0",  "ip6_vti0", "ip6tnl0", "ip6gre0"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

enum sight look_at_interfaces(struct look *look)
{
    enum { HEADINGS = 2 };
    AUTO_STRINGS struct string_list lines = {0};
    AUTO_STRINGS struct string_list addresses = {0};
    if (!read_lines(look->thread, "net/dev", &lines) ||
        !read_lines(look->thread, "net/fib_trie", &addresses) ||
        (!read_lines(look->thread, "net/if_inet6", &addresses) && errno != ENOENT))
        return SIGHT_HIDDEN;
    AUTO_STRINGS struct string_list names = {0};
    bool all_dormant = addresses.count == 0;
    for (size_t i = HEADINGS; i < lines.count; i++) {
        char *name = lines.items[i] + strspn(lines.items[i], " ");
        *strchrnul(name, ':') = '\0';
        string_list_add(&names, name);
        all_dormant &= is_in_every_namespace(name);
    }
    AUTO_FREE char *listed = list_text(&names);
    error_set(&look->declared, "lo, with no address or route");
    error_set(&look->found, "%s, with %s", listed,
              addresses.count == 0 ? "no address or route" : "addresses");
    return all_dormant ? SIGHT_AS_DECLARED : SIGHT_DIFFERENT;
}

enum sight look_at_capabilities(struct look *look)
{
    static const char *const sets[] = {"CapEff", "CapPrm", "CapInh", "CapAmb", "CapBnd"};
    /* With no user namespace, only root can empty the last; no_new_privs keeps it from use. */
    size_t count = COUNT_OF(sets) - sandbox_plan(look->process->sandbox)->waivers.namespaces;
    AUTO_STRINGS struct string_list held = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t set;
        if (!proc_number(look->thread, "status", sets[i], 16, &set))
            return SIGHT_HIDDEN;
        if (set &
            ~(look->process->role == ROLE_SHARE && i < 2 ? (uint64_t)CAPABILITIES_OVER_FILES : 0))
            list_add_format(&held, "%s %#" PRIx64, sets[i], set);
    }
    AUTO_FREE char *text = list_text(&held);
    const char *but = look->process->role == ROLE_SHARE ? ", but those over its shares' files" : "";
    error_set(&look->declared, "none%s", but);
    error_set(&look->found, "%s%s", text, but);
    return compare_words(look);
}

enum sight look_at_no_new_privs(struct look *look)
{
    uint64_t set;
    if (!proc_number(look->thread, "status", "NoNewPrivs", 10, &set))
        return SIGHT_HIDDEN;
    error_set(&look->declared, "set");
    error_set(&look->found, "%s", set ? "set" : "not set");
    return compare_words(look);
}

/* A filter that Cordon itself is under, as in a container, is inherited and does not count. */
enum sight look_at_seccomp(struct look *look)
{
    uint64_t ours, theirs;
    if (!proc_number(AT_FDCWD, "/proc/self/status", "Seccomp_filters", 10, &ours) ||
        !proc_number(look->thread, "status", "Seccomp_filters", 10, &theirs))
        return SIGHT_HIDDEN;
    error_set(&look->declared, "a filter of its own");
    error_set(&look->found, "%s filter of its own", theirs > ours ? "a" : "no");
    return compare_words(look);
}

enum sight look_at_core_limit(struct look *look)
{
    static const char key[] = "Max core file size";
    AUTO_BUFFER struct buffer text = {0};
    if (!read_file(look->thread, "limits", PROC_FILE_MAX, &text))
        return SIGHT_HIDDEN;
    const char *line = strstr(buffer_text(&text), key);
    const char *values = line ? line + strlen(key) : "";
    bool both_zero = strncmp(values + strspn(values, " 0"), "bytes", strlen("bytes")) == 0;
    error_set(&look->declared, "none");
    error_set(&look->found, "%s", both_zero ? "none" : "allowed");
    return compare_words(look);
}
