#include "emulated-host/forgetting.h"

#include <fcntl.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

enum { PAUSE_MICROSECONDS = 250000 };

static long count_inodes(void)
{
    AUTO_BUFFER struct buffer text = {0};
    return read_file(AT_FDCWD, "/proc/sys/fs/inode-nr", 100, &text)
               ? strtol(buffer_text(&text), NULL, 10)
               : 0;
}

void start_forgetting_files(long descriptor_limit)
{
    if (fork() != 0)
        return;
    /* What is left after a purge is in use, or is not the machine's. */
    for (long kept = count_inodes();; usleep(PAUSE_MICROSECONDS)) {
        long count = count_inodes();
        if (count - kept > descriptor_limit / 3) {
            write_setting(AT_FDCWD, "/proc/sys/vm/drop_caches", "2");
            kept = count_inodes();
        } else if (count < kept) {
            kept = count;
        }
    }
}
