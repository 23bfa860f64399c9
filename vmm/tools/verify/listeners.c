#include "tools/verify/listeners.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/base/descriptor.h"
#include "lib/base/meeting.h"

/* Anyone on the host can call, so both are bounded. */
enum { CALLS_MAX = 1024, CALL_SIZE_MAX = 32768 };

bool listeners_open(struct listeners *listeners, size_t count, struct error *error)
{
    while (listeners->count < count) {
        uint16_t port = 0;
        int fd = socket_listen_on_loopback(&port);
        if (fd < 0) {
            error_set_errno(error, "cannot listen on 127.0.0.1");
            return fail_remedy(error, "bring up this host's loopback interface");
        }
        *ARRAY_PUSH(listeners->items, listeners->count) = (struct listener){fd, port};
    }
    return true;
}

void listeners_watch(const struct listeners *listeners, struct turn *turn)
{
    for (size_t i = 0; i < listeners->count; i++)
        turn_watch(turn, listeners->items[i].fd, POLLIN);
    for (size_t i = 0; i < listeners->call_count; i++)
        turn_watch(turn, listeners->calls[i].fd, POLLIN);
}

bool call_holds(const struct call *call, const char *text)
{
    return memmem(buffer_bytes(&call->received), call->received.length, text, strlen(text));
}

static void hear(struct call *call)
{
    static const char answer[] = "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n";
    size_t room = CALL_SIZE_MAX - call->received.length;
    ssize_t size = recv(call->fd, buffer_reserve(&call->received, room), room, 0);
    if (size < 0 && errno == EAGAIN)
        return;
    call->received.length += size > 0 ? (size_t)size : 0;
    if (size > 0 && (size_t)size < room && !call_holds(call, END_OF_CALL))
        return;
    send(call->fd, answer, strlen(answer), MSG_NOSIGNAL);
    descriptor_close(&call->fd);
}

void listeners_advance(struct listeners *listeners)
{
    for (size_t i = 0; i < listeners->count; i++) {
        int fd = accept4(listeners->items[i].fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        listeners->missed_a_call |= fd >= 0 ? listeners->call_count == CALLS_MAX : errno != EAGAIN;
        if (fd >= 0 && listeners->call_count < CALLS_MAX)
            *ARRAY_PUSH(listeners->calls, listeners->call_count) =
                (struct call){.listener = i, .fd = fd};
        else
            descriptor_close(&fd);
    }
    for (size_t i = 0; i < listeners->call_count; i++)
        if (listeners->calls[i].fd >= 0)
            hear(&listeners->calls[i]);
}

const struct call *listeners_find(const struct listeners *listeners, const char *text)
{
    for (size_t i = 0; i < listeners->call_count; i++)
        if (call_holds(&listeners->calls[i], text))
            return &listeners->calls[i];
    return NULL;
}

void listeners_close(struct listeners *listeners)
{
    for (size_t i = 0; i < listeners->count; i++)
        descriptor_close(&listeners->items[i].fd);
    for (size_t i = 0; i < listeners->call_count; i++) {
        descriptor_close(&listeners->calls[i].fd);
        buffer_free(&listeners->calls[i].received);
    }
    free(listeners->items);
    free(listeners->calls);
}
