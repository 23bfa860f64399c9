/* A walk through a share, before the guest gets any of it. It notes which files the search for
 * credentials has seen. It also finds what is protected under another name: the hard links of a
 * protected file, the target of a protected symlink, and what git's configuration points to. */
#pragma once

#include "jailed/share/shares.h"

void survey_share(struct share *share);
