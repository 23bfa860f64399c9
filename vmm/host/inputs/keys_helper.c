#include "host/inputs/keys_helper.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "lib/base/cursor.h"
#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/base/passing.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/jail/spawn.h"
#include "lib/protocol/keys.h"

#define PROGRAM "cordon-keys"

enum { SECONDS_KEPT = 14 * 24 * 3600 };

static bool start(struct keys_helper *helper, struct error *error)
{
    struct keys_job job = {helper->folder >= 0, helper->trimmed >= 0};
    helper->page = memory_file_of(&(struct buffer){0});
    const int fds[] = {helper->page, helper->folder, helper->trimmed};
    return (helper->page >= 0 || fail_errno(error, "cannot start " PROGRAM)) &&
           helper_start(&helper->process,
                        &(struct helper_spec){PROGRAM, helper->waivers, &job, sizeof job, fds,
                                              .fd_count = COUNT_OF(fds)},
                        error);
}

bool keys_helper_ask(struct keys_helper *helper, const struct buffer *request, int file,
                     struct buffer *hits, struct error *error)
{
    uint64_t length = request->length;
    if (helper->page < 0 && !start(helper, error))
        return false;
    if (!write_all_at(helper->page, buffer_bytes(request), length, 0))
        return fail_errno(error, "cannot ask " PROGRAM);
    /* If it has died, the wait says how. */
    passing_send(helper->process.control, &length, sizeof length, &file, file >= 0);
    if (!helper_await(&helper->process, 0, error) ||
        !helper_hear(&helper->process, &length, sizeof length, error))
        return false;
    AUTO_BUFFER struct buffer bytes = {0};
    if (length > KEYS_ANSWER_MAX ||
        !read_exact_at(helper->page, buffer_reserve(&bytes, length + 1), length, 0))
        return fail(error, "it has too many credentials to list; `exclude` it");
    struct cursor answer = cursor_over(buffer_bytes(&bytes), length);
    const char *failure = cursor_string(&answer);
    if (*failure || answer.failed)
        return fail(error, "%s", *failure ? failure : PROGRAM " gave a malformed answer");
    buffer_add(hits, answer.bytes, answer.left);
    return true;
}

void keys_helper_end(struct keys_helper *helper)
{
    helper_end(&helper->process);
    descriptor_close(&helper->page);
}

int keys_cache_open(struct error *error)
{
    AUTO_FREE char *cache = place_of_cache(error);
    AUTO_FREE char *path = cache ? path_join(cache, "searched") : NULL;
    return path ? private_folder_open(path, error) : -1;
}

struct hasher keys_cache_name_start(void)
{
    static struct digest program;
    if (!*program.hex) {
        AUTO_FREE char *path = place_of_builtin(PROGRAM);
        struct stat status = {0};
        stat(path, &status);
        program =
            digest_of((int64_t[]){status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                      3 * sizeof(int64_t));
    }
    struct hasher hasher = hasher_start();
    hasher_add(&hasher, program.hex, sizeof program.hex);
    return hasher;
}

void keys_cache_expire(int cache)
{
    AUTO_STRINGS struct string_list names = {0};
    struct stat status;
    list_folder(cache, &names);
    for (size_t i = 0; i < names.count; i++)
        if (fstatat(cache, names.items[i], &status, 0) == 0 &&
            status.st_mtime + SECONDS_KEPT < time(NULL))
            remove_tree(cache, names.items[i]);
}

void keys_cache_touch(int cache, const struct digest *name)
{
    utimensat(cache, name->hex, NULL, 0);
}

bool keys_cache_remove_all(struct error *error)
{
    AUTO_CLOSE int cache = keys_cache_open(error);
    return cache >= 0 &&
           (empty_folder(cache) || fail_errno(error, "cannot remove the results of searches"));
}
