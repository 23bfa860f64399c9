/* What a run of the benchmark sets up for all its sandboxes, in one folder that goes at the end.
 * Each part is made when it is first asked for. */
#pragma once

#include "host/sandbox/host.h"
#include "tools/bench/process.h"

enum root { ROOT_BASE, ROOT_DEBIAN, ROOT_COUNT };

/* Where sandboxes of Cordon's believe that the servers are. Their rules lead to loopback. */
#define SERVER_ADDRESS "192.0.2.1"
#define SERVER_NAME "server.test"

struct site {
    enum host_kind host;
    char *folder;
    char *unpacked; /* where the roots are */
    char *cordon, *kit, *driver;
    char *roots[ROOT_COUNT];
    unsigned boxes_made;
    int watcher; /* of inotify(7); closing one takes long enough to show in a start */
    struct process server, tls_server;
    unsigned port, tls_port;
    char *certificate;
};

bool site_open(struct site *site, struct error *error);
void site_close(struct site *site);

/* Those that this process may use. */
size_t host_cpus(void);

const char *root_name(enum root root);
char *root_image_path(enum root root);
/* The image's files in a folder, with the kit. NULL on failure. */
const char *site_root(struct site *site, enum root root, struct error *error);

/* The driver's server, on loopback. */
bool site_serve(struct site *site, struct error *error);
/* An HTTPS server there, with the files "large", of so many MiB, and "small", of one byte. */
bool site_serve_tls(struct site *site, uint64_t size, struct error *error);
void site_stop_servers(struct site *site);

/* Adds the path of an installed program as the next word. */
bool launch_add_tool(struct launch *launch, const char *name, struct error *error);
bool file_write(const char *path, const char *text, struct error *error);
/* A file of so many stamped blocks. */
bool stamped_file_write(const char *path, uint64_t count, struct error *error);
bool stamped_file_check(const char *path, uint64_t count, struct error *error);
