/* --result's file. */
#pragma once

#include "lib/base/error.h"

/* Opens --result's file, if there is one, and empties it at once, so that an earlier result is
 * never taken for this one. */
bool result_file_open(bool emulate, int *fd, struct error *error);
/* Reports a command that was refused before it reached a sandbox. Returns the status to exit with.
 */
int result_report_refusal(const struct error *error, int fd);
