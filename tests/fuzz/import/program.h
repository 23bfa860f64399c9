/* The importer, without its jail and its supervisor. */
#pragma once

#include "lib/base/error.h"
#include "lib/protocol/import.h"

void program_start(void);
bool program_convert(const struct import_job *job, struct error *error);
