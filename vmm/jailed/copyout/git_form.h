/* A file as git stores it, which is what a patch is made of: in UTF-8 and with plain line ends, if
 * its attributes say so. `git apply` turns it back. */
#pragma once

#include "jailed/copyout/git_view.h"

/* Before the process is confined: loads the converters, if the input may have a use for them. */
void git_form_prepare(const struct extent_map *originals);

/* Converts both versions by the attributes of `view`, which is the tree that the patch is for.
 * `tracked` may be NULL. False if either is not in the encoding that those name, or that is not
 * known here. */
bool git_form_convert(struct git_view *view, const char *path, const struct tracked *tracked,
                      struct buffer *old, struct buffer *new);
