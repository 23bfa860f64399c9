/* What tests have a guest do to the monitor and the supervisor, each by a name given as the
 * command. An exercise that gets to its end prints what it saw, and the test judges that. */
#pragma once

#include <linux/virtio_blk.h>
#include <linux/virtio_ids.h>
#include <string.h>

#include "agent.h"
#include "platform.h"
#include "virtio.h"

struct exercise {
    const char *name;
    void (*run)(void);
};

/* Each list ends with a nameless one. */
extern const struct exercise device_exercises[], fault_exercises[], lie_exercises[];

enum { IMAGE_DISK, SCRATCH_DISK, SECTOR = 512 };

/* Prints "LABEL NUMBER" on a line. */
void print_value(const char *label, uint64_t number);
