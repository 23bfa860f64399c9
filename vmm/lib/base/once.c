#include "lib/base/once.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/heap.h"
#include "lib/base/path.h"

bool make_file_once(const char *path, const void *bytes, size_t size)
{
    AUTO_FREE char *folder = path_parent(path), *draft = path_join(folder, ".draft-XXXXXX");
    AUTO_CLOSE int file = make_folders(folder, 0700) ? mkostemp(draft, O_CLOEXEC) : -1;
    bool is_made = file >= 0 && write_all(file, bytes, size) && fsync(file) == 0 &&
                   (link(draft, path) == 0 || errno == EEXIST);
    int cause = errno;
    unlink(draft);
    errno = cause;
    return is_made;
}
