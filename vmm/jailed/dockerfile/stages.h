/* A Dockerfile as a plan, with only the stages that its target needs. */
#pragma once

#include <jansson.h>

#include "lib/protocol/build.h"

/* If it fails only for want of an image's config, `*needed` is a new string with that name. */
bool plan_dockerfile(struct buffer *text, const json_t *request, struct build_plan *plan,
                     char **needed, struct error *error);
