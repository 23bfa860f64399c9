#include "lib/protocol/staging.h"

#include <string.h>

#include "lib/base/descriptor.h"
#include "lib/base/linux_calls.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

struct staging_name staging_invent_name(void)
{
    struct staging_name name = {STAGING_PREFIX};
    uint8_t random[6];
    INVARIANT(random_draw(random, sizeof random) == sizeof random);
    text_hex(name.text + strlen(STAGING_PREFIX), random, sizeof random);
    return name;
}

bool staging_open(struct staging *staging, int beside, bool is_guarded)
{
    if ((staging->beside = beside) < 0)
        return false;
    staging->name = staging_invent_name();
    AUTO_FREE char *link = heap_format("/proc/self/fd/%d/%s", beside, staging->name.text);
    AUTO_FREE char *path = is_guarded ? path_resolve(link) : NULL;
    staging->janitor = path ? janitor_start(path) : NO_JANITOR;
    return mkdirat(beside, staging->name.text, 0700) == 0 &&
           (staging->folder = openat(beside, staging->name.text,
                                     O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) >= 0;
}

void staging_close(struct staging *staging)
{
    descriptor_close(&staging->folder);
    if (staging->beside >= 0 && !staging->is_kept)
        remove_tree(staging->beside, staging->name.text);
    janitor_dismiss(&staging->janitor);
    descriptor_close(&staging->beside);
}
