/* What the monitor, cordon-share and a guest agree on about the virtio-fs device. */
#pragma once

#define SHARE_TAG "cordon"

/* A lookup of this, at the top, fails with EAGAIN if the host has changed something of which the
 * guest still remembers the old state. Any other name there is KEY:UID:GID, which also says who
 * owns that share's files in the guest. */
#define SHARE_PROBE "is-current"

enum {
    SHARE_DATA_MAX = 128 * 1024, /* of one read or write */
    SHARE_MESSAGE_MAX = SHARE_DATA_MAX + 4096,
    SHARE_CACHE_SECONDS = 1, /* how long a guest may remember a name, or what stat said */
};
