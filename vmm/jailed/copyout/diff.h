/* One file's part of a patch, as `git diff --binary` writes it. */
#pragma once

#include "lib/base/buffer.h"

struct file_version {
    uint32_t mode; /* as in stat; 0 if there is no such file */
    const void *content;
    size_t size;
};

/* Before the process is confined. */
bool diff_start(void);
/* Adds nothing if Git would see no difference. */
bool diff_file(struct buffer *patch, const char *path, struct file_version old,
               struct file_version new, struct error *error);
