/* The files that depmod would write. A package has none until it is installed, and those of an
 * installed tree name the modules as they are compressed. */
#pragma once

#include "jailed/kernel/module.h"
#include "lib/base/buffer.h"

enum { INDEX_FILE_COUNT = 6 };

struct index {
    struct index_file {
        const char *name;
        struct buffer content;
    } files[INDEX_FILE_COUNT];
};

#define AUTO_INDEX __attribute__((cleanup(index_free)))

bool index_make(struct index *index, const struct catalog *catalog, struct error *error);
void index_free(struct index *index);
