#include "memory.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "lib/base/error.h"

enum { GUARD = 1 << 20, OFFERS_MAX = 1024, BLOCK = 256 };

struct guest_memory memory;
static uint8_t *ram, expected[RAM_SIZE];
static struct vring_desc offers[OFFERS_MAX];
static size_t offer_count;
/* The driver let the device write to descriptors, or moved them, so the offers are unknown. */
static bool is_tangled;

static uint8_t *map_guarded(size_t size, int protection)
{
    uint8_t *all = mmap(NULL, size + 2UL * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    INVARIANT(all != MAP_FAILED && mprotect(all + GUARD, size, protection) == 0);
    return all + GUARD;
}

void memory_map(void)
{
    ram = map_guarded(RAM_SIZE, PROT_READ | PROT_WRITE);
    memory = (struct guest_memory){
        {{{0}, RAM_SIZE, ram, GUEST_READ | GUEST_WRITE, NULL},
         {{ROM_AT}, ROM_SIZE, map_guarded(ROM_SIZE, PROT_READ), GUEST_READ, NULL}},
        2,
        4096};
}

static void clear(size_t size)
{
    memset(ram, 0, size);
    memset(expected, 0, size);
    offer_count = 0;
    is_tangled = false;
}

void memory_clear(void)
{
    clear(RAM_SIZE);
}

void memory_clear_rings(void)
{
    clear(BUFFERS_AT);
}

void memory_put(uint64_t address, const void *bytes, size_t size)
{
    if (address >= RAM_SIZE)
        return;
    size = MIN(size, RAM_SIZE - address);
    memcpy(ram + address, bytes, size);
    memcpy(expected + address, bytes, size);
}

void memory_put_descriptor(unsigned queue, uint16_t index, struct vring_desc descriptor)
{
    memory_put((uint64_t)queue * RING_SPACE + index % QUEUE_SIZE_MAX * sizeof descriptor,
               &descriptor, sizeof descriptor);
    if (!(descriptor.flags & VRING_DESC_F_WRITE))
        return;
    is_tangled |= descriptor.addr < BUFFERS_AT || offer_count == OFFERS_MAX;
    if (!is_tangled)
        offers[offer_count++] = descriptor;
}

/* The end of the offer or the used ring that has this byte; 0 if none has. */
static size_t end_of_writable(size_t at)
{
    if (at < BUFFERS_AT)
        return at % RING_SPACE >= USED_AT ? at - at % RING_SPACE + RING_SPACE : 0;
    for (size_t i = offer_count; i-- > 0;)
        if (at >= offers[i].addr && at - offers[i].addr < offers[i].len)
            return offers[i].addr + offers[i].len;
    return 0;
}

static bool has_moved_rings(const struct virtio_device *device)
{
    for (uint64_t i = 0; i < DEVICE_QUEUES_MAX; i++) {
        const struct queue *queue = &device->queues[i];
        if (queue->ready && (queue->descriptors_at.value != i * RING_SPACE ||
                             queue->used_at.value != i * RING_SPACE + USED_AT))
            return true;
    }
    return false;
}

__attribute__((no_sanitize("address", "undefined"))) static bool is_unchanged(size_t block)
{
    uint64_t difference = 0;
    for (size_t at = block; at < block + BLOCK; at += sizeof difference)
        difference |= *(uint64_t *)(ram + at) ^ *(uint64_t *)(expected + at);
    return !difference;
}

void memory_check(const struct virtio_device *device, int forbidden)
{
    is_tangled |= has_moved_rings(device);
    for (size_t block = 0, allowed = 0; block < RAM_SIZE; block += BLOCK) {
        if (is_unchanged(block))
            continue;
        for (size_t at = block; at < block + BLOCK && !is_tangled; at++) {
            if (ram[at] == expected[at])
                continue;
            MILESTONE("a device writes to memory");
            PROPERTY(at < allowed || (allowed = end_of_writable(at)),
                     "a device writes only to used rings and to buffers offered as writable");
            PROPERTY(at < BUFFERS_AT || ram[at] != forbidden,
                     "no byte of an armed range reaches the guest");
        }
        memcpy(expected + block, ram + block, BLOCK);
    }
}
