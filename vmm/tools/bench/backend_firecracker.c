/* Firecracker: plain, under its jailer, and restoring a snapshot. Cordon's kernel has no serial
 * port, and Firecracker no other console, so the guest dials the host by vsock. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/contract.h"
#include "lib/base/architecture.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/formats/json.h"
#include "tools/bench/backend.h"

/* These are relative to its working directory, so that they hold in a jail and in a snapshot. */
#define CONFIG "config.json"
#define API "api"
#define VSOCK "v"
#define NOBODY "65534"
#define SOURCE "the Firecracker project's releases"

/* A jail needs hard links, so each file is first copied to the site's file system. */
static bool provide(const struct box *box, const char *folder, char *taken_path, const char *name,
                    struct error *error)
{
    AUTO_FREE char *original = taken_path, *placed = path_join(folder, name);
    AUTO_FREE char *copy = heap_format("%s/firecracker-%d-%s", box->site->folder, box->root, name);
    LAUNCH(copying);
    if (access(copy, F_OK) < 0) {
        if (!launch_add_tool(&copying, "install", error))
            return false;
        launch_add(&copying, "-m644", original, copy);
        if (!process_run(&copying, NULL, error))
            return false;
    }
    return link(copy, placed) == 0 || fail_errno(error, "cannot make %s", placed);
}

static json_t *drive(const char *name, const char *path, bool read_only)
{
    return json_pack("{ss ss sb sb}", "drive_id", name, "path_on_host", path, "is_root_device",
                     false, "is_read_only", read_only);
}

/* Firecracker exits on the keyboard controller's reset, and the last `reboot=` counts. */
static bool furnish(struct box *box, const char *folder, const char *task, struct error *error)
{
    struct machine machine = cordons_machine();
    AUTO_FREE char *arguments = heap_format(
        "%s reboot=k bench_vsock=1 rdinit=" DRIVER " bench_task=%s", machine.command_line, task);
    json_t *drives = json_pack("[o]", drive("image", "image", true));
    if (box->serving)
        json_array_append_new(drives, drive("work", DISK_PATH, false));
    json_auto_t *config =
        json_pack("{s{ss ss ss} so s{si sI} s{si ss}}", "boot-source", "kernel_image_path",
                  "kernel", "initrd_path", "initramfs", "boot_args", arguments, "drives", drives,
                  "machine-config", "vcpu_count", VM_CPUS, "mem_size_mib",
                  (json_int_t)(VM_MEMORY >> 20), "vsock", "guest_cid", 3, "uds_path", VSOCK);
    AUTO_FREE char *text = json_line(config), *path = path_join(folder, CONFIG);
    AUTO_FREE char *dialled = heap_format(VSOCK "_%d", DRIVER_VSOCK_PORT);
    AUTO_CLOSE int place =
        make_folders(folder, 0755) ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if ((box->listener = socket_listen_in(place, dialled)) < 0 ||
        fchmodat(place, dialled, 0666, 0) < 0)
        return fail_errno(error, "cannot listen in %s", folder);
    return file_write(path, text, error) && chmod(path, 0644) == 0 &&
           provide(box, folder, place_of_builtin("kernel/" ARCHITECTURE_KERNEL_FILE), "kernel",
                   error) &&
           provide(box, folder, place_of_builtin("bench/initramfs.cpio"), "initramfs", error) &&
           provide(box, folder, root_image_path(box->root), "image", error);
}

static bool prepare_here(struct box *box, struct launch *launch, const char *task,
                         struct error *error)
{
    launch->folder = box->folder;
    return furnish(box, box->folder, task, error) && launch_add_tool(launch, "firecracker", error);
}

static bool prepare_plain(struct box *box, struct launch *launch, struct error *error)
{
    if (!prepare_here(box, launch, box->serving ? "serve" : "echo", error))
        return false;
    launch_add(launch, "--no-api", "--config-file", CONFIG);
    return box_add_disk(box, launch, error);
}

static bool prepare_jailed(struct box *box, struct launch *launch, struct error *error)
{
    AUTO_FREE char *root = path_join(box->folder, "firecracker/box/root");
    if (!furnish(box, root, "echo", error) || !launch_add_tool(launch, "jailer", error))
        return false;
    launch_add(launch, "--id", "box", "--uid", NOBODY, "--gid", NOBODY, "--chroot-base-dir",
               box->folder, "--exec-file");
    if (!launch_add_tool(launch, "firecracker", error))
        return false;
    launch_add(launch, "--", "--no-api", "--config-file", CONFIG);
    return true;
}

