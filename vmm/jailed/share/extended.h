/* Extended attributes: a user's own, and reading the capabilities of an image's programs. */
#pragma once

#include <stdbool.h>

/* Until this is set, the guest is told that there are none, and then stops asking. */
extern bool serves_attributes;
