/* Writing a stored image as an archive of one layer. It is both an OCI layout and what `docker
 * save` writes, as Docker's own archives are. */
#pragma once

#include "lib/protocol/import.h"

#include "lib/base/error.h"

bool export_write(const struct import_job *job, struct error *error);
