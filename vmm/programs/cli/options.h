/* The flags that several commands share: those that shape a sandbox, and those that shape a
 * command. */
#pragma once

#include "host/launch/options.h"
#include "host/sandbox/command.h"
#include "programs/flags/flags.h"

struct options {
    const char *image, *memory, *cpus, *timeout, *result;
    bool json, attach;
    struct string_list policies, inputs, shares, outputs, variables, variable_files;
    struct start_options start;
    struct command_options command;
};

extern struct options options;

/* clang-format off */
#define JSON_FLAG {0, "json", NULL, "Print JSON", FLAG_SWITCH, &options.json}
#define NAME_FLAG {0, "name", "NAME", "Call it this (default: a name is made up)", FLAG_VALUE, &options.start.name}
#define ATTACH_FLAG {0, "attach", NULL, "Stay; what is started ends when this command or its stdin does", FLAG_SWITCH, &options.attach}
#define SHARE_FLAG {0, "share", "NAME=PATH", "The host path of a [share] that the policy declares", FLAG_LIST, &options.shares}
#define RESULT_FLAG {0, "result", "FILE", "Write how it ended, as JSON", FLAG_VALUE, &options.result}

/* What a sandbox is given, wherever its machine comes from. */
#define GRANT_FLAGS \
    {'p', "policy", "FILE", "All that the task is given (default: the empty policy)", FLAG_LIST, &options.policies}, \
    {0, "ceiling", "FILE", "Refuse a policy that is above this one too", FLAG_LIST, &options.start.ceilings}, \
    SHARE_FLAG, \
    {0, "record", "FILE", "Add the responses that it gets to this recording", FLAG_VALUE, &options.start.record}, \
    {0, "replay", "FILE", "Answer its requests from this recording, with no network", FLAG_VALUE, &options.start.replay}, \
    {0, "output", "NAME=PATH", "The host path of an [output] that the policy declares", FLAG_LIST, &options.outputs}, \
    {0, "audit", "FILE", "Write the audit log here, not in the state folder", FLAG_VALUE, &options.start.audit_path}, \
    {0, "label", "KEY=VALUE", "Mark the audit log and the result", FLAG_LIST, &options.start.labels}

#define START_FLAGS \
    GRANT_FLAGS, \
    {0, "image", "IMAGE", "Use this image in place of the policy's", FLAG_VALUE, &options.image}, \
    {0, "memory", "SIZE", "Give it this much memory in place of the policy's", FLAG_VALUE, &options.memory}, \
    {0, "cpus", "N", "Give it this many CPUs in place of the policy's", FLAG_VALUE, &options.cpus}, \
    {0, "input", "NAME=PATH", "The host path of an [input] that the policy declares", FLAG_LIST, &options.inputs}, \
    {0, "cold", NULL, "Boot the guest's kernel afresh, not from a template", FLAG_SWITCH, &options.start.cold}

#define VARIABLE_FLAGS \
    {'e', "env", "NAME[=VALUE]", "Set a variable; with no value, pass on your own", FLAG_LIST, &options.variables}, \
    {0, "env-file", "FILE", "Set the variables that this file has, one on each line", FLAG_LIST, &options.variable_files}

#define EXEC_FLAGS \
    VARIABLE_FLAGS, \
    {'w', "workdir", "DIR", "The command's working folder (default: the image's)", FLAG_VALUE, &options.command.folder}, \
    {'u', "user", "USER[:GROUP]", "Who runs the command (default: the image's user)", FLAG_VALUE, &options.command.user}, \
    {'i', "interactive", NULL, "Pass stdin to the command", FLAG_SWITCH, &options.command.forward_stdin}, \
    {'t', "tty", NULL, "Give the command a terminal", FLAG_SWITCH, &options.command.terminal}, \
    {0, "timeout", "DURATION", "End the command after this long, with status 124", FLAG_VALUE, &options.timeout}, \
    RESULT_FLAG
/* clang-format on */

/* Checks the flags' values, and completes `command` from them. */
bool options_check(struct error *error);
