#include "host/reach/destination.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/path.h"

enum { HOPS_MAX = 40 }; /* as in Linux */

static void replace(char **text, char *new_text)
{
    free(*text);
    *text = new_text;
}

char *path_destination(const char *path)
{
    AUTO_FREE char *reached = heap_string("/");
    AUTO_FREE char *rest = heap_string(path);
    for (unsigned hops = 0; *rest;) {
        size_t length = strcspn(rest, "/");
        const char *after = rest + length + strspn(rest + length, "/");
        AUTO_FREE char *joined = heap_format("%s/%.*s", reached, (int)length, rest);
        AUTO_FREE char *next = path_clean(joined);
        AUTO_FREE char *target = read_link(AT_FDCWD, next);
        if (target && ++hops > HOPS_MAX)
            return NULL;
        replace(&rest, target ? heap_format("%s/%s", target, after) : heap_string(after));
        if (!target || target[0] == '/')
            replace(&reached, heap_string(target ? "/" : next));
    }
    return heap_string(reached);
}
