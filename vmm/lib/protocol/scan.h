/* What `cordon` and cordon-scan say to each other. That helper searches the bytes of an input's
 * files for credentials, as they go by on their way to the input disk. */
#pragma once

#include <stdint.h>

enum {
    SCAN_FD_FILES = 4, /* a pipe: for each file or link a scan_entry, its path, and its bytes */
    SCAN_FD_SECRETS,   /* their values */
    SCAN_FD_HITS,      /* an empty file, for a scan_hit on each that has a credential */
};

/* One with no path is a link. One that `is_end` follows the last, and is answered by a verdict. */
struct scan_entry {
    uint64_t size;
    uint32_t path_size;
    uint32_t is_end;
};

struct scan_hit {
    uint32_t index; /* of the entry */
    uint32_t is_secret;
    char what[120];
};
