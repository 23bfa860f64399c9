/* cordon-keys searches archives and git's history for credentials, from inside a jail. */
#include <git2.h>
#include <locale.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "jailed/keys/history.h"
#include "jailed/keys/trimming.h"
#include "lib/base/descriptor.h"
#include "lib/base/passing.h"
#include "lib/jail/jail.h"

static const rlim_t MEMORY_MAX = 8ULL << 30; /* beside the files that it maps */

static bool confine(struct error *error)
{
    struct keys_job job;
    struct waivers waivers;
    struct rlimit memory;
    if (!helper_receive_job(&job, sizeof job, &waivers, error))
        return false;
    setlocale(LC_CTYPE, "C.UTF-8"); /* libarchive drops a name that its locale cannot spell */
    tzset();
    umask(022);
    git_libgit2_init();
    git_libgit2_opts(GIT_OPT_ENABLE_STRICT_HASH_VERIFICATION, job.trims);
    git_libgit2_opts(GIT_OPT_SET_CACHE_OBJECT_LIMIT, GIT_OBJECT_TREE, (size_t)1 << 20);
    if (getrlimit(RLIMIT_DATA, &memory) == 0 && memory.rlim_cur > MEMORY_MAX)
        setrlimit(RLIMIT_DATA, &(struct rlimit){MEMORY_MAX, MEMORY_MAX});
    struct rights rights = {MAY_READ, job.has_folder ? KEYS_FD_FOLDER : -1,
                            .derived = job.trims ? KEYS_FD_TRIMMED : -1};
    return jail_enter(waivers, rights, error) &&
           (!job.has_folder || fchdir(KEYS_FD_FOLDER) == 0 ||
            fail_errno(error, "cannot enter it")) &&
           jail_seal(job.trims ? &trimming_filter : &keys_filter, error);
}

static bool search_file(const struct hunt *hunt, const char *path, int file, struct error *error)
{
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return fail_errno(error, "cannot read it");
    content_search(hunt, path, strlen(path), cursor_over(bytes, size));
    munmap(bytes, size);
    return true;
}

static bool serve(struct cursor request, int file, struct buffer *hits, struct error *error)
{
    AUTO_STRINGS struct string_list secrets = {0}, ids = {0};
    enum keys_request kind = cursor_u32(&request);
    cursor_strings(&request, &secrets);
    const struct hunt hunt = {&secrets, "", hits};
    switch (kind) {
    case KEYS_ARCHIVE:
        return search_file(&hunt, cursor_string(&request), file, error);
    case KEYS_PACK:
        return history_search_pack(&hunt, cursor_string(&request)) ||
               search_file(&hunt, "/pack", file, error);
    case KEYS_LOOSE:
        cursor_strings(&request, &ids);
        return history_search_loose(&hunt, &ids) || fail(error, "libgit2 cannot open its folder");
    case KEYS_TRIM:
        break;
    }
    return trimming_write(KEYS_FD_FOLDER, KEYS_FD_TRIMMED, cursor_u32(&request), error);
}

int main(void)
{
    struct error error = {""};
    bool is_confined = confine(&error);
    uint64_t length;
    for (int file;
         passing_receive(HELPER_FD_CONTROL, &length, sizeof length, &file, 1, &(int){0}) > 0;
         close(file)) {
        AUTO_BUFFER struct buffer request = {0}, hits = {0}, answer = {0};
        uint8_t *bytes = buffer_reserve(&request, length);
        bool served = is_confined && read_exact_at(KEYS_FD_PAGE, bytes, length, 0) &&
                      serve(cursor_over(bytes, length), file, &hits, &error);
        buffer_put_string(&answer, served ? "" : *error.message ? error.message : "it failed");
        buffer_add(&answer, buffer_bytes(&hits), hits.length);
        length = answer.length;
        if (!write_all_at(KEYS_FD_PAGE, buffer_bytes(&answer), length, 0) ||
            !write_all(HELPER_FD_CONTROL, &length, sizeof length))
            break;
    }
    _exit(0);
}
