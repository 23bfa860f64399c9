#include "host/service/journal.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "host/control/registry.h"
#include "lib/base/descriptor.h"

enum { FILE_SIZE_MAX = 1024 * 1024 };

static void begin_file(struct journal *journal)
{
    journal->file =
        openat(journal->folder, ENTRY_LOG, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    journal->size = 0;
}

bool journal_open(struct journal *journal, int folder)
{
    *journal = (struct journal){.folder = folder, .pipe = {-1, -1}};
    begin_file(journal);
    return journal->file >= 0 && pipe2(journal->pipe, O_CLOEXEC | O_NONBLOCK) == 0;
}

void journal_add(void *context, const void *bytes, size_t size)
{
    struct journal *journal = context;
    if (journal->size >= FILE_SIZE_MAX) {
        descriptor_close(&journal->file);
        renameat(journal->folder, ENTRY_LOG, journal->folder, ENTRY_OLDER_LOG);
        begin_file(journal);
    }
    write_all(journal->file, bytes, size);
    journal->size += size;
}

void journal_watch(const struct journal *journal, struct turn *turn)
{
    turn_watch(turn, journal->pipe[0], POLLIN);
}

void journal_advance(struct journal *journal)
{
    static uint8_t block[65536];
    ssize_t size = read(journal->pipe[0], block, sizeof block);
    if (size > 0)
        journal_add(journal, block, (size_t)size);
}
