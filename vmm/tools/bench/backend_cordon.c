/* Cordon, by its command line alone, with every layer on. */
#include <inttypes.h>

#include "bench/contract.h"
#include "lib/base/path.h"
#include "tools/bench/backend.h"

static const char *cold_flag(const struct box *box)
{
    return box->backend == &cordon_cold_backend ? "--cold" : NULL;
}

static char *rule_for(const struct box *box)
{
    const struct site *site = box->site;
    if (box->network == NETWORK_NONE)
        return heap_string(
            box->shares ? "[share work]\nfrom = work\npath = " WORK_FOLDER "\nwrite = yes\n" : "");
    if (box->network == NETWORK_TCP)
        return heap_format("[egress server]\nhost = " SERVER_ADDRESS
                           "\nport = %u\naddress = 127.0.0.1\n",
                           site->port);
    return heap_format("[egress server]\nhost = " SERVER_NAME
                       "\nport = %u\naddress = 127.0.0.1\n%s",
                       site->tls_port, box->backend->rule ?: "");
}

/* The time limit ends the sandbox even if the benchmark is killed outright. */
bool cordon_start(struct box *box, struct error *error)
{
    AUTO_FREE char *path = path_join(box->folder, "policy.ini");
    AUTO_FREE char *rule = rule_for(box);
    AUTO_FREE char *policy =
        heap_format("[machine]\nimage = %s\nmemory = %" PRIu64 "M\n[limits]\ntime = 6h\n%s",
                    root_name(box->root), (box->memory ?: VM_MEMORY) >> 20, rule);
    LAUNCH(launch);
    launch_add(&launch, box->site->cordon, "start", "--name", box->name, "-p", path,
               cold_flag(box));
    return file_write(path, policy, error) && (box->made = process_run(&launch, NULL, error));
}

bool cordon_copy(struct box *box, const char *host, const char *guest, bool inward,
                 struct error *error)
{
    AUTO_FREE char *inside = heap_format("%s:%s", box->name, guest);
    LAUNCH(launch);
    launch_add(&launch, box->site->cordon, "cp", inward ? host : inside, inward ? inside : host);
    return process_run(&launch, NULL, error);
}

static bool prepare(struct box *box, struct launch *launch, struct error *error)
{
    if (!box->serving) {
        launch_add(launch, box->site->cordon, "run", cold_flag(box));
        launch_add(launch, "--", "/bin/echo", "hello");
        return true;
    }
    AUTO_FREE char *kit = path_join(box->site->kit, ".");
    launch_add(launch, box->site->cordon, "exec", "-i", box->name, "--", DRIVER, "serve");
    return cordon_start(box, error) && cordon_copy(box, kit, KIT_FOLDER, true, error);
}

static bool exec(struct box *box, struct launch *launch, struct error *error)
{
    launch_add(launch, box->site->cordon, "exec", box->name, "--", "/bin/echo", "hello");
    return true;
}

static void stop(struct box *box)
{
    LAUNCH(launch);
    struct error ignored;
    launch_add(&launch, box->site->cordon, "stop", box->name);
    process_run(&launch, NULL, &ignored);
}

#define CORDON_BACKEND \
    .server = SERVER_ADDRESS, .is_vm = true, .is_cordon = true, .prepare = prepare, .exec = exec, \
    .remove = stop

const struct backend cordon_backend = {
    .name = "cordon",
    .title = "Cordon",
    .setup = "From a template, with its jail, its audit log and its writable overlay on the image. "
             "Egress goes through its gateway, by a tcp rule.",
    CORDON_BACKEND,
};

const struct backend cordon_cold_backend = {
    .name = "cordon-cold",
    .title = "Cordon, cold",
    .setup = "As Cordon, with --cold: the guest's kernel boots each time.",
    CORDON_BACKEND,
};

const struct backend cordon_crowded_backend = {
    .name = "cordon-crowded",
    .title = "Cordon, in a crowd",
    .setup = "As Cordon, while many other sandboxes of Cordon's are alive and idle.",
    CORDON_BACKEND,
};

const struct backend cordon_named_backend = {
    .name = "cordon-tls-named",
    .title = "Cordon, name checked",
    .setup = "As Cordon, by an sni rule: the gateway checks the server's name, and passes TLS on.",
    .rule = "protocol = sni\n",
    CORDON_BACKEND,
};

const struct backend cordon_ended_backend = {
    .name = "cordon-tls-ended",
    .title = "Cordon, TLS ended",
    .setup = "As Cordon, by a default rule: the gateway ends TLS, and checks and logs each "
             "request.",
    .rule = "protocol = tls\nca = ../certificate.pem\n",
    CORDON_BACKEND,
};

const struct backend cordon_baseline_backend = {
    .name = "cordon-baseline",
    .title = "Cordon, baseline",
    .setup = "As Cordon, in the smaller case that each workload's note names.",
    CORDON_BACKEND,
};
