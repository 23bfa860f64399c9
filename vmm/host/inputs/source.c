#include "host/inputs/source.h"

#include "lib/base/path.h"

struct input_source input_source_of(const struct policy_input *input, const char *from,
                                    const struct string_list *reserved, struct waivers waivers)
{
    return (struct input_source){.from = from,
                                 .name = path_name(input->path),
                                 .exclude = &input->exclude,
                                 .allow = &input->allow,
                                 .history = input->history,
                                 .reserved = reserved,
                                 .waivers = waivers};
}

struct input_source input_source_of_share(const struct policy_share *share, const char *from,
                                          const struct string_list *reserved,
                                          struct waivers waivers)
{
    struct input_source source =
        input_source_of(&(struct policy_input){.path = share->path}, from, reserved, waivers);
    source.exclude = &share->exclude;
    source.allow = &share->allow;
    source.is_live = true;
    return source;
}
