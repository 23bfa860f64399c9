/* What `cordon doctor` finds. The last checks boot real machines, in the real jail. */
#pragma once

#include "lib/base/error.h"

enum check_status { CHECK_OK, CHECK_NOTE, CHECK_FAILED, CHECK_SKIPPED };

struct finding {
    const char *name;
    enum check_status status;
    struct error detail;
};

struct checkup {
    struct finding findings[16];
    size_t count;
    bool ready;
};

void checkup_run(struct checkup *checkup, bool may_boot);
