/* A stage while its instructions are being worked through. Each kind of instruction has a function
 * that changes the stage's config, or adds a step to it. */
#pragma once

#include <jansson.h>

#include "jailed/dockerfile/reading.h"
#include "lib/protocol/build.h"

struct planning;

struct draft {
    struct planning *planning;
    struct build_stage stage;
    size_t earlier_steps; /* of the stages that it is built on */
    json_t *config;       /* as in an image, but `Env` is an object */
    json_t *variables;    /* `Env` and the ARGs */
    bool has_own_command;
    const json_t *given, *global; /* --build-arg, and the ARGs above the first FROM */
    char escape;
    const struct instruction *instruction; /* the one at hand */
    struct error *error;
};

/* Whether the instruction is one that a stage can have, with flags that it takes. */
bool instruction_check(const struct instruction *instruction, struct error *error);
bool draft_apply(struct draft *draft, const struct instruction *instruction);

/* For the functions of the instructions. */

/* A new string, or NULL. */
char *draft_expand(const struct draft *draft, const char *word);
/* The flag's last value, expanded: "" if it is not given, and "true" if it has none. */
char *draft_flag(const struct draft *draft, const char *name);
/* The values of a flag that may be repeated, as they are written. */
void draft_flags(const struct draft *draft, const char *name, struct string_list *values);
/* A new string: the path in the image, from the working folder if it is relative. */
char *draft_path(const struct draft *draft, const char *path);
/* The words that run a command by the stage's SHELL. */
json_t *draft_shell_command(const struct draft *draft, const char *command);

/* The step is added first, and its order when that is complete. Takes ownership of `order`. */
struct build_step *draft_add_step(struct draft *draft);
void step_set_order(struct build_step *step, json_t *order);
/* `from` is "" for the context. Takes ownership of `selection`; see files/selection.h. */
bool draft_add_source(struct draft *draft, struct build_step *step, const char *from,
                      json_t *selection);
/* In stages.c: the place in the plan of the stage, or else the image, of that name. */
bool planning_find_source(struct planning *planning, const char *name, uint32_t *index);

bool apply_run(struct draft *draft), apply_copy(struct draft *draft);
bool apply_argument(struct draft *draft), apply_variables(struct draft *draft);
bool apply_user(struct draft *draft), apply_folder(struct draft *draft);
bool apply_volume(struct draft *draft), apply_shell(struct draft *draft);
bool apply_command(struct draft *draft), apply_health_check(struct draft *draft);
bool apply_trigger(struct draft *draft);
