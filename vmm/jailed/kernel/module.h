/* A kernel's modules, as their own .modinfo sections describe them. */
#pragma once

#include "lib/base/cursor.h"

enum { MODULE_WORD_MAX = 512 };

/* Names and aliases have `_` for `-`, as modprobe takes them. */
struct module {
    char *name;
    char *path;    /* in the guest's tree, where it is not compressed */
    char *release; /* of the kernel that it was built for */
    struct string_list depends;
    struct string_list wants; /* to be loaded before it, if they are there; names or aliases */
    struct string_list aliases;
    uint32_t file;         /* its place in the listing */
    uint64_t offset, size; /* on the disk */
};

/* Sorted by name. */
struct catalog {
    struct module *modules;
    size_t count;
    struct string_list built_in;
};

/* Places in a catalog. */
struct load_order {
    size_t places[256];
    size_t count;
};

/* Whether an index can hold it: printable ASCII with no space, of at most MODULE_WORD_MAX. */
bool module_word_is_plain(const char *word);
/* A new string: the name of the module in a file, such as `kernel/fs/a-b.ko.xz`. NULL if it is not
 * named as a module is. */
char *module_name_of(const char *path);
/* Fills in `release` and the lists from an uncompressed module. */
bool module_read(struct module *module, struct cursor file, struct error *error);
void module_free(struct module *module);

/* Takes the text of modules.builtin. */
void catalog_read_built_in(struct catalog *catalog, struct cursor text);
const struct module *catalog_module(const struct catalog *catalog, const char *name);
/* Adds a module, after all that it depends on and, if `with_wants`, all that they want. */
bool catalog_order(const struct catalog *catalog, const struct module *module, bool with_wants,
                   struct load_order *order, struct error *error);
void catalog_free(struct catalog *catalog);
