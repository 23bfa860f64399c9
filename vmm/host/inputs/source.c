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
