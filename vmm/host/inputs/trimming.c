#include "host/inputs/trimming.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/inputs/keys_helper.h"
#include "lib/base/descriptor.h"
#include "lib/base/janitor.h"
#include "lib/base/path.h"

enum { REFS_SIZE_MAX = 256 << 20, REFS_DEPTH_MAX = 32 };

/* The bytes of a file, or of all the files in a folder. Nothing here reads what they say. */
static void hash_whole(struct hasher *hasher, int folder, const char *name, int depth)
{
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO_STRINGS struct string_list names = {0};
    AUTO_BUFFER struct buffer content = {0};
    if (fd >= 0 && depth < REFS_DEPTH_MAX && !list_folder(fd, &names))
        read_to_end(fd, REFS_SIZE_MAX, &content);
    struct digest digest = digest_of(buffer_bytes(&content), content.length);
    hasher_add_entry(hasher, S_IFREG, &digest, name);
    for (size_t i = 0; i < names.count; i++)
        hash_whole(hasher, fd, names.items[i], depth + 1);
    hasher_add(hasher, "", 1);
}

/* Objects are named by their content, so the references decide all that is left. */
static struct digest name_of_trimmed(const struct input_source *source, int repository)
{
    static const char *const deciding[] = {"HEAD", "packed-refs", "refs", "shallow"};
    struct hasher hasher = keys_cache_name_start();
    hasher_add(&hasher, &source->history, sizeof source->history);
    hasher_add(&hasher, source->from, strlen(source->from) + 1);
    for (size_t i = 0; i < COUNT_OF(deciding); i++)
        hash_whole(&hasher, repository, deciding[i], 0);
    return hasher_finish(&hasher);
}

static int open_entry(int cache, const char *name)
{
    return openat(cache, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool make_trimmed(const struct input_source *source, int repository, int cache,
                         const struct digest *name, struct error *error)
{
    AUTO_FREE char *link = heap_format("/proc/self/fd/%d", cache);
    AUTO_FREE char *folder = read_link(AT_FDCWD, link);
    AUTO_FREE char *draft = path_join(folder ?: link, ".draft-XXXXXX");
    if (!mkdtemp(draft))
        return fail_errno(error, "cannot write to %s", folder ?: link);
    AUTO_JANITOR struct janitor janitor = janitor_start(draft);
    AUTO_BUFFER struct buffer request = {0}, hits = {0};
    KEYS_HELPER(helper, source->waivers);
    AUTO_CLOSE int trimmed = helper.trimmed = open_entry(AT_FDCWD, draft);
    helper.folder = repository;
    buffer_put_u32(&request, KEYS_TRIM);
    buffer_put_strings(&request, &(struct string_list){0});
    buffer_put_u32(&request, source->history);
    bool made = (trimmed >= 0 || fail_errno(error, "cannot write to %s", draft)) &&
                keys_helper_ask(&helper, &request, -1, &hits, error);
    keys_helper_end(&helper);
    made = made && (strcmp(name_of_trimmed(source, repository).hex, name->hex) == 0 ||
                    fail(error, "it changed while it was read; let it settle"));
    /* Another run may have got there first. */
    made = made && ((syncfs(trimmed) == 0 &&
                     (renameat(AT_FDCWD, draft, cache, name->hex) == 0 || errno == ENOTEMPTY)) ||
                    fail_errno(error, "cannot keep it in the cache"));
    remove_tree(AT_FDCWD, draft);
    keys_cache_expire(cache);
    return made;
}

int trimming_obtain(const struct input_source *source, int repository, struct error *error)
{
    AUTO_CLOSE int cache = keys_cache_open(error);
    struct digest name = name_of_trimmed(source, repository);
    if (cache < 0 || (faccessat(cache, name.hex, F_OK, 0) < 0 &&
                      !make_trimmed(source, repository, cache, &name, error)))
        return -1;
    keys_cache_touch(cache, &name);
    int trimmed = open_entry(cache, name.hex);
    if (trimmed < 0)
        error_set_errno(error, "cannot read it from the cache");
    return trimmed;
}