/* It waits without polling, which would take CPU time from what is measured. */
static int connect_to_api(struct box *box, struct error *error)
{
    AUTO_CLOSE int folder = open(box->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int64_t deadline = clock_now() + PATIENCE;
    inotify_add_watch(box->site->watcher, box->folder, IN_CREATE);
    for (;;) {
        char events[4096];
        while (read(box->site->watcher, events, sizeof events) > 0)
            ;
        int api = socket_connect_in(folder, API);
        if (api >= 0)
            return api;
        bool is_missing = errno == ENOENT;
        if (clock_now() >= deadline || await(box->process.exit, POLLIN, 0, true, error) ||
            interruption()) {
            error_set(error, "its API never answered");
            process_blame(&box->process, error);
            return -1;
        }
        await(box->site->watcher, POLLIN, clock_now() + (is_missing ? SECOND : MILLISECOND), true,
              error);
    }
}

/* Its answer may be lost if the guest ends first; the guest's output then tells. */
static bool call_api(struct box *box, const char *request, const char *body, struct error *error)
{
    AUTO_FREE char *text =
        heap_format("%s HTTP/1.1\r\nContent-Length: %zu\r\n\r\n%s", request, strlen(body), body);
    AUTO_CLOSE int api = connect_to_api(box, error);
    char answer[512] = "";
    if (api < 0 || !write_all(api, text, strlen(text)) ||
        !await(api, POLLIN, clock_now() + PATIENCE, true, error))
        return false;
    return read(api, answer, sizeof answer - 1) <= 0 || strncmp(answer, "HTTP/1.1 204", 12) == 0 ||
           fail(error, "it refused %s: %s", request, answer);
}

/* The guest has mounted its root, and waits for its connection to break. */
static bool make_snapshot(struct site *site, struct error *error)
{
    AUTO_BOX struct box *box = box_new(site, &firecracker_backend, ROOT_BASE, NETWORK_NONE);
    LAUNCH(launch);
    if (!prepare_here(box, &launch, "resume", error))
        return false;
    launch_add(&launch, "--api-sock", API, "--config-file", CONFIG);
    bool made = box_start(box, &launch, error) && box_await_driver(box, error) &&
                call_api(box, "PATCH /vm", "{\"state\": \"Paused\"}", error) &&
                call_api(box, "PUT /snapshot/create",
                         "{\"snapshot_path\": \"../firecracker-state\", \"mem_file_path\": "
                         "\"../firecracker-memory\"}",
                         error);
    process_end(&box->process);
    return made;
}

static bool prepare_restored(struct box *box, struct launch *launch, struct error *error)
{
    AUTO_FREE char *state = path_join(box->site->folder, "firecracker-state");
    if ((access(state, F_OK) < 0 && !make_snapshot(box->site, error)) ||
        !prepare_here(box, launch, "resume", error))
        return false;
    launch_add(launch, "--api-sock", API);
    return true;
}

static bool load_snapshot(struct box *box, struct error *error)
{
    return call_api(
        box, "PUT /snapshot/load",
        "{\"snapshot_path\": \"../firecracker-state\", \"resume_vm\": true, \"mem_backend\": "
        "{\"backend_type\": \"File\", \"backend_path\": \"../firecracker-memory\"}}",
        error);
}

const struct backend firecracker_backend = {
    .name = "firecracker",
    .title = "Firecracker",
    .setup =
        "Started from a configuration file, with no API and no jailer, on Cordon's kernel. The "
        "image is its read-only root, with no overlay; it writes to a disk like Cordon's. It "
        "has no egress here, as that takes a TAP device on the host.",
    .program = "firecracker",
    .source = SOURCE,
    .is_vm = true,
    .prepare = prepare_plain,
};

const struct backend jailed_firecracker_backend = {
    .name = "firecracker-jailed",
    .title = "Firecracker, jailed",
    .setup =
        "As Firecracker, under its jailer: as another user in a root of its own, with no cgroup "
        "and no network namespace. It has no writable disk.",
    .program = "jailer",
    .source = SOURCE,
    .needs_root = true,
    .is_vm = true,
    .prepare = prepare_jailed,
};

const struct backend restored_firecracker_backend = {
    .name = "firecracker-restored",
    .title = "Firecracker, restored",
    .setup =
        "As Firecracker, from a snapshot that its API loads, with the memory mapped from a file. "
        "The guest had mounted its root already. It has no jailer and no writable disk.",
    .program = "firecracker",
    .source = SOURCE,
    .is_vm = true,
    .prepare = prepare_restored,
    .prompt = load_snapshot,
};
