/* The jail's layer that takes away files, TCP and signals. */
#pragma once

#include "lib/base/error.h"
#include <linux/capability.h>

/* The Landlock version of this kernel; 0 or less if it has none. */
int landlock_version(void);

#define CAPABILITIES_OVER_FILES \
    (1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_FSETID)

/* What a helper keeps. */
struct rights {
    enum { MAY_WRITE, MAY_READ, MAY_REARRANGE, MAY_SERVE } access;
    int folder;  /* beneath which it has that; or -1 */
    int derived; /* where plain files and folders may be made and read; or -1 */
    bool connects;
    bool is_root;            /* it may pass over the modes and owners of what is in `folder` */
    const char *gets_mounts; /* if set, its root has this folder, which stands in for `folder` */
};

#define NO_RIGHTS ((struct rights){.folder = -1, .derived = -1})

bool landlock_restrict(struct rights rights, struct error *error);

/* The kernel's answers, as errno or 0, to two calls that nothing else in the jail refuses before
 * the seal. */
struct landlock_testimony {
    int listing_root;
    int binding_tcp;
};

enum { LANDLOCK_TCP_VERSION = 4 }; /* the first that governs TCP */

struct landlock_testimony landlock_try(void);
