#include "jailed/monitor/bus.h"

#include <linux/virtio_mmio.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jailed/monitor/arch.h"
#include "jailed/monitor/kvm/vcpu.h"
#include "jailed/monitor/report.h"
#include "jailed/monitor/thread.h"
#include "jailed/monitor/virtio/mmio.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"

static void raise_event(int fd)
{
    write_all(fd, &(uint64_t){1}, sizeof(uint64_t));
}

static void interrupt(void *context)
{
    raise_event(((struct bus_slot *)context)->interrupt);
}

static void wake(void *context)
{
    raise_event(((struct bus_slot *)context)->notify);
}

/* The vCPUs are told to stop at once. Waiting for them must be left until the lock is free. */
static void raise_alarm(struct bus_slot *slot, struct alarm *alarm)
{
    alarm->raised = clock_now();
    vcpus_hold();
    wake(slot);
}

static void stop(void *context, enum monitor_event event, const char *reason)
{
    struct bus_slot *slot = context;
    if (event != MONITOR_DEVICE_FAULT || !slot->holds_faults)
        report_end(event, slot->index, reason);
    slot->fault = (struct alarm){.report = {.event = event, .device = slot->index}};
    snprintf(slot->fault.report.text, sizeof slot->fault.report.text, "%s", reason);
    raise_alarm(slot, &slot->fault);
}

static void ask(void *context, uint64_t start, uint64_t end)
{
    struct bus_slot *slot = context;
    slot->read = (struct alarm){.report = {MONITOR_WATCHED_READ, slot->index, start, end}};
    raise_alarm(slot, &slot->read);
}

/* Called with the slot's lock, which it lets go of for a while if there is an alarm. */
static void send_alarm(struct bus_slot *slot, struct alarm *alarm)
{
    if (!alarm->raised)
        return;
    pthread_mutex_unlock(&slot->lock);
    vcpus_await_stop();
    alarm->report.stop_time = clock_now() - alarm->raised;
    report_send(&alarm->report);
    pthread_mutex_lock(&slot->lock);
    alarm->raised = 0;
}

static void run_device(void *argument)
{
    struct bus_slot *slot = argument;
    struct pollfd awaited[] = {{.fd = slot->notify, .events = POLLIN}, {.fd = -1}};
    for (int64_t serve_at = NEVER;;) {
        uint64_t count;
        struct timespec left = timespec_of(serve_at == NEVER ? 0 : time_until(serve_at));
        if (ppoll(awaited, COUNT_OF(awaited), serve_at == NEVER ? NULL : &left, NULL) > 0 &&
            awaited[0].revents)
            read_exact(slot->notify, &count, sizeof count);
        pthread_mutex_lock(&slot->lock);
        virtio_serve(slot->device);
        send_alarm(slot, &slot->read);
        send_alarm(slot, &slot->fault);
        awaited[1] = slot->device->awaited;
        serve_at = slot->device->serve_at;
        pthread_mutex_unlock(&slot->lock);
    }
}

static bool fill_slot(struct bus_slot *slot, const struct device_description *description,
                      const struct vm *vm, struct error *error)
{
    static const enum thread_job jobs[DEVICE_KIND_COUNT] = {
        [DEVICE_CONSOLE] = THREAD_STREAM,  [DEVICE_RNG] = THREAD_RNG,
        [DEVICE_VSOCK] = THREAD_STREAM,    [DEVICE_BLOCK] = THREAD_DISK,
        [DEVICE_BALLOON] = THREAD_BALLOON, [DEVICE_NET] = THREAD_STREAM,
        [DEVICE_FS] = THREAD_STREAM};
    pthread_mutex_init(&slot->lock, NULL);
    slot->notify = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    slot->interrupt = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (slot->notify < 0 || slot->interrupt < 0)
        return fail_errno(error, "cannot make an eventfd");

    struct virtio_host host = {&vm->memory, slot, interrupt, wake, stop};
    bool has_backend = description->kind != DEVICE_RNG && description->kind != DEVICE_BALLOON;
    int backend = has_backend ? MONITOR_FD_FIRST_DEVICE + (int)slot->index : -1;
    struct guest_address doorbell = {arch_device_address(slot->index).value +
                                     VIRTIO_MMIO_QUEUE_NOTIFY};
    slot->device = virtio_create(description, backend, host, error);
    return slot->device &&
           vm_route_interrupt(vm, arch_device_interrupt(slot->index), slot->interrupt, error) &&
           vm_route_writes(vm, doorbell, slot->notify, error) &&
           thread_start(jobs[description->kind], run_device, slot, error) > 0;
}

