/* Writes an uncompressed EROFS file system.
 *
 * The caller puts each file's data in blocks of its own and describes the tree; all metadata then
 * goes after the data. So nothing is inline or shared, no block holds both names and content, and
 * the caller knows exactly which blocks belong to which file, which no mkfs tool promises. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

enum { EROFS_BLOCK = 4096 };

/* Everything belongs to root. */
struct erofs_node {
    char *name;
    uint32_t mode;
    struct timespec modified;
    uint64_t size;
    uint32_t first_block;
    size_t parent; /* indexes into `nodes` */
    size_t first_child;
    size_t next_sibling;
};

struct erofs_writer {
    int fd;
    uint64_t next_block;
    struct erofs_node *nodes; /* the root is first */
    size_t count;
};

struct erofs_writer erofs_begin(int fd);
/* Adds a node to a folder, and returns its index. */
size_t erofs_add(struct erofs_writer *writer, size_t parent, const char *name, uint32_t mode,
                 struct timespec modified);
/* Gives a node blocks for `size` bytes, and sets where they start. EFBIG past 16 TiB. */
bool erofs_allocate(struct erofs_writer *writer, size_t node, uint64_t size, uint64_t *offset);
/* Leaves the cause of a failure in errno. */
bool erofs_finish(struct erofs_writer *writer);
void erofs_free(struct erofs_writer *writer);
