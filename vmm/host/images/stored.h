/* What is done with an image that is stored already, or built in. */
#pragma once

#include "host/images/import.h"

/* Stores it under the import's name too. */
bool import_from_image(struct import *import, const char *name, struct error *error);
/* Writes it as an archive, to "-" for stdout. The import only lends its work folder. */
bool export_image(struct import *import, const char *name, const char *path, struct error *error);
