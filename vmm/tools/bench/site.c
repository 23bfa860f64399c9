#include "tools/bench/site.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bench/contract.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/places.h"
#include "lib/base/text.h"
#include "lib/base/tool.h"

bool site_open(struct site *site, struct error *error)
{
    *site = (struct site){.host = host_kind(),
                          .cordon = place_of_builtin("cordon"),
                          .kit = place_of_builtin("bench" KIT_FOLDER),
                          .driver = place_of_builtin("bench" DRIVER),
                          .watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                          .server = NO_PROCESS,
                          .tls_server = NO_PROCESS};
    if (access(site->driver, X_OK) < 0)
        return fail(error, "%s is missing; run `make`", site->driver);
    /* Beside Cordon's own disks, so that every backend writes to the same file system. */
    AUTO_FREE char *cache = place_of_cache(error);
    if (!cache || !processes_open(error))
        return false;
    /* In the emulated host the cache stays the sandboxes' own, and none of it can be shared. */
    AUTO_FREE char *folder =
        heap_format(in_emulated_host() ? "%s-bench-XXXXXX" : "%s/bench-XXXXXX", cache);
    if (!make_folders(cache, 0700) || !mkdtemp(folder))
        return fail_errno(error, "cannot make a folder in %s", cache);
    site->folder = heap_string(folder);
    /* The emulated host's disk takes minutes to remove an image's files. They are only ever read,
     * and from a warm cache, so no figure depends on where they lie. */
    char in_memory[] = "/run/cordon-bench-XXXXXX";
    site->unpacked = heap_string(in_emulated_host() && mkdtemp(in_memory) ? in_memory : folder);
    AUTO_FREE char *home = path_join(folder, "home");
    setenv("CORDON_HOME", home, 1);
    unsetenv("CORDON_EMULATE");
    return true;
}

void site_close(struct site *site)
{
    site_stop_servers(site);
    if (site->folder) {
        children_end(NULL);
        if (!remove_tree(AT_FDCWD, site->folder) || !remove_tree(AT_FDCWD, site->unpacked))
            say("cannot remove %s: %s", site->folder, strerror(errno));
    }
    for (size_t i = 0; i < ROOT_COUNT; i++)
        free(site->roots[i]);
    descriptor_close(&site->watcher);
    free(site->folder);
    free(site->unpacked);
    free(site->cordon);
    free(site->kit);
    free(site->driver);
    free(site->certificate);
}

size_t host_cpus(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0
               ? (size_t)CPU_COUNT(&allowed)
               : (size_t)sysconf(_SC_NPROCESSORS_ONLN);
}

const char *root_name(enum root root)
{
    return root == ROOT_BASE ? "cordon/base" : "cordon/debian";
}

char *root_image_path(enum root root)
{
    AUTO_FREE char *name = heap_format("images/%s/root.squashfs", path_name(root_name(root)));
    return place_of_builtin(name);
}

bool launch_add_tool(struct launch *launch, const char *name, struct error *error)
{
    AUTO_FREE char *path = tool_find(name);
    if (path)
        launch_add(launch, path);
    return path || fail(error, "%s is not installed", name);
}

const char *site_root(struct site *site, enum root root, struct error *error)
{
    if (site->roots[root])
        return site->roots[root];
    AUTO_FREE char *image = root_image_path(root);
    AUTO_FREE char *folder = path_join(site->unpacked, path_name(root_name(root)));
    LAUNCH(unpack);
    LAUNCH(copy);
    if (!launch_add_tool(&unpack, "unsquashfs", error) || !launch_add_tool(&copy, "cp", error))
        return NULL;
    /* Only root could make the devices, and every backend brings its own. */
    launch_add(&unpack, "-f", "-q", "-n", "-no-xattrs", "-d", folder, "-excludes", image, "dev/*");
    launch_add(&copy, "-r", site->kit, folder);
    if (!process_run(&unpack, NULL, error) || !process_run(&copy, NULL, error)) {
        error_prepend(error, "cannot unpack %s", root_name(root));
        return NULL;
    }
    /* Else the files would be written back in the middle of some round. */
    AUTO_CLOSE int unpacked = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    syncfs(unpacked);
    return site->roots[root] = heap_string(folder);
}

static bool serve(struct process *server, struct launch *launch, unsigned *port,
                  struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, SOMAXCONN) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) < 0)
        return fail_errno(error, "cannot listen on loopback");
    *port = ntohs(address.sin_port);
    launch->kept = &listener;
    bool started = process_start(server, launch, error);
    launch->kept = NULL;
    return started;
}

bool site_serve(struct site *site, struct error *error)
{
    LAUNCH(launch);
    launch_add(&launch, site->driver, "server");
    return serve(&site->server, &launch, &site->port, error);
}

bool site_serve_tls(struct site *site, uint64_t size, struct error *error)
{
    AUTO_FREE char *program = place_of_builtin("bench/tls-server");
    AUTO_FREE char *key = path_join(site->folder, "key.pem");
    AUTO_FREE char *blocks = heap_format("%llu", (unsigned long long)size);
    site->certificate = path_join(site->folder, "certificate.pem");
    LAUNCH(certify);
    LAUNCH(launch);
    if (!launch_add_tool(&certify, "openssl", error))
        return false;
    launch_add(&certify, "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
               "-nodes", "-days", "2", "-subj", "/CN=" SERVER_NAME, "-addext",
               "subjectAltName=DNS:" SERVER_NAME, "-keyout", key, "-out", site->certificate);
    launch_add(&launch, program, key, site->certificate, blocks);
    return process_run(&certify, NULL, error) &&
           serve(&site->tls_server, &launch, &site->tls_port, error);
}

void site_stop_servers(struct site *site)
{
    process_end(&site->server);
    process_end(&site->tls_server);
}

static int create(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
}

bool file_write(const char *path, const char *text, struct error *error)
{
    AUTO_CLOSE int file = create(path);
    return (file >= 0 && write_all(file, text, strlen(text))) ||
           fail_errno(error, "cannot write %s", path);
}

bool stamped_file_write(const char *path, uint64_t count, struct error *error)
{
    AUTO_CLOSE int file = create(path);
    AUTO_FREE uint8_t *block = heap_zeroed(BLOCK);
    for (uint64_t i = 0; i < count; i++) {
        block_stamp(block, i);
        if (file < 0 || !write_all(file, block, BLOCK))
            return fail_errno(error, "cannot write %s", path);
    }
    return true;
}

bool stamped_file_check(const char *path, uint64_t count, struct error *error)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE uint8_t *block = heap_zeroed(BLOCK);
    for (uint64_t i = 0; i < count; i++)
        if (!read_exact(file, block, BLOCK) || !block_is_stamped(block, i))
            return fail(error, "the copy differs from the file, in MiB %lld", (long long)i);
    return true;
}
