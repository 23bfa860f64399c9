/* A running VM, as its supervisor sees it: the monitor's process, the kernel's log, and the channel
 * to the agent. Neither the monitor nor the agent is believed further than it must be. */
#pragma once

#include "host/sandbox/kernel_log.h"
#include "host/sandbox/outcome.h"
#include "lib/formats/image.h"
#include "lib/jail/cgroup.h"
#include "lib/policy/policy.h"
#include "lib/protocol/changes.h"
#include "lib/protocol/channel.h"
#include "lib/protocol/machine.h"

/* Another sandbox's disks, which come after all other devices. */
struct examined {
    int disks[EXAMINED_DISKS_MAX];
    size_t count;
};

struct vm_files {
    int kvm;
    const struct kernel *kernel;
    int frozen; /* a machine to restore; -1 to boot the kernel */
    int image;
    int scratch;
    int inputs;
    int frames;
    int modules; /* they follow the image on its disk; -1 for none */
    int shares;
};

/* What a monitor does beside running its guest. */
struct vm_duties {
    bool takes_orders;
    bool holds_faults;
    int watched; /* the table for the input disk, with so many ranges: */
    uint64_t watched_count;
    bool awaits_greeting; /* although it is restored */
    bool is_on_trial;     /* a device fault may be its template's doing, and fires no tripwire */
    bool salvages;
    bool logs_writes;
    const int *written_blocks; /* NULL unless the monitor is to mark them there */
    struct examined examined;
    struct policy_rates rates;
    const struct cgroup *cgroup;
};

struct vm {
    const struct machine *machine;
    struct helper monitor;
    struct kernel_log log;
    struct channel channel;
    int save_pipe;
    bool greeted;
    struct vm_duties duties;
    bool has_alarm; /* the monitor is not heard again until it is answered */
    bool alarm_is_new;
    struct monitor_report alarm;
    bool ending;
    int64_t ends_at; /* when to stop waiting for its last words */
    bool end_explained;
    struct outcome end;
};

#define NO_VM \
    ((struct vm){.monitor = NO_HELPER, \
                 .log.fd = -1, \
                 .save_pipe = -1, \
                 .channel = {.fd = -1, .closed = true}})

bool vm_start(struct vm *vm, const struct machine *machine, const struct vm_files *files,
              struct vm_duties duties, struct waivers waivers, struct error *error);
void vm_watch(struct vm *vm, struct turn *turn);
void vm_advance(struct vm *vm, const struct turn *turn);
/* The next frame that is accepted, after the greeting. */
bool vm_receive(struct vm *vm, struct frame *frame);
/* Whether it has ended by itself, with nothing more to receive; `end` then says how. */
bool vm_has_ended(struct vm *vm);
/* Freezes a savable machine, and writes it into an empty file. It stays frozen, also after a
 * failure, until vm_thaw. */
bool vm_save(struct vm *vm, int file, enum monitor_order how, struct buffer *runs,
             struct error *error);
void vm_thaw(struct vm *vm);
/* Stops the guest's CPUs for good, and leaves the machine to be saved. */
void vm_hold(struct vm *vm);
void vm_answer_alarm(struct vm *vm);
/* Kills it. The first outcome that it is given holds. */
void vm_end(struct vm *vm, struct outcome outcome);
/* A new string, such as "block scratch". */
char *vm_device_name(const struct vm *vm, uint32_t index);
/* Signals the monitor. SIGKILL stops the guest at once, but the host kernel takes a while to free
 * a VM: vm_close waits for that. */
void vm_signal(const struct vm *vm, int number);
/* Returns once all of its threads have stopped, or it has died. */
void vm_stop(const struct vm *vm);
void vm_close(struct vm *vm);
