/* What a machine boots from: a kernel, an initramfs and a root image. */
#pragma once

#include <jansson.h>

#include "base/digest.h"
#include "base/heap.h"

struct image {
    int fd; /* SquashFS */
    struct digest digest;
    char *source;
    struct string_list environment;
    struct string_list entrypoint;
    struct string_list command;
    char *user;   /* NULL if it names none */
    char *folder; /* likewise; absolute */
};

struct kernel {
    int fd;
    struct digest digest;
    char *release; /* NULL for a program that is not Linux */
    int initramfs;
    bool is_users;
    bool uses_acpi;
    char origin[32]; /* stands for the paths of a user's */
    int modules;     /* EROFS; -1 if it has none */
    struct digest modules_digest;
};

#define NO_IMAGE ((struct image){.fd = -1})
#define NO_KERNEL ((struct kernel){.fd = -1, .initramfs = -1, .modules = -1})

/* A built-in image, or one from the store. Its content is neither read nor copied. */
bool image_open(struct image *image, const char *name, struct error *error);
void image_close(struct image *image);
/* Its record (store.h) and its file. On failure NULL, and errno is ENOENT only if a pull may help.
 */
json_t *image_open_record(const char *name, int *fd, struct error *error);
/* Appends a record, like those of store.h, for each built-in image that has been built. */
void image_list_builtin(json_t *records);

/* -1 on failure. */
int initramfs_open(struct error *error);
/* Cordon's own kernel; or, with a path, one of its programs from firmware/. */
bool kernel_open(struct kernel *kernel, const char *path, struct error *error);
void kernel_close(struct kernel *kernel);
