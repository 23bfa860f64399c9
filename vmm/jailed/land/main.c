/* cordon-land moves a tree that a guest has named into its place on the host, from inside a jail.
 */
#include <unistd.h>

#include "lib/base/cursor.h"
#include "lib/base/descriptor.h"
#include "lib/jail/jail.h"
#include "lib/protocol/landing.h"

int main(void)
{
    enum { PATTERNS_SIZE_MAX = 16 << 20 };
    static struct landing_job job;
    struct waivers waivers;
    struct error error = {"cannot read its patterns"};
    struct buffer bytes = {0};
    struct string_list untouchable = {0};
    bool is_ready = helper_receive_job(&job, sizeof job, &waivers, &error) &&
                    jail_enter(waivers,
                               (struct rights){MAY_REARRANGE, LAND_FD_FOLDER, .derived = -1,
                                               .is_root = job.is_root},
                               &error) &&
                    jail_seal(&land_filter, &error) &&
                    read_to_end(LAND_FD_UNTOUCHABLE, PATTERNS_SIZE_MAX, &bytes);
    struct cursor patterns = cursor_over(buffer_bytes(&bytes), bytes.length);
    cursor_strings(&patterns, &untouchable);
    helper_give_verdict(is_ready && landing_run(&job.landing, LAND_FD_FOLDER, &untouchable, &error),
                        &error);
    _exit(0);
}
