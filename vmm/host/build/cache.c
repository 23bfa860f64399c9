#include "host/build/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "host/images/conversion.h"
#include "host/images/store.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/protocol/import.h"

#define STEPS "steps"
#define NEW_STEP "step"
#define NEW_LAYER NEW_STEP "/layer"

enum { SECONDS_KEPT = 14 * 24 * 3600 };

bool cache_open(const struct import *import, struct error *error)
{
    AUTO_FREE char *path = path_join(import->work.store, STEPS);
    AUTO_CLOSE int steps =
        make_folders(path, 0700) ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    AUTO_STRINGS struct string_list keys = {0};
    if (steps < 0 || !list_folder(steps, &keys) ||
        mkdirat(import->work.folder, CACHE_LAYERS, 0700) < 0)
        return store_cannot_write(error);
    for (size_t i = 0; i < keys.count; i++) {
        struct stat status;
        if (fstatat(steps, keys.items[i], &status, 0) == 0 &&
            status.st_mtime + SECONDS_KEPT < time(NULL))
            remove_tree(steps, keys.items[i]);
    }
    return true;
}

static char *path_of_step(const struct import *import, const struct digest *key)
{
    return heap_format("%s/" STEPS "/%s", import->work.store, key->hex);
}

static bool link_for_use(const struct import *import, const char *step, const struct digest *layer)
{
    AUTO_FREE char *from = path_join(step, layer->hex);
    AUTO_FREE char *to = path_join(CACHE_LAYERS, layer->hex);
    return linkat(import->work.folder, from, import->work.folder, to, 0) == 0 || errno == EEXIST;
}

bool cache_find(const struct import *import, const struct digest *key, struct digest *layer)
{
    AUTO_FREE char *step = path_of_step(import, key);
    AUTO_STRINGS struct string_list names = {0};
    utimensat(AT_FDCWD, step, NULL, 0);
    return list_path(AT_FDCWD, step, &names) && names.count == 1 &&
           digest_parse(names.items[0], layer) && link_for_use(import, step, layer);
}

int cache_create_layer(const struct import *import, struct error *error)
{
    const int work = import->work.folder;
    int file = remove_tree(work, NEW_STEP) && mkdirat(work, NEW_STEP, 0700) == 0
                   ? openat(work, NEW_LAYER, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                   : -1;
    if (file < 0)
        store_cannot_write(error);
    return file;
}

/* If another build gets there first, its layer stays. The next step's key has this one's digest. */
bool cache_add(struct import *import, const struct digest *key, int file, struct digest *layer,
               struct error *error)
{
    const int work = import->work.folder;
    if (!import_hash(import, file, NULL, layer, error))
        return false;
    AUTO_FREE char *step = path_of_step(import, key);
    AUTO_FREE char *own = path_join(NEW_STEP, layer->hex);
    if (fsync(file) < 0 || renameat(work, NEW_LAYER, work, own) < 0 ||
        !link_for_use(import, NEW_STEP, layer))
        return store_cannot_write(error);
    remove_tree(AT_FDCWD, step);
    renameat(work, NEW_STEP, AT_FDCWD, step);
    return true;
}

int cache_open_layer(const struct import *import, const char *layer, struct error *error)
{
    AUTO_FREE char *path = path_join(CACHE_LAYERS, layer);
    int file = openat(import->work.folder, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        error_set_errno(error, "cannot read a step's layer");
    return file;
}

bool cache_remove_all(struct error *error)
{
    AUTO_FREE char *store = store_place(error);
    AUTO_FREE char *steps = store ? path_join(store, STEPS) : NULL;
    return steps && (remove_tree(AT_FDCWD, steps) || fail_errno(error, "cannot remove %s", steps));
}
