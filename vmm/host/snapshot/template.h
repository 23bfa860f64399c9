/* The cache of templates: for each shape of machine, a frozen one that has just booted.
 *
 * Hashing a template at each start would cost more than the start. So a stamp beside it says what
 * it was made from, and what its file's size and change time were, which any write alters. */
#pragma once

#include "lib/base/digest.h"
#include "lib/base/error.h"
#include "lib/formats/image.h"
#include "lib/protocol/machine.h"

struct template
{
    int folder;
    char name[32];       /* from the machine's shape */
    struct digest maker; /* of all else that it depends on */
};

#define AUTO_TEMPLATE __attribute__((cleanup(template_close)))

/* `folder` is -1 if there can be no cache. */
struct template template_for(const struct machine *machine, const struct kernel *kernel);
void template_close(struct template *template);

/* For reading only. -1 if it is missing, stale or changed. */
int template_open(const struct template *template);
/* A file with no name, to be filled and then published. -1 on failure. */
int template_begin(const struct template *template);
/* The caller holds the folder's lock. A sandbox that has the old one mapped keeps it. */
bool template_publish(const struct template *template, int file);
/* Unless another process has replaced `file` already. */
void template_drop(const struct template *template, int file);

bool templates_remove_all(struct error *error);
