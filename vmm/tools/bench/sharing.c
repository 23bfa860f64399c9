/* What the workloads on a share need of the host: QEMU's file server, and a repository. */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"
#include "lib/base/path.h"
#include "tools/bench/workload.h"

enum { FILES_IN_A_FOLDER = 100, FOLDERS = 200 };

bool box_start_virtiofsd(struct box *box, struct launch *qemu, struct error *error)
{
    LAUNCH(server);
    AUTO_CLOSE int folder = open(box->folder, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int listener = socket_listen_in(folder, "files");
    if (!launch_add_tool(&server, "virtiofsd", error))
        return false;
    /* Up to QEMU 7 it came with QEMU, and took other options than the program that replaced it. */
    bool with_qemu =
        strstr(server.words.items[0], "/qemu/") && access("/usr/libexec/virtiofsd", X_OK) < 0;
    server.kept = &listener;
    launch_add(&server, "--fd=3");
    launch_add_format(&server,
                      with_qemu ? "-osource=%s,sandbox=chroot,cache=auto,log_level=warn"
                                : "--shared-dir=%s",
                      box->work);
    launch_add(qemu, "-object");
    launch_add_format(qemu, "memory-backend-memfd,id=ram,share=on,size=%" PRIu64, VM_MEMORY);
    launch_add(qemu, "-machine", "memory-backend=ram", "-device",
               "vhost-user-fs-device,chardev=files,tag=work", "-chardev");
    launch_add_format(qemu, "socket,id=files,path=%s/files", box->folder);
    return process_start(&box->file_server, &server, error);
}

static bool make_repository(const struct box *box, struct error *error)
{
    AUTO_FREE char *top = path_join(box->work, "repository");
    for (int i = 0; i < FOLDERS * FILES_IN_A_FOLDER; i++) {
        AUTO_FREE char *path = heap_format("%s/%d/%d", top, i / FILES_IN_A_FOLDER, i);
        AUTO_FREE char *folder = path_parent(path);
        if (i % FILES_IN_A_FOLDER == 0)
            make_folders(folder, 0755);
        if (!file_write(path, "a line\n", error))
            return false;
    }
    LAUNCH(launch);
    launch_add(&launch, "/bin/sh", "-c",
               "cd \"$0\" && git init -q && git add . && git -c user.name=a -c "
               "user.email=a@example.com commit -qm a && touch new",
               top);
    return process_run(&launch, NULL, error);
}

bool sample_git_status(struct trial *trial, double *value, struct error *error)
{
    return (!trial->warming || make_repository(trial->box, error)) &&
           sample_task(trial, value, error);
}
