/* A folder as a source. The supervisor reads it, because the helper's user namespace would hide its
 * owners, and hands the helper a listing and single files. It parses none of them. */
#pragma once

#include "host/images/import.h"
#include "lib/base/buffer.h"
#include "lib/base/digest.h"

/* Encodes every entry as entry.h does, but for sockets and for what is on other mounts. The
 * `fingerprint` changes when any of them does. */
bool folder_list(struct import *import, int folder, struct buffer *listing,
                 struct digest *fingerprint, struct error *error);

/* Opens a plain file beneath the folder, through no symlink. -1 on failure. */
int folder_lend(int folder, const char *path, struct error *error);
