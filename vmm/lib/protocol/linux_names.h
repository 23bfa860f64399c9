/* The names of Linux's capabilities and resource limits, without CAP_ and RLIMIT_. */
#pragma once

enum { CAPABILITY_COUNT = 41 };

const char *capability_name(int number);
/* Each takes any letter case, and is -1 for a name that Linux does not have. */
int capability_number(const char *name);
int resource_limit_number(const char *name);
