/* The exit statuses that Cordon gives in place of the task's own. */
#pragma once

enum {
    STATUS_TRIPWIRE = 123,
    STATUS_TIMEOUT = 124,
    STATUS_FAILED = 125,
    STATUS_CANNOT_EXECUTE = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128,
};
