#include "host/container/binds.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/share_sections.h"
#include "lib/protocol/staging.h"

#define GIVEN_SIZE_MAX (4 * MIB)

#define BY_ID "*/" ENGINES_ID
#define BY_POD "*/pods/" HEX8 "*"

enum treatment { AS_SHARE, AS_FILE, AS_PROGRAM, AS_MESSAGE, AS_MEMORY, LEFT_OUT };

/* A destination alone does not make a file the engine's: anyone can ask for one there. */
static const struct {
    const char *destination, *source;
    enum treatment treatment;
} engines_own[] = {
    {"/etc/hosts", BY_ID "?(/userdata)/hosts", AS_FILE},
    {"/etc/hosts", BY_POD "/etc-hosts", AS_FILE},
    {"/etc/hostname", BY_ID "?(/userdata)/hostname", AS_FILE},
    {"/etc/resolv.conf", BY_ID "?(/userdata)/resolv.conf", AS_FILE},
    {"/etc/@(passwd|group|localtime)", BY_ID "/userdata/@(passwd|group|localtime)", AS_FILE},
    {"/run/.containerenv", BY_ID "/userdata/.containerenv", AS_FILE},
    {"@(/run/podman-init|/dev/init|?(/usr)/sbin/docker-init)",
     "*/@(catatonit|docker-init|tini|tini-static)", AS_PROGRAM},
    {"*", BY_POD "/containers/*/" HEX8, AS_MESSAGE},
    {"/dev/shm", "@(" BY_ID "?(/userdata|/mounts)/shm|/dev/shm)", AS_MEMORY},
    {"/run/secrets", BY_ID "/userdata/run/secrets", LEFT_OUT},
};

struct request {
    struct plan *plan;
    char *source; /* resolved */
    const char *destination;
    bool writable;
    int fd;
    struct stat status;
};

static bool matches(const char *pattern, const char *path)
{
    return fnmatch(pattern, path, FNM_EXTMATCH) == 0;
}

static struct policy_share *find_declared(const struct request *request)
{
    const struct plan *plan = request->plan;
    for (size_t i = 0; i < plan->declared_count; i++)
        if (strcmp(plan->declared[i].path, request->destination) == 0)
            return &plan->declared[i];
    return NULL;
}

/* Wherever a pod has it mounted, the kubelet projects it. */
static bool is_token(const struct request *request)
{
    return matches("?(/var)/run/secrets/kubernetes.io/serviceaccount?(/*)", request->destination) ||
           matches("*/@(kubernetes.io~projected|volume-subpaths)/kube-api-access-*",
                   request->source) ||
           (matches("*/kubernetes.io~projected/*", request->source) &&
            faccessat(request->fd, "token", F_OK, AT_SYMLINK_NOFOLLOW) == 0);
}

static enum treatment choose(const struct request *request, bool is_allowed)
{
    mode_t mode = request->status.st_mode;
    if (find_declared(request))
        return AS_SHARE;
    if (is_token(request))
        return LEFT_OUT;
    for (size_t i = 0; i < COUNT_OF(engines_own); i++) {
        enum treatment treatment = engines_own[i].treatment;
        if (!matches(engines_own[i].destination, request->destination) ||
            !matches(engines_own[i].source, request->source) ||
            !(treatment >= AS_MEMORY ? S_ISDIR(mode) : S_ISREG(mode)))
            continue;
        /* A pod's termination message is shared only as any other bind can be. */
        if (treatment == AS_MESSAGE)
            return is_allowed || request->status.st_size > 0 ? AS_SHARE : AS_FILE;
        if (treatment != AS_PROGRAM || (mode & (S_IROTH | S_IXOTH)) == (S_IROTH | S_IXOTH))
            return treatment;
    }
    return AS_SHARE;
}

static bool give(const struct request *request, struct error *error)
{
    AUTO_CLOSE int file = reopen_read_only(request->fd);
    AUTO_BUFFER struct buffer content = {0};
    if (file < 0 || !read_to_end(file, GIVEN_SIZE_MAX, &content))
        return fail_errno(error, "cannot read %s, which may have up to %s", request->source,
                          size_text(GIVEN_SIZE_MAX).text);
    step_encode(&(struct step){.kind = STEP_GIVE,
                               .path = request->destination,
                               .data = cursor_over(buffer_bytes(&content), content.length),
                               .flags = request->status.st_mode & 0777,
                               .modified = request->status.st_mtime},
                &request->plan->steps);
    return true;
}

static void replace_memory(const struct request *request)
{
    /* The sandbox's own is one for all of a pod. */
    if (request->plan->pause) {
        step_encode(&(struct step){.kind = STEP_MEMORY, .path = request->destination},
                    &request->plan->steps);
        return;
    }
    struct statfs system;
    bool is_sized = fstatfs(request->fd, &system) == 0 && system.f_type == TMPFS_MAGIC;
    AUTO_FREE char *size =
        is_sized ? heap_format("size=%lu", system.f_blocks * (unsigned long)system.f_bsize)
                 : heap_string("");
    step_encode(&(struct step){.kind = STEP_MOUNT,
                               .path = request->destination,
                               .text = "tmpfs",
                               .data = cursor_over(size, strlen(size))},
                &request->plan->steps);
}

static bool check_allowed(const char *source, bool *is_allowed, struct error *error)
{
    AUTO_STRINGS struct string_list folders = {0};
    if (!ceiling_binds(CEILING_PATH, &folders, error))
        return false;
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *folder = realpath(folders.items[i], NULL);
        *is_allowed |= folder && path_within(source, folder);
    }
    return true;
}

