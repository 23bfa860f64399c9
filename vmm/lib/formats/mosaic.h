/* A file that is put together from pieces of others, which never change. Checkpoints share their
 * memory and disks this way, and images their layers.
 *
 * It travels as one descriptor, a *bundle*: a socket in which a message waits with its table and
 * its files. Whoever opens it only peeks at that. Wherever a bundle may be, a plain file may too.
 * Each function leaves the cause of a failure in errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

enum { MOSAIC_FILES_MAX = 250, MOSAIC_PIECES_MAX = 1 << 24 };

struct piece {
    uint64_t offset, size;
    uint64_t file, source; /* which of them it is in, and where */
};

struct mosaic {
    uint64_t size;
    struct piece *pieces; /* in order, and apart. What lies between them is zeros. */
    size_t count;
    int files[MOSAIC_FILES_MAX];
    size_t file_count;
};

#define AUTO_MOSAIC __attribute__((cleanup(mosaic_close)))

bool is_bundle_of_pieces(int fd);

/* The descriptor stays the caller's. A plain file's pieces leave out its larger holes. */
bool mosaic_open(struct mosaic *mosaic, int fd);
bool mosaic_open_bundle(struct mosaic *empty, int fd);
void mosaic_close(struct mosaic *mosaic);

/* Whether its pieces are as its type says, and in files that it has. */
bool mosaic_is_sound(const struct mosaic *mosaic);

/* The first piece that ends after `offset`; or NULL. */
const struct piece *mosaic_find(const struct mosaic *mosaic, uint64_t offset);

/* Reads from one piece or one gap, so it may read less than there is room for. */
ssize_t mosaic_read_some(const struct mosaic *mosaic, const struct iovec *parts, int count,
                         uint64_t offset);
bool mosaic_read(const struct mosaic *mosaic, void *bytes, size_t size, uint64_t offset);
