/* Runs a program of ours in a guest that has booted. On failure, the run's outcome says why. */
#pragma once

#include "host/sandbox/run.h"
#include "tools/verify/listeners.h"

/* The agent mounts this folder, so the image has no say in what it holds. */
#define SURVEY_IN_GUEST "/dev/shm/cordon-survey"

bool probe_copy_survey(struct run *run);
/* As root, whatever the image's user and entry point. The listeners are served meanwhile. */
bool probe_run(struct run *run, const char *program, const struct string_list *arguments,
               struct listeners *listeners, struct buffer *output);
