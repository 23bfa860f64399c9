#pragma once

#include "lib/jail/helper.h"
#include "lib/policy/policy.h"

struct input_source {
    const char *from; /* a resolved path */
    const char *name; /* in the guest, should `from` be a file */
    const struct string_list *exclude;
    const struct string_list *allow;
    const struct string_list *reserved; /* resolved paths of Cordon's own, which stay out */
    const struct string_list *secrets;  /* their values, which no file may hold; or NULL */
    enum git_history history;
    bool is_live; /* a share: what cannot be read now is passed over, and searched when it is opened
                   */
    struct waivers waivers;
};
/* For one of a policy's inputs, whose `from` has been resolved to this. */
struct input_source input_source_of(const struct policy_input *input, const char *from,
                                    const struct string_list *reserved, struct waivers waivers);
struct input_source input_source_of_share(const struct policy_share *share, const char *from,
                                          const struct string_list *reserved,
                                          struct waivers waivers);
