#include "jailed/monitor/written.h"

#include <linux/kvm.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/heap.h"

enum { WORD_BITS = 64 };

static uint64_t *by_guest[2], *by_devices[2];
static size_t page;

static size_t words_for(const struct memory_region *region)
{
    return howmany(region->size / page, WORD_BITS);
}

void written_prepare(struct vm *vm)
{
    page = vm->memory.page;
    for (size_t i = 0; i < vm->memory.region_count; i++) {
        by_guest[i] = heap_zeroed(words_for(&vm->memory.regions[i]) * sizeof(uint64_t));
        by_devices[i] = heap_zeroed(words_for(&vm->memory.regions[i]) * sizeof(uint64_t));
    }
}

/* KVM starts its own log again. */
static bool take_log(const struct vm *vm, uint32_t slot)
{
    return ioctl(vm->fd, KVM_GET_DIRTY_LOG,
                 &(struct kvm_dirty_log){.slot = slot, .dirty_bitmap = by_guest[slot]}) == 0;
}

bool written_forget(struct vm *vm, struct error *error)
{
    for (uint32_t i = 0; i < vm->memory.region_count; i++) {
        struct memory_region *region = &vm->memory.regions[i];
        struct kvm_userspace_memory_region slot = {i, KVM_MEM_LOG_DIRTY_PAGES, region->start.value,
                                                   region->size, (uintptr_t)region->host};
        if (region->written ? !take_log(vm, i)
                            : ioctl(vm->fd, KVM_SET_USER_MEMORY_REGION, &slot) < 0)
            return fail_errno(error, "KVM refused to log the guest's writes");
        if (region->written)
            memset(by_devices[i], 0, words_for(region) * sizeof(uint64_t));
        region->written = by_devices[i];
    }
    return true;
}

static bool is_set(const uint64_t *bits, size_t index)
{
    return bits[index / WORD_BITS] >> index % WORD_BITS & 1;
}

bool written_put(struct vm *vm, struct byte_stream *stream)
{
    uint64_t offset = 0;
    for (uint32_t i = 0; i < vm->memory.region_count; offset += vm->memory.regions[i++].size) {
        const struct memory_region *region = &vm->memory.regions[i];
        uint64_t *bits = by_guest[i];
        if (!take_log(vm, i))
            return false;
        for (size_t word = 0; word < words_for(region); word++) {
            bits[word] |= by_devices[i][word];
            by_devices[i][word] = 0;
        }
        for (size_t first = 0, end, pages = region->size / page; first < pages; first = end) {
            for (end = first; end < pages && is_set(bits, end);)
                end++;
            if (!sparse_put_run(stream, offset + first * page, region->host + first * page,
                                (end - first) * page))
                return false;
            end +=
                end % WORD_BITS == 0 && end < pages && bits[end / WORD_BITS] == 0 ? WORD_BITS : 1;
        }
    }
    return true;
}
