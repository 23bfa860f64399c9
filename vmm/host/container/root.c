#include "host/container/root.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/container/edits.h"
#include "host/container/layers.h"
#include "host/images/folder.h"
#include "host/images/sources.h"
#include "host/images/store.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/base/version.h"
#include "lib/formats/json.h"

#define NAME_PREFIX "oci-root/"

enum { ROOTS_KEPT = 32 };

static bool identify(struct hasher *hasher, const char *path, bool is_layer, struct error *error)
{
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statx status;
    if (folder < 0 ||
        statx(folder, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
        return fail_errno(error, "cannot read %s", path);
    if (is_layer && layer_is_engines(path)) {
        const int64_t identity[] = {(int64_t)status.stx_ino, status.stx_btime.tv_sec,
                                    status.stx_btime.tv_nsec, status.stx_ctime.tv_sec,
                                    status.stx_ctime.tv_nsec};
        hasher_add(hasher, path, strlen(path) + 1);
        hasher_add(hasher, identity, sizeof identity);
        return true;
    }
    AUTO_BUFFER struct buffer listing = {0};
    struct digest fingerprint;
    if (!folder_list(&(struct import){.quiet = true, .signals = -1}, folder, &listing, &fingerprint,
                     error))
        return fail_within(error, "%s", path);
    hasher_add(hasher, &fingerprint, sizeof fingerprint);
    return true;
}

/* Marks it as used, if it is there. */
static bool is_stored(const char *store, const char *name)
{
    AUTO_CLOSE int blob = -1;
    json_auto_t *record = store_open(store, name, &blob, &(struct error){0});
    AUTO_FREE char *path = store_record_path(store, name);
    utimensat(AT_FDCWD, path, NULL, 0);
    return record;
}

static void drop_least_used(const char *store)
{
    json_auto_t *records = json_array();
    const char *oldest = NULL;
    int64_t oldest_use = NEVER;
    size_t count = 0;
    store_list(store, records, &(struct error){0});
    for (size_t i = 0; i < json_array_size(records); i++) {
        const char *name = record_text(json_array_get(records, i), "name");
        AUTO_FREE char *path = store_record_path(store, name);
        struct stat status;
        if (strncmp(name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0 || stat(path, &status) < 0)
            continue;
        int64_t use = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
        count++;
        if (use < oldest_use) {
            oldest = name;
            oldest_use = use;
        }
    }
    if (count > ROOTS_KEPT && store_remove(oldest, &(struct error){0}))
        drop_least_used(store);
}

/* For this process alone, the root then shows only the shared layers. They are named by their
 * descriptors, as the options must fit in a page. */
static bool uncover(const char *root, struct layers *layers, struct error *error)
{
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        chdir("/proc/self/fd") < 0)
        return fail_errno(error, "cannot make a mount namespace, to read the image's layers in");
    buffer_add_text(&layers->options, "lowerdir");
    for (size_t i = 0; i < layers->shared.count; i++) {
        AUTO_FREE char *number =
            heap_format("%c%d", i ? ':' : '=', open(layers->shared.items[i], O_PATH | O_CLOEXEC));
        buffer_add_text(&layers->options, number);
    }
    return mount("overlay", root, "overlay", MS_RDONLY, buffer_text(&layers->options)) == 0 ||
           fail_errno(error, "cannot mount the image's layers");
}

/* Containers of one image often start together, and all but one wait here. */
static void take_turn(const char *name)
{
    AUTO_FREE char *cache = place_of_cache(&(struct error){0});
    AUTO_FREE char *path = heap_format("%s/roots.lock", cache);
    AUTO_FREE char *digits = heap_format("%.12s", name + strlen(NAME_PREFIX));
    struct flock range = {.l_type = F_WRLCK, .l_start = strtol(digits, NULL, 16), .l_len = 1};
    if (cache && make_folders(cache, 0700))
        fcntl(open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600), F_SETLKW, &range);
}

static bool pack(const char *store, const char *name, const char *root, struct layers *layers,
                 struct error *error)
{
    take_turn(name);
    if (is_stored(store, name))
        return true;
    size_t count = layers->shared.count;
    IMPORT(import);
    import.quiet = import.is_root = true;
    if ((count > 1 && !uncover(root, layers, error)) ||
        !import_begin(&import, name, false, error) ||
        !import_from_path(&import, count == 1 ? layers->shared.items[0] : root, NULL, error))
        return false;
    drop_least_used(store);
    return true;
}

/* In a child, which outlives this process only to clear its work away. */
static bool pack_apart(const char *store, const char *name, const char *root, struct layers *layers,
                       struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    AUTO_CLOSE int news = ends[0];
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        signals_reset();
        if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent)
            _exit(1);
        _exit(pack(store, name, root, layers, error)
                  ? 0
                  : 1 + !write_all(ends[1], error, sizeof *error));
    }
    close(ends[1]);
    int status = 1;
    if (child < 0)
        return fail_errno(error, "cannot start a process");
    if (!read_exact(news, error, sizeof *error))
        error_set(error, "the packing of the root was cut off");
    return waitpid(child, &status, 0) == child && status == 0;
}

bool root_prepare(struct plan *plan, struct error *error)
{
    AUTO_LAYERS struct layers layers = {0};
    const char *kept = network_is_declared(&plan->policy.network) ? "/etc/resolv.conf" : NULL;
    bool is_overlay = layers_find(plan->root, &layers);
    if (!is_overlay || !edits_plan(plan->root, &layers.own, kept, &plan->edits)) {
        plan->image_is_private = is_overlay;
        string_list_free(&layers.shared);
        buffer_free(&plan->edits);
    }
    struct hasher hasher = hasher_start();
    hasher_add(&hasher, CORDON_VERSION, sizeof CORDON_VERSION);
    for (size_t i = 0; i < layers.shared.count; i++)
        if (!identify(&hasher, layers.shared.items[i], true, error))
            return false;
    if (layers.shared.count == 0 && !identify(&hasher, plan->root, false, error))
        return false;

    free(plan->policy.image);
    plan->policy.image = heap_format(NAME_PREFIX "%.32s:latest", hasher_finish(&hasher).hex);
    AUTO_FREE char *store = store_place(error);
    return store && (is_stored(store, plan->policy.image) ||
                     pack_apart(store, plan->policy.image, plan->root, &layers, error));
}

void root_release(const struct plan *plan)
{
    if (plan->image_is_private)
        store_remove(plan->policy.image, &(struct error){0});
}
