/* The backends that are one process on the host's own kernel. */
#include "bench/contract.h"
#include "tools/bench/backend.h"

static void add_task(const struct box *box, struct launch *launch)
{
    if (box->serving)
        launch_add(launch, DRIVER, "serve");
    else
        launch_add(launch, "/bin/echo", "hello");
}

static bool prepare_native(struct box *box, struct launch *launch, struct error *error)
{
    launch->work = box->serving ? box->work : NULL;
    add_task(box, launch);
    return (launch->root = site_root(box->site, box->root, error));
}

static bool exec_native(struct box *box, struct launch *launch, struct error *error)
{
    launch_add(launch, "/bin/echo", "hello");
    return (launch->root = site_root(box->site, box->root, error));
}

const struct backend native_backend = {
    .name = "native",
    .title = "native",
    .setup =
        "A plain process, with the unpacked image as its root. Entering that root is not timed.",
    .server = "127.0.0.1",
    .prepare = prepare_native,
    .exec = exec_native,
};

static bool prepare_bubblewrap(struct box *box, struct launch *launch, struct error *error)
{
    const char *root = site_root(box->site, box->root, error);
    if (!root || !launch_add_tool(launch, "bwrap", error))
        return false;
    launch_add(launch, "--unshare-all", "--die-with-parent", "--new-session", "--clearenv",
               "--ro-bind", root, "/", "--proc", "/proc", "--dev", "/dev");
    if (box->network != NETWORK_NONE)
        launch_add(launch, "--share-net");
    if (box->serving)
        launch_add(launch, "--bind", box->work, WORK_FOLDER);
    add_task(box, launch);
    return true;
}

const struct backend bubblewrap_backend = {
    .name = "bubblewrap",
    .title = "bubblewrap",
    .setup = "Every namespace unshared, the unpacked image read-only, and a folder of the host to "
             "write in. It has no system call filter. For egress it shares the host's network.",
    .program = "bwrap",
    .source = "the package bubblewrap",
    .server = "127.0.0.1",
    .prepare = prepare_bubblewrap,
};
