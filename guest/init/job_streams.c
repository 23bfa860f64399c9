#include "init/job_streams.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

static int open_terminal(const struct exec_request *request)
{
    AUTO_CLOSE int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct winsize size = {.ws_row = (uint16_t)request->size.rows,
                           .ws_col = (uint16_t)request->size.columns};
    struct termios modes;
    if (master < 0 || unlockpt(master) < 0 || ioctl(master, TIOCSWINSZ, &size) < 0 ||
        tcgetattr(master, &modes) < 0)
        return -1;
    modes.c_iflag |= IUTF8;
    if (request->terminal_untranslated)
        modes.c_oflag &= ~(tcflag_t)ONLCR;
    return tcsetattr(master, TCSANOW, &modes) == 0 ? descriptor_take(&master) : -1;
}

static bool open_stream(struct job_streams *streams, enum stream stream,
                        const struct exec_request *request)
{
    bool is_input = stream == STREAM_STDIN;
    if (request->terminal_streams & 1U << stream) {
        streams->theirs[stream] =
            ioctl(streams->terminal, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
        if (is_input ? request->forward_stdin
                     : stream == terminal_output_stream(request->terminal_streams)) {
            streams->ours[stream] = fcntl(streams->terminal, F_DUPFD_CLOEXEC, 0);
            if (streams->ours[stream] < 0)
                return false;
        }
    } else if (is_input && !request->forward_stdin) {
        streams->theirs[stream] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    } else {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) < 0)
            return false;
        streams->theirs[stream] = ends[is_input ? 0 : 1];
        streams->ours[stream] = ends[is_input ? 1 : 0];
    }
    return streams->theirs[stream] >= 0;
}

bool job_streams_open(struct job_streams *streams, const struct exec_request *request,
                      struct error *error)
{
    *streams = (struct job_streams){{-1, -1, -1}, {-1, -1, -1}, -1};
    if (request->terminal_streams) {
        streams->terminal = open_terminal(request);
        if (streams->terminal < 0)
            return fail_errno(error, "cannot make a terminal in the guest");
    }
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        if (!open_stream(streams, stream, request))
            return fail_errno(error, "cannot make the command's streams");
    return true;
}

bool job_streams_adopt(const struct job_streams *streams, struct error *error)
{
    for (int fd = 0; fd < STREAM_COUNT; fd++) {
        if (dup2(streams->theirs[fd], fd) < 0)
            return fail_errno(error, "cannot give the command its streams");
        if (streams->ours[fd] >= 0)
            close(streams->ours[fd]);
        if (streams->terminal >= 0 && isatty(fd))
            ioctl(fd, TIOCSCTTY, 0);
    }
    return true;
}
