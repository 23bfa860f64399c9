#include "jailed/share/nodes.h"

#include <search.h>
#include <string.h>
#include <unistd.h>

#include "jailed/share/shares.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/heap.h"
#include "lib/base/linux_calls.h"

/* An id is a serial number above a place in its table. */
enum { PLACE_BITS = 22 };
#define PLACE_OF(id) ((id) & ((1U << PLACE_BITS) - 1))
_Static_assert(NODES_MAX <= 1 << PLACE_BITS, "each node has a place");

static struct node **nodes;
static size_t node_count;
static uint32_t *free_places;
static size_t free_count;
static void *by_inode;

static struct handle *handles; /* by their descriptors */
static size_t handle_room;

static uint64_t new_id(size_t place)
{
    static uint64_t serial;
    if (!serial) {
        INVARIANT(random_draw(&serial, sizeof serial) == sizeof serial);
        serial = (serial >> (PLACE_BITS + 1)) + 1;
    }
    return serial++ << PLACE_BITS | place;
}

static uint64_t mix(struct timespec time, uint64_t more)
{
    return (uint64_t)nanoseconds_of(time) * UINT64_C(0x9e3779b97f4a7c15) + more;
}

uint64_t stamp_of(const struct stat *status)
{
    return mix(status->st_ctim, (uint64_t)status->st_size + (status->st_ino << 32)) ?: 1;
}

uint64_t state_of(const struct stat *status)
{
    return S_ISDIR(status->st_mode) ? status->st_mode
                                    : mix(status->st_mtim, (uint64_t)status->st_size +
                                                               ((uint64_t)status->st_mode << 48));
}

static int compare(const void *one, const void *other)
{
    const struct node *left = one, *right = other;
    if (left->inode != right->inode)
        return left->inode < right->inode ? -1 : 1;
    if (left->device != right->device)
        return left->device < right->device ? -1 : 1;
    return (left->share > right->share) - (left->share < right->share);
}

struct node *node_by_id(uint64_t id)
{
    struct node *node = PLACE_OF(id) < node_count ? nodes[PLACE_OF(id)] : NULL;
    return node && node->id == id ? node : NULL;
}

struct node *node_by_status(const struct share *share, const struct stat *status)
{
    struct node wanted = {
        .share = (struct share *)share, .device = status->st_dev, .inode = status->st_ino};
    struct node **found = tfind(&wanted, &by_inode, compare);
    return found ? *found : NULL;
}

struct node *node_next(size_t *position)
{
    while (*position < node_count)
        if (nodes[(*position)++])
            return nodes[*position - 1];
    return NULL;
}

static struct node *make(struct share *share, const struct stat *status)
{
    if (free_count == 0 && node_count == NODES_MAX)
        return NULL;
    size_t place = free_count ? free_places[--free_count] : node_count;
    if (place == node_count)
        *ARRAY_PUSH(nodes, node_count) = NULL; /* NOLINT(bugprone-sizeof-expression): of pointers */
    struct node *node = nodes[place] = heap_zeroed(sizeof *node);
    *node = (struct node){.id = new_id(place),
                          .share = share,
                          .device = status->st_dev,
                          .inode = status->st_ino,
                          .kind = status->st_mode & S_IFMT};
    INVARIANT(tsearch(node, &by_inode, compare));
    return node;
}

struct node *node_adopt(struct share *share, uint64_t parent, const char *name,
                        const struct stat *status)
{
    struct node *node = node_by_status(share, status);
    if (node && node->kind != (status->st_mode & S_IFMT)) {
        node_unlink(node);
        node = NULL;
    }
    /* A mount inside the share may show its top again. */
    if (node && node->parent == 0)
        return node;
    if (!node && !(node = make(share, status)))
        return NULL;
    node->parent = parent;
    if (!node->name || strcmp(node->name, name) != 0) {
        free(node->name);
        node->name = heap_string(name);
    }
    return node;
}

void node_note_change(struct node *node, const struct stat *before, const struct stat *after)
{
    if (node->vetted == stamp_of(before))
        node->vetted = stamp_of(after);
    if (node->read == stamp_of(before))
        node->read = stamp_of(after);
    if (node->told.state == state_of(before))
        node->told.state = state_of(after);
}

static void free_if_unused(struct node *node)
{
    if (node->name || node->handle_count > 0)
        return;
    nodes[PLACE_OF(node->id)] = NULL;
    *ARRAY_PUSH(free_places, free_count) = PLACE_OF(node->id);
    free(node);
}

void node_unlink(struct node *node)
{
    if (node->name)
        tdelete(node, &by_inode, compare);
    free(node->name);
    node->name = NULL;
    free_if_unused(node);
}

void nodes_drop_share(const struct share *share)
{
    for (size_t i = 0; i < handle_room; i++)
        if (handles[i].node && handles[i].node->share == share)
            handle_close(&handles[i]);
    size_t position = 0;
    for (struct node *node; (node = node_next(&position));)
        if (node->share == share)
            node_unlink(node);
}

struct handle *handle_open(struct node *node, int fd, bool is_writable)
{
    if (fd >= HANDLES_MAX) {
        close(fd);
        return NULL;
    }
    while (handle_room <= (size_t)fd)
        *ARRAY_PUSH(handles, handle_room) = (struct handle){0};
    node->handle_count++;
    handles[fd] = (struct handle){new_id((size_t)fd), fd, node, is_writable};
    return &handles[fd];
}

struct handle *handle_by_id(uint64_t id)
{
    struct handle *handle = PLACE_OF(id) < handle_room ? &handles[PLACE_OF(id)] : NULL;
    return handle && handle->node && handle->id == id ? handle : NULL;
}

struct handle *handle_of(const struct node *node)
{
    struct handle *found = NULL;
    for (size_t i = 0; node->handle_count > 0 && i < handle_room; i++)
        if (handles[i].node == node && (!found || handles[i].is_writable))
            found = &handles[i];
    return found;
}

void handle_close(struct handle *handle)
{
    struct node *node = handle->node;
    close(handle->fd);
    *handle = (struct handle){0};
    node->handle_count--;
    free_if_unused(node);
}
