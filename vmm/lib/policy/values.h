/* The kinds of value that a policy's keys take, each as a key_spec's `parse`. */
#pragma once

#include "lib/policy/policy.h"

typedef bool value_parser(const char *value, void *field, const struct ini_file *file,
                          struct error *error);

/* Into a char *. */
value_parser value_text, value_image_name, value_user, value_host_path, value_guest_path;
/* Added to a struct string_list. */
value_parser value_pattern;
/* Into a uint32_t. */
value_parser value_cpus;
/* Into a uint64_t. A limit of `none` is 0. */
value_parser value_memory, value_disk, value_size, value_size_limit;
/* Into an int64_t. */
value_parser value_time_limit;
/* Into a bool: whether templates may be shared. */
value_parser value_sharing;
/* Into a bool: yes or no. */
value_parser value_answer;
