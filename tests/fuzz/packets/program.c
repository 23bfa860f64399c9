#include "program.h"

#include <sys/socket.h>

#include "../policy_text.h"

int program_main(void);
#define main program_main
#include "jailed/packets/main.c" // NOLINT(bugprone-suspicious-include): for its turn

struct far_ends far_ends;
const struct sock_fprog packets_filter;

bool helper_receive_job(void *given, size_t size, struct waivers *waivers, struct error *error)
{
    *(struct packets_job *)given =
        (struct packets_job){.address = GUEST, .peer_count = 1, .peer_addresses = {PEER}};
    *waivers = (struct waivers){0};
    return true;
}

bool jail_enter(struct waivers waivers, struct rights rights, struct error *error)
{
    return true;
}

bool jail_seal(const struct sock_fprog *filter, struct error *error)
{
    return true;
}

STAND_IN(bool, write_all, int fd, const void *bytes, size_t size)
{
    if (fd != HELPER_FD_CONTROL)
        return real_write_all(fd, bytes, size);
    const struct gateway_event *event = bytes;
    PROPERTY(event->kind < GATEWAY_EVENT_KINDS && event->denial < DENIAL_COUNT &&
                 memchr(event->host, 0, sizeof event->host) &&
                 memchr(event->method, 0, sizeof event->method),
             "an event is well-formed");
    return true;
}

/* Returns the other end, which is out of the way of the program's numbers. */
static int open_as(int number, int type)
{
    enum { OUT_OF_THE_WAY = 64 };
    int near, far;
    make_socket_pair(type, &near, &far);
    int moved = fcntl(far, F_DUPFD_CLOEXEC, OUT_OF_THE_WAY);
    close(far);
    INVARIANT(near == number);
    return moved;
}

void program_start(void)
{
    AUTO_BUFFER struct buffer plan = {0};
    put_network_policy("[egress a]\nhost = a.test\nhost = *.b.test\n[link l]\nname = me\n", &plan);
    buffer_put_string(&plan, "b.c");
    buffer_put_u32(&plan, 2);
    buffer_put_string(&plan, "me");
    buffer_put_u32(&plan, GUEST);
    buffer_put_string(&plan, "peer");
    buffer_put_u32(&plan, PEER);
    closefrom(HELPER_FD_CONTROL);
    open_as(HELPER_FD_CONTROL, SOCK_SEQPACKET);
    INVARIANT(file_holding(cursor_of(&plan)) == GATEWAY_FD_PLAN);
    far_ends.dialler = open_as(GATEWAY_FD_OTHER_HALF, SOCK_SEQPACKET);
    far_ends.wire = open_as(PACKETS_FD_FRAMES, SOCK_SEQPACKET);
    far_ends.peer = open_as(PACKETS_FD_FIRST_PEER, SOCK_SEQPACKET);
    struct error error;
    PROPERTY(start(&error), error.message);
}

void program_turn(void)
{
    PROPERTY(take_turn(), "nothing that a guest sends ends its gateway");
}

void program_rest(void)
{
    take_last_frames();
    connections_cut_all();
    port_flush(&wire, NULL);
    links_finish();
}

bool program_is_busy(void)
{
    return wire.queued > 0 || recv(PACKETS_FD_FIRST_PEER, &(char){0}, 1, MSG_PEEK) > 0 ||
           recv(far_ends.wire, &(char){0}, 1, MSG_PEEK) > 0;
}