static bool check_share(const struct request *request, bool is_allowed, struct error *error)
{
    const struct string_list *reserved = &request->plan->start.reserved;
    mode_t mode = request->status.st_mode;
    if (!S_ISREG(mode) && !S_ISDIR(mode))
        return fail(error,
                    "the bind of %s is refused: a %s cannot be shared with a VM; leave it out",
                    request->source,
                    S_ISSOCK(mode)   ? "socket"
                    : S_ISFIFO(mode) ? "pipe"
                                     : "device");
    if (!is_allowed)
        return fail(
            error,
            "the bind of %s is refused: it lies beneath none of the operator's folders; add "
            "`bind = FOLDER` under [host] in " CEILING_PATH,
            request->source);
    for (size_t i = 0; i < reserved->count; i++)
        if (path_within(request->source, reserved->items[i]) ||
            (request->writable && path_within(reserved->items[i], request->source)))
            return fail(error, "the bind of %s is refused: %s is Cordon's own; bind another folder",
                        request->source, reserved->items[i]);
    return true;
}

void bind_choose_key(struct bind *bind, const char *distinction)
{
    AUTO_FREE char *all =
        heap_format("%d %s %s", bind->share.is_writable, distinction, bind->share.from);
    snprintf(bind->key, sizeof bind->key, "%.16s", digest_of(all, strlen(all)).hex);
}

static void take_settings(struct policy_share *share, struct policy_share *declared)
{
    policy_share_free(share);
    *share = *declared;
    *declared = (struct policy_share){.path = heap_string("")};
}

/* Two containers of a pod that bind the same folder get the same share, and so the same locks. */
static bool share_bind(const struct request *request, struct error *error)
{
    struct plan *plan = request->plan;
    struct policy_share *declared = find_declared(request);
    if (plan->bind_count > POLICY_SECTIONS_MAX)
        return fail(error, "a container has at most %d binds; merge some", POLICY_SECTIONS_MAX);
    AUTO_FREE char *name = heap_format("bind:%s", request->destination);
    bool is_volume = matches(
        "@(*/volumes/*/_data|" BY_POD "/@(volumes|volume-subpaths|containers)/*)", request->source);
    struct bind *bind = ARRAY_PUSH(plan->binds, plan->bind_count);
    *bind = (struct bind){policy_share_new(name), is_volume ? SHARE_OF_VOLUME : SHARE_OF_BIND, ""};
    bind->share.path = heap_string(request->destination);
    bind->share.size = plan->policy.disk;
    if (declared)
        take_settings(&bind->share, declared);
    bind->share.from = heap_string(request->source);
    bind->share.is_writable = request->writable && (!declared || bind->share.is_writable);
    bind_choose_key(bind, declared ? bind->share.name : "");
    const struct credentials *user = &plan->process.credentials;
    step_encode(&(struct step){.kind = STEP_SHARE,
                               .path = request->destination,
                               .text = bind->key,
                               .data = cursor_over(bind->share.owner ?: "",
                                                   strlen(bind->share.owner ?: "")),
                               .uid = user->uid,
                               .gid = user->gid},
                &plan->steps);
    return true;
}

/* An engine passes the host's own for --network host. They mean nothing in a guest. */
static bool is_hosts_own(const char *source, const char *destination)
{
    return strcmp(source, destination) == 0 && matches("/etc/@(hosts|resolv.conf)", source);
}

static bool carry_out(struct request *request, enum treatment treatment, bool is_allowed,
                      struct error *error)
{
    if (treatment == AS_SHARE)
        return check_share(request, is_allowed, error) && share_bind(request, error);
    if (treatment == AS_MEMORY)
        replace_memory(request);
    return treatment >= AS_MEMORY || give(request, error);
}

static void request_close(struct request *request)
{
    descriptor_close(&request->fd);
}

bool bind_plan(struct plan *plan, const char *source, const char *destination, bool writable,
               bool *mounted, struct error *error)
{
    static const char *const words[] = {[AS_FILE] = "given",
                                        [AS_PROGRAM] = "given",
                                        [AS_MEMORY] = "replaced",
                                        [LEFT_OUT] = "left_out"};
    AUTO_FREE char *joined = path_join(plan->bundle, source);
    AUTO_FREE char *resolved = realpath(joined, NULL);
    __attribute__((cleanup(request_close))) struct request request = {
        plan, resolved, destination, writable, -1, {0}};
    /* What is opened is at the very path that is judged, whatever links come and go. */
    request.fd = resolved ? open_resolved(AT_FDCWD, resolved, O_PATH, 0, RESOLVE_NO_SYMLINKS) : -1;
    if (!*source || request.fd < 0 || fstat(request.fd, &request.status) < 0)
        return fail(error, "its source \"%s\" cannot be found; make it first", source);

    bool is_allowed = false;
    bool planned = check_allowed(resolved, &is_allowed, error);
    /* With a gateway, names are looked up there and nowhere else. */
    bool stays_out =
        is_hosts_own(source, destination) || (network_is_declared(&plan->policy.network) &&
                                              strcmp(destination, "/etc/resolv.conf") == 0);
    enum treatment treatment = stays_out ? LEFT_OUT : choose(&request, is_allowed);
    planned = planned && carry_out(&request, treatment, is_allowed, error);
    *mounted = treatment != LEFT_OUT;
    json_array_append_new(plan->bind_records, json_pack("{so so ss}", "source", json_text(resolved),
                                                        "destination", json_text(destination), "as",
                                                        words[treatment]
                                                            ?: writable ? "writable"
                                                                        : "read_only"));
    return planned;
}
