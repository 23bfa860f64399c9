/* OCI runtimes, each with the container that its own `spec` command describes. */
#include <unistd.h>

#include "bench/contract.h"
#include "lib/base/path.h"
#include "lib/formats/json.h"
#include "tools/bench/backend.h"

/* What a runtime says of itself is asked once. */
static struct runtime {
    json_t *spec;
    const char *overlay_prefix; /* runsc's; NULL if it has no overlay on a disk */
} crun, runsc;

static bool is_runsc(const struct box *box)
{
    return box->backend == &runsc_backend;
}

static bool learn(struct runtime *runtime, const struct box *box, struct error *error)
{
    LAUNCH(spec);
    if (!launch_add_tool(&spec, box->backend->program, error))
        return false;
    if (is_runsc(box)) {
        LAUNCH(flags);
        AUTO_BUFFER struct buffer printed = {0};
        launch_add(&flags, "/bin/sh", "-c", "\"$0\" flags 2>&1", spec.words.items[0]);
        process_run(&flags, &printed, error);
        const char *text = buffer_text(&printed);
        runtime->overlay_prefix = !strstr(text, "-overlay2") ? NULL
                                  : strstr(text, "dir=")     ? "dir="
                                                             : "";
    }
    launch_add(&spec, "spec", "--bundle", box->folder, geteuid() == 0 ? NULL : "--rootless");
    AUTO_FREE char *path = path_join(box->folder, "config.json");
    return process_run(&spec, NULL, error) &&
           ((runtime->spec = json_load_file(path, 0, NULL)) ||
            fail(error, "`%s spec` wrote no configuration", box->backend->program));
}

static bool add_runtime(const struct box *box, struct launch *launch, struct error *error)
{
    if (!launch_add_tool(launch, box->backend->program, error))
        return false;
    launch_add(launch, "--root");
    launch_add_format(launch, "%s/%s", box->site->folder, box->backend->name);
    if (!is_runsc(box))
        return true;
    launch_add(launch, box->network == NETWORK_NONE ? "--network=none" : "--network=host");
    /* gVisor advises its KVM platform on bare metal alone. */
    if (box->site->host == HOST_HARDWARE)
        launch_add(launch, "--platform=kvm");
    if (box->serving && runsc.overlay_prefix)
        launch_add_format(launch, "--overlay2=root:%s%s", runsc.overlay_prefix, box->work);
    return true;
}

static void share_network(json_t *config)
{
    json_t *namespaces = json_object_get(json_object_get(config, "linux"), "namespaces");
    json_auto_t *network = json_pack("{ss}", "type", "network");
    for (size_t i = json_array_size(namespaces); i-- > 0;)
        if (json_equal(json_array_get(namespaces, i), network))
            json_array_remove(namespaces, i);
}

static bool prepare(struct box *box, struct launch *launch, struct error *error)
{
    struct runtime *runtime = is_runsc(box) ? &runsc : &crun;
    const char *root = site_root(box->site, box->root, error);
    if (!root || (!runtime->spec && !learn(runtime, box, error)))
        return false;
    bool overlaid = box->serving && runtime->overlay_prefix;
    json_auto_t *config = json_deep_copy(runtime->spec);
    json_t *process = json_object_get(config, "process");
    json_object_set_new(process, "terminal", json_false());
    json_object_set_new(process, "args",
                        box->serving ? json_pack("[ss]", DRIVER, "serve")
                                     : json_pack("[ss]", "/bin/echo", "hello"));
    json_object_set_new(config, "root", json_pack("{ss sb}", "path", root, "readonly", !overlaid));
    if (box->serving && !overlaid)
        json_array_append_new(json_object_get(config, "mounts"),
                              json_pack("{ss ss ss s[s]}", "destination", WORK_FOLDER, "type",
                                        "bind", "source", box->work, "options", "rbind"));
    if (box->network != NETWORK_NONE)
        share_network(config);
    AUTO_FREE char *path = path_join(box->folder, "config.json");
    AUTO_FREE char *text = json_line(config);
    if (!file_write(path, text, error) || !add_runtime(box, launch, error))
        return false;
    launch_add(launch, "run", "--bundle", box->folder, box->name);
    return box->made = true;
}

static bool exec(struct box *box, struct launch *launch, struct error *error)
{
    if (!add_runtime(box, launch, error))
        return false;
    launch_add(launch, "exec", box->name, "/bin/echo", "hello");
    return true;
}

/* A runtime that exited well has deleted its container. */
static void remove_container(struct box *box)
{
    LAUNCH(launch);
    struct error ignored;
    if (!box->ended_well && add_runtime(box, &launch, &ignored)) {
        launch_add(&launch, "delete", "--force", box->name);
        process_run(&launch, NULL, &ignored);
    }
}

const struct backend crun_backend = {
    .name = "crun",
    .title = "crun",
    .setup = "The container of `crun spec`, with no engine: the unpacked image read-only, and a "
             "folder of the host to write in. An engine would add a system call filter, an overlay "
             "and a network. For egress it shares the host's network.",
    .program = "crun",
    .source = "the package crun",
    .server = "127.0.0.1",
    .prepare = prepare,
    .exec = exec,
    .remove = remove_container,
};

const struct backend runsc_backend = {
    .name = "runsc",
    .title = "runsc",
    .setup = "gVisor, with the container of `runsc spec` on the unpacked image. It has its KVM "
             "platform on bare metal and its default elsewhere, and writes to its own overlay on "
             "the host's disk. For egress it has --network=host, which bypasses its network stack.",
    .program = "runsc",
    .source = "the package runsc",
    .server = "127.0.0.1",
    .needs_root = true,
    .prepare = prepare,
    .exec = exec,
    .remove = remove_container,
};
