/* The importer, without its jail and its supervisor. */
#pragma once

#include "base/error.h"
#include "import/job.h"

void program_start(void);
bool program_convert(const struct import_job *job, struct error *error);
