#include "jailed/monitor/freeze.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "jailed/monitor/arch.h"
#include "jailed/monitor/kvm/vcpu.h"
#include "jailed/monitor/virtio/state.h"
#include "jailed/monitor/written.h"
#include "lib/base/descriptor.h"
#include "lib/protocol/sparse.h"

struct pipe_stream {
    struct byte_stream stream;
    int fd;
};

static struct buffer state;

void freeze_prepare(void)
{
    buffer_reserve(&state, FROZEN_STATE_SIZE);
}

static bool write_pipe(struct byte_stream *stream, void *bytes, size_t size)
{
    return write_all(((struct pipe_stream *)stream)->fd, bytes, size);
}

static bool write_machine(struct vm *vm, int pipe, bool only_written)
{
    const struct guest_memory *memory = &vm->memory;
    struct pipe_stream to = {{write_pipe}, pipe};
    uint64_t offset = 0;
    if (only_written && !written_put(vm, &to.stream))
        return false;
    for (size_t i = 0; i < memory->region_count; offset += memory->regions[i++].size)
        if (!only_written &&
            !sparse_put_bytes(&to.stream, offset, memory->regions[i].host, memory->regions[i].size))
            return false;
    return sparse_put_run(&to.stream, offset, buffer_bytes(&state), state.length) &&
           sparse_put_end(&to.stream);
}

bool freeze_save(struct vm *vm, struct bus *bus, int pipe, enum monitor_order how,
                 struct error *error)
{
    vcpus_hold();
    vcpus_await_stop();
    state.length = 0;
    buffer_put_u32(&state, 0);
    if (!arch_save(vm, &state, error))
        return false;
    for (struct bus_slot *slot = bus->slots; slot < bus->slots + bus->count; slot++) {
        pthread_mutex_lock(&slot->lock);
        slot->device->is_cut_off = how == MONITOR_SAVE_AS_IS;
        virtio_save(slot->device, &state);
    }
    uint32_t length = htole32((uint32_t)(state.length - sizeof length));
    memcpy(buffer_bytes(&state), &length, sizeof length);
    if (how == MONITOR_SAVE_AND_LOG && !written_forget(vm, error))
        return false;
    return write_machine(vm, pipe, how == MONITOR_SAVE_WRITTEN) ||
           fail_errno(error, "cannot write out the machine");
}

void freeze_thaw(struct bus *bus)
{
    for (struct bus_slot *slot = bus->slots; slot < bus->slots + bus->count; slot++)
        pthread_mutex_unlock(&slot->lock);
    bus_go_on(bus);
}

/* Only the pieces are mapped. The rest stays anonymous memory, which can have huge pages and leaves
 * no zeros in the host's page cache. A process may have only so many mappings. */
static bool map_region(const struct memory_region *region, const struct mosaic *file,
                       uint64_t offset, size_t page)
{
    enum { MAPPINGS_MAX = 25000, WORTH_MAPPING = 16 * 1024 * 1024 };
    static size_t mapped;
    const struct piece *piece = mosaic_find(file, offset);
    for (; piece && piece < file->pieces + file->count && piece->offset < offset + region->size;
         piece++) {
        uint64_t start = MAX(piece->offset, offset),
                 size = MIN(piece->offset + piece->size, offset + region->size) - start;
        uint64_t source = piece->source + start - piece->offset;
        uint8_t *bytes = region->host + (start - offset);
        bool maps = (start | size | source) % page == 0 &&
                    (mapped++ < MAPPINGS_MAX || size >= WORTH_MAPPING);
        if (maps
                ? mmap(bytes, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
                       file->files[piece->file], (off_t)source) == MAP_FAILED
                : !mosaic_read(file, bytes, size, start))
            return false;
    }
    return true;
}

static bool read_state(const struct mosaic *file, uint64_t offset, struct cursor *cursor)
{
    uint32_t length;
    if (!mosaic_read(file, &length, sizeof length, offset))
        return false;
    *cursor =
        cursor_over(buffer_bytes(&state), MIN(le32toh(length), FROZEN_STATE_SIZE - sizeof length));
    return mosaic_read(file, buffer_bytes(&state), cursor->left, offset + sizeof length);
}

bool freeze_restore(const struct vm *vm, struct bus *bus, const struct mosaic *file,
                    struct error *error)
{
    uint64_t offset = 0;
    for (size_t i = 0; i < vm->memory.region_count; offset += vm->memory.regions[i++].size)
        if (!map_region(&vm->memory.regions[i], file, offset, vm->memory.page))
            return fail_errno(error, "cannot map the saved memory");

    struct cursor cursor;
    if (!read_state(file, offset, &cursor))
        return fail_errno(error, "cannot read the saved machine");
    if (!arch_restore(vm, &cursor, error))
        return false;
    const char *broken = NULL;
    for (uint32_t i = 0; i < bus->count && !broken; i++)
        broken = virtio_restore(bus->slots[i].device, &cursor);
    if (!broken && !cursor_finished(&cursor))
        broken = "its devices are not this machine's";
    return !broken || fail(error, "the saved machine is damaged: %s", broken);
}
