#include "lib/jail/cgroup.h"

#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

void cgroup_remove(struct cgroup *cgroup)
{
    if (cgroup->path)
        rmdir(cgroup->path);
    descriptor_close(&cgroup->fd);
    free(cgroup->path);
    *cgroup = NO_CGROUP;
}

enum shortage cgroup_shortage(const struct cgroup *cgroup)
{
    enum { EVENTS_SIZE_MAX = 4096 };
    AUTO_BUFFER struct buffer events = {0};
    if (!cgroup->caps.memory || !read_file(cgroup->fd, "memory.events", EVENTS_SIZE_MAX, &events) ||
        strstr(buffer_text(&events), "\noom_kill 0\n"))
        return SHORTAGE_NONE;
    return strstr(buffer_text(&events), "\noom 0\n") ? SHORTAGE_ON_HOST : SHORTAGE_AT_CAP;
}
