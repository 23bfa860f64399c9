/* The parts of the driver. Those that return bool leave the cause in errno. */
#pragma once

#include <poll.h>
#include <stdint.h>

#include "lib/base/error.h"

struct request {
    uint64_t amount;
    char *text;
    char answer[512];
};

/* Work by the count. Each answers with a number that the host knows beforehand. */
bool work_compute(struct request *request);
bool work_system_calls(struct request *request);
bool work_spawn(struct request *request);
bool work_small_files(struct request *request);
/* Runs the text in a shell, and answers with the end of what that printed. */
bool work_shell(struct request *request);

/* Work by the MiB. For the disk, the text is "direct" or "cached". */
bool work_disk_write(struct request *request);
bool work_disk_read(struct request *request);
/* The file "copied": from stdin, to stdout, and checked where it lies. */
bool work_take_file(struct request *request);
bool work_give_file(struct request *request);
bool work_check_file(struct request *request);

/* The text is "HOST PORT" of `serve_streams`. */
bool work_upload(struct request *request);
bool work_download(struct request *request);
bool work_connect(struct request *request);

/* Reads (POLLIN) or writes (POLLOUT) all of it. On the host's network, gVisor can fail a blocking
 * socket with EAGAIN, which this waits out. */
bool transfer(int fd, void *bytes, size_t size, short direction);
/* A bad stamp is EBADMSG. */
bool blocks_send(int fd, uint64_t count);
bool blocks_receive(int fd, uint64_t count);

/* Serves the connections to the socket that is descriptor 3, one at a time. */
_Noreturn void serve_streams(void);

/* As a VM's first process: mounts the disks, and makes the channel to the host stdin and stdout. */
bool machine_start(struct error *error);
bool machine_open_channel(struct error *error);
_Noreturn void machine_end(void);
