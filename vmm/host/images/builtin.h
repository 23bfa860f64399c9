/* Opening the images and the kernel that come with Cordon. */
#pragma once

#include <jansson.h>

#include "lib/formats/image.h"

/* Takes a canonical name. Returns its manifest, which has the keys of a record in the store; or
 * NULL. */
json_t *image_open_builtin(const char *name, int *fd, struct error *error);
/* Appends a record, like those of store.h, for each built-in image that has been built. */
void image_list_builtin(json_t *records);
/* -1 on failure. */
int initramfs_open(struct error *error);
/* Cordon's own kernel; or, with a path, one of its programs from firmware/. */
bool kernel_open(struct kernel *kernel, const char *path, struct error *error);
