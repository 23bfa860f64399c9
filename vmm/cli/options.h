/* The flags that several commands share: those that shape a sandbox, and those that shape a
 * command. */
#pragma once

#include "cli/cli.h"
#include "supervisor/command.h"

struct options {
    const char *image, *timeout, *result;
    bool json, attach;
    struct string_list policies, inputs, outputs, variables, operands;
    struct start_options start;
    struct command_options command;
};

#define AUTO_OPTIONS __attribute__((cleanup(options_free)))
#define OPTION(field) offsetof(struct options, field)

/* clang-format off */
#define JSON_FLAG {0, "json", NULL, "Print JSON", FLAG_SWITCH, OPTION(json)}
#define NAME_FLAG {0, "name", "NAME", "Call it this (default: a name is made up)", FLAG_VALUE, OPTION(start.name)}
#define ATTACH_FLAG {0, "attach", NULL, "Stay; what is started ends when this command or its stdin does", FLAG_SWITCH, OPTION(attach)}
#define RESULT_FLAG {0, "result", "FILE", "Write how it ended, as JSON", FLAG_VALUE, OPTION(result)}

/* What a sandbox is given, wherever its machine comes from. */
#define GRANT_FLAGS \
    {'p', "policy", "FILE", "All that the task is given (default: the empty policy)", FLAG_LIST, OPTION(policies)}, \
    {0, "ceiling", "FILE", "Refuse a policy that is above this one too", FLAG_LIST, OPTION(start.ceilings)}, \
    {0, "output", "NAME=PATH", "The host path of an [output] that the policy declares", FLAG_LIST, OPTION(outputs)}, \
    {0, "audit", "FILE", "Write the audit log here, not in the state folder", FLAG_VALUE, OPTION(start.audit_path)}, \
    {0, "label", "KEY=VALUE", "Mark the audit log and the result", FLAG_LIST, OPTION(start.labels)}

#define START_FLAGS \
    GRANT_FLAGS, \
    {0, "image", "IMAGE", "Use this image in place of the policy's", FLAG_VALUE, OPTION(image)}, \
    {0, "input", "NAME=PATH", "The host path of an [input] that the policy declares", FLAG_LIST, OPTION(inputs)}, \
    {0, "cold", NULL, "Boot the guest's kernel afresh, not from a template", FLAG_SWITCH, OPTION(start.cold)}

#define EXEC_FLAGS \
    {'e', "env", "NAME[=VALUE]", "Set a variable; with no value, pass on your own", FLAG_LIST, OPTION(variables)}, \
    {'w', "workdir", "DIR", "The command's working folder (default: the image's)", FLAG_VALUE, OPTION(command.folder)}, \
    {'u', "user", "USER[:GROUP]", "Who runs the command (default: the image's user)", FLAG_VALUE, OPTION(command.user)}, \
    {'i', "interactive", NULL, "Pass stdin to the command", FLAG_SWITCH, OPTION(command.forward_stdin)}, \
    {'t', "tty", NULL, "Give the command a terminal", FLAG_SWITCH, OPTION(command.terminal)}, \
    {0, "timeout", "DURATION", "End the command after this long, with status 124", FLAG_VALUE, OPTION(timeout)}, \
    RESULT_FLAG
/* clang-format on */

void options_free(struct options *options);
/* Checks the flags' values, and completes `command` from them. */
bool options_check(struct options *options, struct error *error);
/* Reads the policy, and applies the flags to it. */
bool options_read_policy(const struct options *options, struct policy *policy, struct error *error);
/* Checks the policy's host paths; and, if `emulate`, that they mean the same in the emulated host.
 */
bool options_check_paths(struct options *options, struct policy *policy, bool emulate,
                         struct error *error);

/* Opens --result's file, if there is one, and empties it at once, so that an earlier result is
 * never taken for this one. */
bool result_file_open(const struct options *options, bool emulate, int *fd, struct error *error);
bool result_file_write(const json_t *result, int fd, struct error *error);
/* Writes the result there, explains it on stderr, and returns the status to exit with. */
int result_report(const json_t *result, int fd);
/* The same for a command that was refused before it reached a sandbox. */
int result_report_refusal(const struct error *error, int fd);
