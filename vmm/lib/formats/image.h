/* What a machine boots from: a kernel, an initramfs and a root image. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/heap.h"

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

void image_close(struct image *image);
void kernel_close(struct kernel *kernel);
