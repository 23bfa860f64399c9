/* cordon-share serves a sandbox's shares to its guest, from inside a jail. */
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jailed/share/extended.h"
#include "jailed/share/fuse.h"
#include "jailed/share/nodes.h"
#include "jailed/share/shares.h"
#include "jailed/share/supervisor.h"
#include "jailed/share/survey.h"
#include "lib/base/buffer.h"
#include "lib/base/cursor.h"
#include "lib/base/descriptor.h"
#include "lib/base/error.h"
#include "lib/jail/helper.h"
#include "lib/jail/jail.h"
#include "lib/jail/landlock.h"
#include "lib/protocol/share.h"
#include "lib/protocol/share_device.h"

static bool confine(struct error *error)
{
    struct share_job job;
    struct waivers waivers;
    if (!helper_receive_job(&job, sizeof job, &waivers, error))
        return false;
    serves_attributes = job.has_attributes;
    umask(0);
    raise_descriptor_limit();
    struct rights rights = {job.may_write ? MAY_SERVE : MAY_READ, -1, -1, .is_root = true,
                            .gets_mounts = SHARES_FOLDER};
    return jail_enter(waivers, rights, error) &&
           ((shares_folder = open(SHARES_FOLDER, O_PATH | O_CLOEXEC)) >= 0 ||
            fail_errno(error, "cannot open its shares")) &&
           jail_seal(&share_filter, error);
}

static void serve_one(void)
{
    static uint8_t message[SHARE_MESSAGE_MAX];
    static struct buffer answer;
    ssize_t size = read(SHARE_FD_REQUESTS, message, sizeof message);
    if (size <= 0)
        return;
    answer.length = 0;
    fuse_serve(cursor_over(message, (size_t)size), &answer);
    /* A guest that leaves its answers unread must not keep the server from its orders. */
    if (answer.length > 0)
        write_all(SHARE_FD_REQUESTS, buffer_bytes(&answer), answer.length);
}

/* Orders come first, so that a share is there before the guest can be told of it. */
int main(void)
{
    struct error error;
    helper_give_verdict(confine(&error), &error);
    struct pollfd awaited[] = {{HELPER_FD_CONTROL, POLLIN, 0}, {SHARE_FD_REQUESTS, POLLIN, 0}};
    for (;;) {
        shares_tend(survey_share, nodes_drop_share);
        if (ppoll(awaited, COUNT_OF(awaited), NULL, NULL) <= 0)
            continue;
        if (awaited[0].revents)
            take_order();
        else if (awaited[1].revents & POLLHUP)
            awaited[1].fd = -1;
        else
            serve_one();
    }
}
