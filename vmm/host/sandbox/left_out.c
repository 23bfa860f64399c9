#include "host/sandbox/left_out.h"

#include <string.h>

#include "lib/base/buffer.h"
#include "lib/formats/json.h"
#include "lib/protocol/tree.h"

static const struct {
    const char *name, *words;
} reasons[] = {
    [LEFT_OUT_SPECIAL] = {"special", "each a socket, a pipe or a device"},
    [LEFT_OUT_LINK] = {"link", "each a link that leads out"},
    [LEFT_OUT_UNREADABLE] = {"unreadable", "which had not reached the guest's disk whole"},
    [LEFT_OUT_IGNORED] = {"ignored", "which git ignores"},
    [LEFT_OUT_EXCLUDED] = {"excluded", "which the host has already, under the input's `exclude`"},
    [LEFT_OUT_ENCODING] = {"encoding", "which Cordon cannot read in its `working-tree-encoding`"},
};

json_t *left_out_json(const struct copyout_report *report, bool is_inner)
{
    json_t *list = json_array();
    const char *end = report->left_out + sizeof report->left_out;
    for (const char *next = report->left_out;
         next<end && * next> 0 && *next < (int)COUNT_OF(reasons);) {
        AUTO_FREE char *path = heap_format("%.*s", (int)(end - next - 1), next + 1);
        json_array_append_new(list,
                              json_pack("{so ss}", "path",
                                        json_text(is_inner ? tree_path_in_item(path) ?: "." : path),
                                        "why", reasons[(int)*next].name));
        next += strlen(path) + 2;
    }
    return list;
}

void left_out_explain(const json_t *list, uint64_t count, const char *prefix, json_t *lines)
{
    for (size_t reason = LEFT_OUT_SPECIAL; reason < COUNT_OF(reasons); reason++) {
        AUTO_BUFFER struct buffer names = {0};
        for (size_t i = 0; i < json_array_size(list); i++) {
            const json_t *entry = json_array_get(list, i);
            if (strcmp(json_string_value(json_object_get(entry, "why")), reasons[reason].name) != 0)
                continue;
            buffer_add_text(&names, json_string_value(json_object_get(entry, "path")));
            buffer_add_text(&names, ", ");
        }
        if (names.length > 0)
            json_array_append_new(lines, json_sprintf("%sleft out %s%s", prefix,
                                                      buffer_text(&names), reasons[reason].words));
    }
    if (count > json_array_size(list))
        json_array_append_new(
            lines, json_sprintf("%sleft out %llu more, for whose names there is no room", prefix,
                                (unsigned long long)(count - json_array_size(list))));
}
