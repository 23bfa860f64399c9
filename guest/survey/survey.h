/* cordon-survey tells `cordon verify` what Linux finds. It is static, and uses no file of the
 * image. Each fact is a line on stdout: a key, a space and a value. */
#pragma once

#include "lib/base/error.h"

bool survey_machine(struct error *error);
bool survey_addresses(struct error *error);
/* Tries to send the bytes that `hex` spells to a name or an address, and prints how that went. */
void survey_attempt(const char *host, const char *port, const char *hex);
