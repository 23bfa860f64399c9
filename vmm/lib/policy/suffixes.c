#include "lib/policy/suffixes.h"

#include <libpsl.h>
#include <string.h>

#include "lib/base/heap.h"

/* Every name that has an entry of the list beneath it, each between spaces. libpsl cannot be asked
 * for those, so scripts/programs.mk takes them from the same list. */
extern const char names_above_suffixes[];

bool suffix_is_open_to_anyone(const char *suffix)
{
    AUTO_FREE char *word = heap_format(" %s ", suffix);
    return psl_is_public_suffix(psl_builtin(), suffix) || strstr(names_above_suffixes, word);
}
