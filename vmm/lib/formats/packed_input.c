#include "lib/formats/packed_input.h"

#include <string.h>

const char *canary_name_of(const struct packed_input *packed)
{
    size_t length = strlen(CANARY_PREFIX);
    return strncmp(packed->name, CANARY_PREFIX, length) == 0 ? packed->name + length : NULL;
}

void packed_input_free(struct packed_input *packed)
{
    extent_map_free(&packed->map);
    free(packed->name);
    free(packed->path);
    string_list_free(&packed->skipped_paths);
    string_list_free(&packed->withheld);
    string_list_free(&packed->idle_patterns);
    key_findings_free(&packed->keys);
}
