/* Notices wait in a queue when the socket is full, since the packet half may itself be waiting to
 * send. A long queue stops us from taking requests, and that bounds it. */
#include "jailed/dial/other_half.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "lib/base/descriptor.h"
#include "lib/base/passing.h"

enum { QUEUED_MAX = GATEWAY_CONNECTIONS_MAX };

struct queued {
    struct dial_notice notice;
    int stream;
};

static struct buffer queue;

enum arrival other_half_receive(struct dial_request *request, int *stream)
{
    int flags = MSG_DONTWAIT | MSG_TRUNC;
    ssize_t size =
        passing_receive(GATEWAY_FD_OTHER_HALF, request, sizeof *request, stream, 1, &flags);
    if (size < 0 && errno == EAGAIN)
        return ARRIVAL_NONE;
    return size == sizeof *request ? ARRIVAL_REQUEST : ARRIVAL_END;
}

static void send_queue(int flags)
{
    while (queue.length > 0) {
        struct queued first;
        memcpy(&first, buffer_bytes(&queue), sizeof first);
        if (send(GATEWAY_FD_OTHER_HALF, &first.notice, sizeof first.notice, flags) < 0 &&
            errno == EAGAIN)
            return;
        descriptor_close(&first.stream);
        buffer_consume(&queue, sizeof first);
    }
}

static void notify(uint64_t id, bool is_reset, int stream)
{
    struct queued queued;
    memset(&queued, 0, sizeof queued); /* padding too: our stack may have held a secret */
    queued.notice.id = id;
    queued.notice.verdict = is_reset ? DIAL_RESET : DIAL_ACCEPTED;
    queued.stream = stream;
    buffer_add(&queue, &queued, sizeof queued);
    send_queue(MSG_DONTWAIT);
}

void other_half_accept(uint64_t id)
{
    notify(id, false, -1);
}

void other_half_reset(uint64_t id, int stream)
{
    notify(id, true, stream);
}

uint32_t other_half_flush(void)
{
    send_queue(MSG_DONTWAIT);
    size_t count = queue.length / sizeof(struct queued);
    return (count < QUEUED_MAX ? EPOLLIN : 0) | (count > 0 ? EPOLLOUT : 0);
}

void other_half_finish(void)
{
    if (queue.length == 0)
        return;
    shutdown(GATEWAY_FD_OTHER_HALF, SHUT_RD);
    send_queue(0);
}
