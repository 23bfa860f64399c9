/* Searches git's objects, in the folder of them that is the working folder. */
#pragma once

#include "jailed/keys/content.h"

/* Each is false, with no hit noted, if libgit2 cannot read them. */
bool history_search_pack(const struct hunt *hunt, const char *name);
bool history_search_loose(const struct hunt *hunt, const struct string_list *ids);
