#include "host/sandbox/vm.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/sandbox/accepted.h"
#include "host/sandbox/devices.h"
#include "host/snapshot/working_set.h"
#include "lib/base/descriptor.h"
#include "lib/jail/spawn.h"
#include "lib/protocol/sparse.h"

/* When the agent dies, the kernel's panic follows, and explains it. */
#define LAST_WORDS_TIME (2 * SECOND)

bool vm_start(struct vm *vm, const struct machine *machine, const struct vm_files *files,
              struct vm_duties duties, struct waivers waivers, struct error *error)
{
    *vm = NO_VM;
    vm->duties = duties;
    int console[2], stream[2];
    if (pipe2(console, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(error, "cannot make a pipe");
    vm->log.fd = console[0];
    AUTO_CLOSE int console_backend = console[1];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, stream) < 0)
        return fail_errno(error, "cannot make a socket pair");
    vm->channel = channel_open(stream[0], FRAME_DATA_MAX);
    AUTO_CLOSE int vsock_backend = stream[1];

    int save[] = {-1, -1};
    if (duties.takes_orders && pipe2(save, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    vm->save_pipe = save[0];
    AUTO_CLOSE int save_writer = save[1];

    static struct monitor_job job; /* so that its padding holds nothing of our stack */
    job.machine = *machine;
    job.rates[RATE_DISK_BYTES] = duties.rates.disk_bytes;
    job.rates[RATE_DISK_OPERATIONS] = duties.rates.disk_operations;
    job.rates[RATE_SENT] = job.rates[RATE_RECEIVED] = duties.rates.network_bytes;
    job.restoring = files->frozen >= 0;
    job.page_runs = job.restoring ? working_set_runs(files->frozen, machine->memory) : 0;
    job.savable = duties.takes_orders;
    job.logs_writes = duties.logs_writes;
    job.marked_device = duties.written_blocks ? SLOT_SCRATCH : 0;
    job.holds_faults = duties.holds_faults;
    job.annexed_device = files->modules >= 0 ? SLOT_IMAGE : 0;
    job.watched_device = SLOT_INPUTS;
    job.watched_count = duties.watched_count;
    enum { FIRST = MONITOR_FD_KVM, DEVICES = MONITOR_FD_FIRST_DEVICE - FIRST };
    int fds[DEVICES + MACHINE_DEVICES_MAX] = {
        [MONITOR_FD_KVM - FIRST] = files->kvm,
        [MONITOR_FD_KERNEL - FIRST] = job.restoring ? -1 : files->kernel->fd,
        [MONITOR_FD_INITRAMFS - FIRST] = job.restoring ? -1 : files->kernel->initramfs,
        [MONITOR_FD_FROZEN - FIRST] = files->frozen,
        [MONITOR_FD_SAVE - FIRST] = save_writer,
        [MONITOR_FD_WATCHED - FIRST] = duties.watched_count ? duties.watched : -1,
        [MONITOR_FD_ANNEX - FIRST] = files->modules,
        [MONITOR_FD_WRITTEN - FIRST] = duties.written_blocks ? *duties.written_blocks : -1,
        [DEVICES + SLOT_CONSOLE] = console_backend,
        [DEVICES + SLOT_RNG] = -1,
        [DEVICES + SLOT_VSOCK] = vsock_backend,
        [DEVICES + SLOT_BALLOON] = -1,
        [DEVICES + SLOT_IMAGE] = files->image,
        [DEVICES + SLOT_SCRATCH] = files->scratch,
        [DEVICES + SLOT_INPUTS] = files->inputs,
    };
    for (uint32_t i = SLOT_INPUTS; i < machine->device_count; i++)
        if (machine->devices[i].kind != DEVICE_BLOCK)
            fds[DEVICES + i] =
                machine->devices[i].kind == DEVICE_NET ? files->frames : files->shares;
    memcpy(fds + DEVICES + machine->device_count - duties.examined.count, duties.examined.disks,
           duties.examined.count * sizeof *fds);
    vm->machine = machine;
    vm->greeted = job.restoring && !duties.awaits_greeting;
    return helper_start(&vm->monitor,
                        &(struct helper_spec){"cordon-monitor", waivers, &job, sizeof job, fds,
                                              DEVICES + machine->device_count, duties.cgroup,
                                              false},
                        error);
}

void vm_watch(struct vm *vm, struct turn *turn)
{
    channel_watch(&vm->channel, turn);
    kernel_log_watch(&vm->log, turn);
    if (!vm->has_alarm)
        turn_watch(turn, vm->monitor.control, POLLIN);
    if (vm->ending)
        turn_wake_at(turn, vm->ends_at);
}

static void begin_ending(struct vm *vm)
{
    if (!vm->ending)
        vm->ends_at = clock_now() + LAST_WORDS_TIME;
    vm->ending = true;
}

void vm_end(struct vm *vm, struct outcome outcome)
{
    if (!vm->end_explained)
        vm->end = outcome;
    vm->end_explained = true;
    vm->has_alarm = false;
    begin_ending(vm);
    vm_signal(vm, SIGKILL);
}

char *vm_device_name(const struct vm *vm, uint32_t index)
{
    const struct device_description *device = &vm->machine->devices[index];
    return heap_format("%s%s%s", device_kind_name(device->kind), device->name[0] ? " " : "",
                       device->name);
}

static enum speech speech_of(const struct vm *vm)
{
    return !vm->greeted ? WHILE_STARTING : vm->duties.salvages ? WHILE_SALVAGING : WHILE_SERVING;
}

static void hear_report(struct vm *vm, const struct monitor_report *report)
{
    bool is_fault =
        report->event == MONITOR_DEVICE_FAULT && report->device < vm->machine->device_count;
    if (report->event == MONITOR_WATCHED_READ || (is_fault && !vm->duties.is_on_trial)) {
        vm->alarm = *report;
        vm->has_alarm = vm->alarm_is_new = true;
        return;
    }
    bool is_crash = report->event == MONITOR_GUEST_RESET || report->event == MONITOR_GUEST_STUCK;
    AUTO_FREE char *device = is_fault ? vm_device_name(vm, report->device) : NULL;
    descriptor_close(&vm->monitor.control);
    vm_end(vm, is_fault ? outcome_of_host(OUTCOME_TRIPWIRE, "device fault on %s: %s", device,
                                          report->text)
                        : outcome_of_host(is_crash ? OUTCOME_GUEST_CRASH : OUTCOME_ERROR, "%s",
                                          report->text));
}

static void read_report(struct vm *vm)
{
    struct monitor_report report;
    if (recv(vm->monitor.control, &report, sizeof report, 0) == sizeof report) {
        report.text[sizeof report.text - 1] = '\0';
        if (!is_accepted(FROM_MONITOR, speech_of(vm), report.event))
            report = (struct monitor_report){.event = MONITOR_FAILED};
        if (!*report.text)
            snprintf(report.text, sizeof report.text, "cordon-monitor gave no reason");
        hear_report(vm, &report);
        return;
    }
    vm_end(vm, outcome_of_death(&vm->monitor, helper_end(&vm->monitor)));
}

void vm_advance(struct vm *vm, const struct turn *turn)
{
    channel_advance(&vm->channel, turn);
    kernel_log_advance(&vm->log, turn);
    if (!vm->has_alarm && turn_ready(turn, vm->monitor.control, POLLIN))
        read_report(vm);

    if (vm->channel.closed)
        begin_ending(vm);
}

bool vm_receive(struct vm *vm, struct frame *frame)
{
    while (channel_receive(&vm->channel, frame)) {
        bool fits = is_accepted(FROM_AGENT, speech_of(vm), frame->message);
        if (vm->greeted && fits)
            return true;
        if (vm->greeted)
            channel_reject(&vm->channel, "it sent a message that makes no sense there");
        else if (!(vm->greeted = fits && cursor_u32(&frame->body) == AGENT_PROTOCOL_VERSION))
            channel_reject(&vm->channel, "it did not begin with a greeting of this version");
    }
    return false;
}

bool vm_has_ended(struct vm *vm)
{
    if (vm->channel.violation)
        vm_end(vm, outcome_of_host(OUTCOME_GUEST_CRASH, "the guest's agent broke its protocol: %s",
                                   vm->channel.violation));
    if (!vm->ending || (!(vm->end_explained && vm->channel.closed) && clock_now() < vm->ends_at))
        return false;
    vm_end(vm, outcome_of_host(OUTCOME_GUEST_CRASH, "the guest shut down, or its agent hung up"));
    kernel_log_drain(&vm->log);
    return true;
}

struct save_stream {
    struct byte_stream stream;
    int pipe;
    int64_t deadline;
    bool broken;
};

static bool read_saved(struct byte_stream *stream, void *bytes, size_t size)
{
    struct save_stream *from = (struct save_stream *)stream;
    for (size_t done = 0; done < size && !from->broken;) {
        ssize_t step = read(from->pipe, (uint8_t *)bytes + done, size - done);
        from->broken = step == 0 || (step < 0 && errno != EAGAIN) || clock_now() >= from->deadline;
        done += step > 0 ? (size_t)step : 0;
        if (step < 0)
            poll(&(struct pollfd){.fd = from->pipe, .events = POLLIN}, 1, SECOND / MILLISECOND);
    }
    errno = EPROTO;
    return !from->broken;
}

static void give_order(const struct vm *vm, enum monitor_order order)
{
    send(vm->monitor.control, &(uint8_t){(uint8_t)order}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool vm_save(struct vm *vm, int file, enum monitor_order how, struct buffer *runs,
             struct error *error)
{
    enum { PIPE_SIZE = 1 << 20, LEAST_BYTES_PER_SECOND = 4 << 20, SPARE_SECONDS = 60 };
    int64_t seconds = SPARE_SECONDS + (int64_t)(vm->machine->memory / LEAST_BYTES_PER_SECOND);
    struct save_stream from = {{read_saved},
                               vm->save_pipe,
                               deadline_after(seconds * SECOND),
                               !descriptor_set_nonblocking(vm->save_pipe)};
    fcntl(vm->save_pipe, F_SETPIPE_SZ, PIPE_SIZE);
    give_order(vm, how);
    if (sparse_get_file(&from.stream, file, vm->machine->memory + FROZEN_STATE_SIZE, runs))
        return true;
    if (errno != EPROTO) {
        error_set_errno(error, "cannot write the machine's memory in the cache");
        return errno == ENOSPC && fail_remedy(error, "free some space there");
    }
    if (poll(&(struct pollfd){.fd = vm->monitor.control, .events = POLLIN}, 1, 0) > 0)
        read_report(vm);
    vm_end(vm, outcome_of_host(OUTCOME_ERROR, "cordon-monitor did not save the machine"));
    return fail(error, "%s", vm->end.reason.message);
}

void vm_thaw(struct vm *vm)
{
    give_order(vm, MONITOR_THAW);
}

void vm_hold(struct vm *vm)
{
    give_order(vm, MONITOR_HOLD);
}

void vm_answer_alarm(struct vm *vm)
{
    vm->has_alarm = false;
    give_order(vm, MONITOR_GO_ON);
}

void vm_signal(const struct vm *vm, int number)
{
    if (vm->monitor.pid > 0)
        kill(vm->monitor.pid, number);
}

void vm_stop(const struct vm *vm)
{
    siginfo_t ignored;
    vm_signal(vm, SIGSTOP);
    if (vm->monitor.pid > 0)
        waitid(P_PID, (id_t)vm->monitor.pid, &ignored, WSTOPPED | WEXITED | WNOWAIT);
}

void vm_close(struct vm *vm)
{
    helper_end(&vm->monitor);
    channel_close(&vm->channel);
    descriptor_close(&vm->log.fd);
    descriptor_close(&vm->save_pipe);
}
