/* What the supervisor and the monitor say to each other. Both come from one build, so these
 * structures cross the socket as they are; none is ever stored. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    MACHINE_CPUS_MAX = 64,
    MACHINE_DEVICES_MAX = 16,
    WRITTEN_BLOCK = 4096,
    DEVICE_NAME_SIZE = 20, /* a virtio disk's serial number */
};

enum device_kind {
    DEVICE_CONSOLE,
    DEVICE_RNG,
    DEVICE_VSOCK,
    DEVICE_BLOCK,
    DEVICE_BALLOON,
    DEVICE_NET,
    DEVICE_FS,
    DEVICE_KIND_COUNT
};

struct device_description {
    enum device_kind kind;
    bool read_only;
    char name[DEVICE_NAME_SIZE];
};

/* The device list in here yields the monitor's bus, the guest's device tree and the audit log's
 * first record. */
struct machine {
    uint64_t memory;
    uint32_t cpus;
    bool has_baseline_cpu;
    bool uses_acpi; /* its kernel gets the device list as ACPI tables, and no device tree */
    uint32_t device_count;
    struct device_description devices[MACHINE_DEVICES_MAX];
    char command_line[512];
};

/* The console's emergency write register, for a kernel's command line. */
#ifdef __aarch64__
#define EARLY_CONSOLE_AT "0x10000108"
#else
#define EARLY_CONSOLE_AT "0xd0000108"
#endif

/* The network has its rate in each direction; the disks share theirs. */
enum rate { RATE_DISK_BYTES, RATE_DISK_OPERATIONS, RATE_SENT, RATE_RECEIVED, RATE_COUNT };

struct monitor_job {
    struct machine machine;
    uint64_t rates[RATE_COUNT]; /* the most in a second; 0 for no limit */
    bool restoring;
    uint32_t page_runs;
    bool savable;            /* it takes orders */
    bool logs_writes;        /* from its restore on */
    uint32_t marked_device;  /* the disk that MONITOR_FD_WRITTEN is for; 0 for none */
    bool holds_faults;       /* a device fault is an alarm, and not the monitor's end */
    uint32_t annexed_device; /* the disk that MONITOR_FD_ANNEX continues; 0 for none */
    uint32_t watched_device;
    uint64_t watched_count; /* of the ranges in MONITOR_FD_WATCHED; see watched.h */
};

/* One byte each. */
enum monitor_order {
    MONITOR_SAVE, /* leaves the machine frozen, until the next */
    MONITOR_THAW,
    MONITOR_SAVE_AS_IS, /* the agent has not fallen silent, so it is to connect anew if restored */
    MONITOR_HOLD,       /* stops the vCPUs, for good */
    MONITOR_GO_ON,      /* the answer to an alarm */
    MONITOR_SAVE_AND_LOG, /* from here on, it knows which pages are written */
    MONITOR_SAVE_WRITTEN, /* only those */
};

/* A frozen machine's file is its RAM, and then this much room for the rest of its state. */
enum { FROZEN_STATE_SIZE = 1024 * 1024 };

/* A template's file goes on with the pages that its guest will touch first. */
struct page_run {
    uint64_t offset; /* in the file */
    uint32_t size;
    uint32_t written;
};

enum { PAGE_RUNS_MAX = 16384, PAGE_RUN_SIZE_MAX = 1 << 30 };

/* The descriptors that the monitor starts with, beside those of lib/jail/spawn.h. */
enum {
    MONITOR_FD_KVM = 4,
    MONITOR_FD_KERNEL, /* these two for a boot */
    MONITOR_FD_INITRAMFS,
    MONITOR_FD_FROZEN, /* for a restore */
    MONITOR_FD_SAVE,   /* a pipe, so that no monitor can ever write to what another has mapped */
    MONITOR_FD_WATCHED,
    MONITOR_FD_ANNEX,
    MONITOR_FD_WRITTEN, /* a byte for each WRITTEN_BLOCK of the disk, to set when that is written */
    MONITOR_FD_FIRST_DEVICE, /* one for each device, in order; closed for one that needs none */
};

enum monitor_event {
    MONITOR_GUEST_RESET,  /* a panic, a reboot or a triple fault */
    MONITOR_GUEST_STUCK,  /* KVM cannot go on running a vCPU */
    MONITOR_DEVICE_FAULT, /* a driver broke the virtio rules */
    MONITOR_FAILED,       /* the host failed */
    MONITOR_WATCHED_READ, /* the read is held while any of its ranges is armed */
};

/* The monitor sends one as it ends; and one for each alarm, once it has stopped the vCPUs. They
 * stay stopped until the alarm is answered. */
struct monitor_report {
    uint32_t event;
    uint32_t device;
    uint64_t start, end; /* of the read */
    int64_t stop_time;   /* from the device's seeing it, until the last vCPU had stopped */
    char text[1024];
};

static inline const char *device_kind_name(enum device_kind kind)
{
    static const char *const names[] = {
        [DEVICE_CONSOLE] = "console", [DEVICE_RNG] = "rng",         [DEVICE_VSOCK] = "vsock",
        [DEVICE_BLOCK] = "block",     [DEVICE_BALLOON] = "balloon", [DEVICE_NET] = "net",
        [DEVICE_FS] = "fs",
    };
    return names[kind];
}
