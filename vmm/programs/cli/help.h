#pragma once

#include <stdio.h>

#include "lib/base/error.h"
#include "programs/flags/flags.h"

/* The last word of its name. */
const char *command_word(const struct command_spec *command);
/* NULL if the group has no such subcommand. */
const struct command_spec *command_find(const struct command_spec *group, const char *word,
                                        struct error *error);
void command_print_help(const struct command_spec *command, FILE *to);
