/* Formatting takes longer than a boot, so the first disk of each size is kept as a blank, and later
 * ones copy its few blocks of metadata. */
#include "host/sandbox/scratch_disk.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/base/tool.h"
#include "lib/protocol/sparse.h"

/* Raise this when the options below change. */
#define BLANK_VERSION "1"

int scratch_file_make(struct error *error)
{
    AUTO_FREE char *cache = place_of_cache(error);
    int fd = cache ? open_unnamed_file(cache) : -1;
    if (cache && fd < 0) {
        error_set_errno(error, "cannot make a file in %s", cache);
        error_append(error, "; set CORDON_HOME to a folder that you can write to");
    }
    return fd;
}

/* It may have a secret's variable. */
static void forget_environment(void)
{
    clearenv();
}

static bool format(int disk, struct error *error)
{
    AUTO_FREE char *program = tool_find("mke2fs");
    if (!program)
        return fail(error, "mke2fs is not installed; install e2fsprogs");
    /* A disk that is thrown away needs no journal, checksums or spare superblocks. */
    char *argv[] = {
        program,
        "-q",
        "-F",
        "-b4096",
        "-I256",
        "-i8192",
        "-m0",
        "-G4096",
        "-Onone,extent,flex_bg,dir_index,dir_nlink,filetype,ext_attr,large_file,huge_file,sparse_"
        "super,sparse_super2,uninit_bg",
        "-Elazy_itable_init=1,num_backup_sb=0,nodiscard,root_owner=0:0",
        "/proc/self/fd/3",
        NULL,
    };
    AUTO_CLOSE int log = memfd_create("mke2fs", MFD_CLOEXEC);
    pid_t child = log < 0 ? -1 : tool_start(argv, log, &disk, 1, forget_environment);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return fail_errno(error, "cannot run mke2fs");
    AUTO_BUFFER struct buffer output = {0};
    if (status != 0 && lseek(log, 0, SEEK_SET) == 0)
        read_to_end(log, 4096, &output);
    return status == 0 || fail(error, "mke2fs failed: %s", buffer_text(&output));
}

/* A blank gets its name only when it is whole. Failing to keep one costs only time. */
static bool keep_blank(int disk, const char *cache, const char *path)
{
    AUTO_CLOSE int blank = open(cache, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0400);
    return blank >= 0 && sparse_copy(disk, blank) && fsync(blank) == 0 &&
           link_unnamed_file(blank, AT_FDCWD, path);
}

static bool fill(int disk, uint64_t size, const char *cache, struct error *error)
{
    AUTO_FREE char *path = heap_format("%s/blank-" BLANK_VERSION "-%" PRIu64 ".ext4", cache, size);
    AUTO_CLOSE int blank = open(path, O_RDONLY | O_CLOEXEC);
    bool has_blank = blank >= 0 && lseek(blank, 0, SEEK_END) == (off_t)size;
    if (has_blank ? !sparse_copy(blank, disk) : ftruncate(disk, (off_t)size) < 0) {
        error_set_errno(error, "cannot make the writable disk in %s", cache);
        return fail_remedy(error, "free some space there, or lower `disk` under [machine]");
    }
    if (has_blank)
        return true;
    if (!format(disk, error))
        return false;
    unlink(path);
    keep_blank(disk, cache, path);
    return true;
}

int scratch_disk_make(uint64_t size, struct error *error)
{
    AUTO_FREE char *cache = place_of_cache(error);
    AUTO_CLOSE int disk = cache ? scratch_file_make(error) : -1;
    return disk >= 0 && fill(disk, size, cache, error) ? descriptor_take(&disk) : -1;
}
