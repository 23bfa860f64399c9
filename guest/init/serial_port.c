#include "init/serial_port.h"

#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

int serial_port_open(void)
{
    enum { TRIES = 6000, PAUSE_MICROSECONDS = 10000 };
    /* Until the host's end is connected, a port reads as ended and takes no writes. */
    for (int try = 0; try < TRIES; try++) {
        glob_t found = {0};
        AUTO_CLOSE int port = glob("/dev/vport*p1", 0, NULL, &found) == 0
                                  ? open(found.gl_pathv[0], O_RDWR | O_CLOEXEC)
                                  : -1;
        globfree(&found);
        struct pollfd state = {.fd = port, .events = POLLOUT};
        if (port >= 0 && poll(&state, 1, 0) > 0 && state.revents == POLLOUT)
            return descriptor_take(&port);
        usleep(PAUSE_MICROSECONDS);
    }
    return -1;
}