bool bus_build(struct bus *bus, const struct machine *machine, const struct vm *vm,
               struct error *error)
{
    for (; bus->count < machine->device_count; bus->count++) {
        bus->slots[bus->count].index = bus->count;
        if (!fill_slot(&bus->slots[bus->count], &machine->devices[bus->count], vm, error))
            return false;
    }
    return true;
}

static bool map_marks(struct virtio_device *disk)
{
    AUTO_CLOSE int file = MONITOR_FD_WRITTEN;
    size_t count = (size_t)lseek(disk->backend, 0, SEEK_END) / WRITTEN_BLOCK;
    disk->written_blocks = mmap(NULL, count, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return disk->written_blocks != MAP_FAILED;
}

bool bus_arm(struct bus *bus, const struct monitor_job *job, struct error *error)
{
    struct virtio_pace pace = {.now = clock_now};
    for (enum rate rate = 0; rate < RATE_COUNT; rate++) {
        bus->buckets[rate].rate = job->rates[rate];
        pace.buckets[rate] = job->rates[rate] ? &bus->buckets[rate] : NULL;
    }
    for (uint32_t i = 0; i < bus->count; i++) {
        bus->slots[i].holds_faults = job->holds_faults;
        bus->slots[i].device->pace = pace;
    }
    INVARIANT(job->annexed_device < bus->count);
    if (job->annexed_device &&
        !virtio_block_annex(bus->slots[job->annexed_device].device, MONITOR_FD_ANNEX))
        return fail_errno(error, "cannot measure a disk");
    if (job->marked_device && !map_marks(bus->slots[job->marked_device].device))
        return fail_errno(error, "cannot map the marks of the disk");
    if (job->watched_count == 0)
        return true;
    AUTO_CLOSE int file = MONITOR_FD_WATCHED;
    void *ranges = mmap(NULL, job->watched_count * sizeof(struct watched_range), PROT_READ,
                        MAP_SHARED, file, 0);
    INVARIANT(job->watched_device < bus->count);
    bus->slots[job->watched_device].device->watch =
        (struct virtio_watch){{ranges, job->watched_count}, ask};
    return ranges != MAP_FAILED || fail_errno(error, "cannot map the watched ranges");
}

void bus_go_on(struct bus *bus)
{
    for (uint32_t i = 0; i < bus->count; i++)
        wake(&bus->slots[i]);
    vcpus_release();
}

void bus_access(struct bus *bus, struct guest_address address, uint8_t data[8], uint32_t size,
                bool writing)
{
    uint64_t from_first = address.value - arch_device_address(0).value;
    uint32_t offset = from_first % VIRTIO_MMIO_WINDOW;
    uint64_t value = UINT64_MAX;
    if (from_first / VIRTIO_MMIO_WINDOW < bus->count) {
        struct bus_slot *slot = &bus->slots[from_first / VIRTIO_MMIO_WINDOW];
        bool locking = !virtio_mmio_is_lock_free(offset);
        memcpy(&value, data, sizeof value);
        if (locking)
            pthread_mutex_lock(&slot->lock);
        if (writing)
            virtio_mmio_write(slot->device, offset, size, (uint32_t)value);
        else
            value = virtio_mmio_read(slot->device, offset, size);
        if (locking)
            pthread_mutex_unlock(&slot->lock);
    }
    if (!writing)
        memcpy(data, &value, sizeof value);
}
