#include "support.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"

static char scratch[] = "/tmp/cordon-unit-XXXXXX";

uint64_t random_below(uint64_t bound)
{
    static unsigned short state[3] = {2026, 12, 25};
    return ((uint64_t)nrand48(state) << 31 | (uint64_t)nrand48(state)) % bound;
}

void enter_scratch_folder(void)
{
    cr_assert(mkdtemp(scratch) && chdir(scratch) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

void leave_scratch_folder(void)
{
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void put_file(const char *path, const char *content)
{
    AUTO_FREE char *folder = path_parent(path);
    cr_assert(make_folders(folder, 0755));
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    cr_assert(file >= 0 && write_all(file, content, strlen(content)));
}

const char *file_text(const char *path)
{
    static struct buffer content;
    content.length = 0;
    cr_assert(read_file(AT_FDCWD, path, 1 << 20, &content), "cannot read %s", path);
    return buffer_text(&content);
}

int memory_file(const void *bytes, size_t size)
{
    int file = memfd_create("test", MFD_CLOEXEC);
    cr_assert(file >= 0 && write_all_at(file, bytes, size, 0));
    return file;
}
