/* An explanation as it is shown. */
#pragma once

#include <jansson.h>

/* Each returns a new string, in which nothing from a policy acts on a terminal or on Graphviz. */
char *explanation_text(const json_t *explanation);
char *explanation_dot(const json_t *explanation);
