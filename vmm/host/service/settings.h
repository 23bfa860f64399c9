/* The field `service` of the request exec, which docs/control.md describes. */
#pragma once

#include <jansson.h>

#include "lib/protocol/service.h"

bool service_settings_read(json_t *field, struct service_settings *settings, struct error *error);
