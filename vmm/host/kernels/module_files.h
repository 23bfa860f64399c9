/* The files of a `modules` folder that cordon-kernel may see. They are chosen by their names, and
 * no symlink in it is followed: so nothing else of the host's can reach a guest this way. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "lib/base/digest.h"
#include "lib/base/heap.h"

struct module_files {
    int folder; /* -1 if the policy has no `modules` */
    struct string_list paths;
};

#define AUTO_MODULE_FILES __attribute__((cleanup(module_files_close)))

/* Adds to `version` all that a change to one of them would alter. */
bool module_files_list(struct module_files *files, const char *path, struct hasher *version,
                       struct error *error);
/* -1 on failure. */
int module_files_open(const struct module_files *files, uint32_t index, struct error *error);
void module_files_close(struct module_files *files);

/* What any write to a file, or its replacement, alters. */
void hasher_add_version(struct hasher *hasher, const struct stat *status);
