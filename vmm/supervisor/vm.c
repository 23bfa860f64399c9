#include "supervisor/vm.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "supervisor/devices.h"

/* When the agent dies, the kernel's panic follows, and explains it. */
#define LAST_WORDS_TIME (2 * SECOND)

bool vm_start(struct vm *vm, const struct machine *machine, const struct vm_files *files,
              struct waivers waivers, struct error *error)
{
    int console[2], stream[2];
    if (pipe2(console, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(error, "cannot make a pipe");
    vm->log.fd = console[0];
    AUTO_CLOSE int console_backend = console[1];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, stream) < 0)
        return fail_errno(error, "cannot make a socket pair");
    vm->channel = channel_open(stream[0], FRAME_DATA_MAX);
    AUTO_CLOSE int vsock_backend = stream[1];

    enum { FIRST = MONITOR_FD_KVM, DEVICES = MONITOR_FD_FIRST_DEVICE - FIRST };
    const int fds[] = {
        [MONITOR_FD_KVM - FIRST] = files->kvm,
        [MONITOR_FD_KERNEL - FIRST] = files->kernel->fd,
        [MONITOR_FD_INITRAMFS - FIRST] = files->kernel->initramfs,
        [DEVICES + SLOT_CONSOLE] = console_backend,
        [DEVICES + SLOT_RNG] = -1,
        [DEVICES + SLOT_VSOCK] = vsock_backend,
        [DEVICES + SLOT_IMAGE] = files->image,
        [DEVICES + SLOT_SCRATCH] = files->scratch,
        [DEVICES + SLOT_INPUTS] = files->inputs,
    };
    vm->machine = machine;
    return helper_start(&vm->monitor,
                        &(struct helper_spec){"cordon-monitor", waivers, machine, sizeof *machine,
                                              fds, DEVICES + machine->device_count},
                        error);
}

void vm_watch(struct vm *vm, struct turn *turn)
{
    channel_watch(&vm->channel, turn);
    kernel_log_watch(&vm->log, turn);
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

static void explain_end(struct vm *vm, struct outcome outcome)
{
    if (!vm->end_explained)
        vm->end = outcome;
    vm->end_explained = true;
    begin_ending(vm);
    vm_signal(vm, SIGKILL);
}

static struct outcome outcome_of_report(const struct vm *vm, const struct monitor_report *report)
{
    if (report->event == MONITOR_GUEST_RESET || report->event == MONITOR_GUEST_STUCK)
        return outcome_of_host(OUTCOME_GUEST_CRASH, "%s", report->text);
    if (report->event != MONITOR_DEVICE_FAULT || report->device >= vm->machine->device_count)
        return outcome_of_host(OUTCOME_ERROR, "%s", report->text);
    const struct device_description *device = &vm->machine->devices[report->device];
    return outcome_of_host(OUTCOME_TRIPWIRE, "device fault on %s%s%s: %s",
                           device_kind_name(device->kind), device->name[0] ? " " : "", device->name,
                           report->text);
}

static void read_report(struct vm *vm)
{
    struct monitor_report report;
    if (recv(vm->monitor.control, &report, sizeof report, 0) == sizeof report) {
        report.text[sizeof report.text - 1] = '\0';
        descriptor_close(&vm->monitor.control);
        explain_end(vm, outcome_of_report(vm, &report));
        return;
    }
    struct error error;
    helper_explain_death("cordon-monitor", helper_end(&vm->monitor), &error);
    explain_end(vm, outcome_of_host(OUTCOME_ERROR, "%s", error.message));
}

void vm_advance(struct vm *vm, const struct turn *turn)
{
    channel_advance(&vm->channel, turn);
    kernel_log_advance(&vm->log, turn);
    if (turn_ready(turn, vm->monitor.control, POLLIN))
        read_report(vm);

    if (vm->channel.closed)
        begin_ending(vm);
}

bool vm_receive(struct vm *vm, struct frame *frame)
{
    while (channel_receive(&vm->channel, frame)) {
        if (vm->greeted)
            return true;
        vm->greeted =
            frame->message == MESSAGE_HELLO && cursor_u32(&frame->body) == AGENT_PROTOCOL_VERSION;
        if (!vm->greeted)
            channel_reject(&vm->channel, "it did not begin with a greeting of this version");
    }
    return false;
}

bool vm_has_ended(struct vm *vm)
{
    if (vm->channel.violation)
        explain_end(vm,
                    outcome_of_host(OUTCOME_GUEST_CRASH, "the guest's agent broke its protocol: %s",
                                    vm->channel.violation));
    if (!vm->ending || (!(vm->end_explained && vm->channel.closed) && clock_now() < vm->ends_at))
        return false;
    explain_end(vm,
                outcome_of_host(OUTCOME_GUEST_CRASH, "the guest shut down, or its agent hung up"));
    kernel_log_drain(&vm->log);
    return true;
}

void vm_signal(const struct vm *vm, int number)
{
    if (vm->monitor.pid > 0)
        kill(vm->monitor.pid, number);
}

void vm_close(struct vm *vm)
{
    helper_end(&vm->monitor);
    channel_close(&vm->channel);
    descriptor_close(&vm->log.fd);
}
