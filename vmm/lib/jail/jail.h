/* How a helper confines itself: jail_enter while it has one thread, then whatever set-up needs no
 * untrusted byte, then jail_seal. */
#pragma once

#include <linux/filter.h>

#include "lib/jail/helper.h"
#include "lib/jail/landlock.h"

/* Empties the root, drops every capability, and gives up all file and network access by Landlock,
 * but for these rights. */
bool jail_enter(struct waivers waivers, struct rights rights, struct error *error);

/* Puts the calling thread under a system call filter. Only the monitor has more than one. */
bool jail_seal(const struct sock_fprog *filter, struct error *error);

/* Compiled at build time from the tables in filters/. */
extern const struct sock_fprog monitor_filter, savable_monitor_filter, restoring_monitor_filter;
extern const struct sock_fprog vcpu_filter, savable_vcpu_filter, stream_filter,
    savable_stream_filter;
extern const struct sock_fprog disk_filter, savable_disk_filter, rng_filter, savable_rng_filter;
extern const struct sock_fprog balloon_filter, savable_balloon_filter;
extern const struct sock_fprog copyout_filter, patch_filter, land_filter, plain_filter;
extern const struct sock_fprog import_filter, dockerfile_filter, kernel_filter;
extern const struct sock_fprog keys_filter, trimming_filter, share_filter;
extern const struct sock_fprog packets_filter, recording_dial_filter, replaying_dial_filter,
    dial_filter;
