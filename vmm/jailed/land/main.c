/* cordon-land moves a tree that a guest has named into its place on the host, from inside a jail.
 */
#include <unistd.h>

#include "lib/jail/jail.h"
#include "lib/protocol/landing.h"

int main(void)
{
    static struct landing_job job;
    struct waivers waivers;
    struct error error;
    bool is_ready = helper_receive_job(&job, sizeof job, &waivers, &error) &&
                    jail_enter(waivers,
                               (struct rights){MAY_REARRANGE, LAND_FD_FOLDER, .derived = -1,
                                               .is_root = job.is_root},
                               &error) &&
                    jail_seal(&land_filter, &error);
    helper_give_verdict(is_ready && landing_run(&job.landing, LAND_FD_FOLDER, &error), &error);
    _exit(0);
}
