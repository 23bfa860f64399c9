/* Reading a policy's file, and the paths that the command line gives for it. */
#pragma once

#include "lib/policy/policy.h"

/* Reads a file over the empty policy. */
bool policy_read(struct policy *policy, const char *path, struct error *error);
/* The same for the text already in `policy->file`. It touches no file. */
bool policy_parse(struct policy *policy, struct error *error);
/* Each takes NAME=PATH from the command line. */
bool policy_set_input_path(struct policy *policy, const char *assignment, struct error *error);
bool policy_set_share_path(struct policy *policy, const char *assignment, struct error *error);
bool policy_set_output_path(struct policy *policy, const char *assignment, struct error *error);
