/* How a helper confines itself: jail_enter while it has one thread, then whatever set-up needs no
 * untrusted byte, then jail_seal. */
#pragma once

#include <linux/filter.h>

#include "jail/spawn.h"

/* Empties the root, drops every capability, and gives up all file and network access by Landlock.
 * If `writable_folder` is not -1, plain files, folders and links may still be made beneath it. */
bool jail_enter(struct waivers waivers, int writable_folder, struct error *error);

/* The same, except that what is beneath `folder` may be read, and plain files and folders may be
 * made and read beneath `derived`. Either may be -1. */
bool jail_enter_to_read(struct waivers waivers, int folder, int derived, struct error *error);

/* Puts every thread under a system call filter. */
bool jail_seal(const struct sock_fprog *filter, struct error *error);

/* Compiled at build time from the tables in filters/. */
extern const struct sock_fprog monitor_filter, savable_monitor_filter, restoring_monitor_filter;
extern const struct sock_fprog copyout_filter;
extern const struct sock_fprog patch_filter;
extern const struct sock_fprog import_filter, dockerfile_filter, kernel_filter;
extern const struct sock_fprog keys_filter, trimming_filter;
extern const struct sock_fprog packets_filter, dial_filter;

/* The Landlock version of this kernel; 0 or less if it has none. */
int landlock_version(void);
bool landlock_restrict(int writable_folder, struct error *error);
bool landlock_restrict_to_reading(int folder, int derived, struct error *error);

/* The kernel's answers, as errno or 0, to two calls that nothing else in the jail refuses before
 * the seal. */
struct landlock_testimony {
    int listing_root;
    int binding_tcp;
};

enum { LANDLOCK_TCP_VERSION = 4 }; /* the first that governs TCP */

struct landlock_testimony landlock_try(void);

/* Fails with the cause in errno, and the remedies. */
bool jail_lacks_namespaces(const char *verb, struct error *error);
