/* Keeps credentials that are in a build's context out of its image. */
#pragma once

#include "host/build/state.h"

/* `files` is what cordon-dockerfile has said of those that it packed. */
bool credentials_check(struct build *build, struct cursor files);
