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

static bool write_machine(const struct guest_memory *memory, int pipe)
{
    struct pipe_stream to = {{write_pipe}, pipe};
    uint64_t offset = 0;
    for (size_t i = 0; i < memory->region_count; offset += memory->regions[i++].size)
        if (!sparse_put_bytes(&to.stream, offset, memory->regions[i].host, memory->regions[i].size))
            return false;
    return sparse_put_bytes(&to.stream, offset, buffer_bytes(&state), state.length) &&
           sparse_put_end(&to.stream);
}

bool freeze_save(const struct vm *vm, struct bus *bus, int pipe, bool as_is, struct error *error)
{
    vcpus_hold();
    vcpus_await_stop();
    state.length = 0;
    buffer_put_u32(&state, 0);
    if (!arch_save(vm, &state, error))
        return false;
    for (struct bus_slot *slot = bus->slots; slot < bus->slots + bus->count; slot++) {
        pthread_mutex_lock(&slot->lock);
        slot->device->is_cut_off = as_is;
        virtio_save(slot->device, &state);
    }
    uint32_t length = htole32((uint32_t)(state.length - sizeof length));
    memcpy(buffer_bytes(&state), &length, sizeof length);
    return write_machine(&vm->memory, pipe) || fail_errno(error, "cannot write out the machine");
}

void freeze_thaw(struct bus *bus)
{
    for (struct bus_slot *slot = bus->slots; slot < bus->slots + bus->count; slot++)
        pthread_mutex_unlock(&slot->lock);
    bus_go_on(bus);
}

/* Only the stretches that hold something are mapped from the file. The rest stays anonymous memory,
 * which can have huge pages and leaves no zeros in the host's page cache. */
static bool map_region(const struct memory_region *region, int file, uint64_t offset)
{
    enum { STRETCH = 2 * 1024 * 1024 };
    for (uint64_t start = 0, end = 0;;) {
        off_t data = lseek(file, (off_t)(offset + end), SEEK_DATA);
        if (data < 0 && errno != ENXIO)
            return false;
        uint64_t next = data < 0 ? region->size : ((uint64_t)data - offset) / STRETCH * STRETCH;
        bool last = data < 0 || (uint64_t)data - offset >= region->size;
        if (last || next != end) {
            if (end > start && mmap(region->host + start, end - start, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file,
                                    (off_t)(offset + start)) == MAP_FAILED)
                return false;
            start = next;
        }
        if (last)
            return true;
        end = MIN(next + STRETCH, region->size);
    }
}

static bool read_state(int file, uint64_t offset, struct cursor *cursor)
{
    uint32_t length;
    if (!read_exact_at(file, &length, sizeof length, offset))
        return false;
    *cursor =
        cursor_over(buffer_bytes(&state), MIN(le32toh(length), FROZEN_STATE_SIZE - sizeof length));
    return read_exact_at(file, buffer_bytes(&state), cursor->left, offset + sizeof length);
}

bool freeze_restore(const struct vm *vm, struct bus *bus, int file, struct error *error)
{
    uint64_t offset = 0;
    for (size_t i = 0; i < vm->memory.region_count; offset += vm->memory.regions[i++].size)
        if (!map_region(&vm->memory.regions[i], file, offset))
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
