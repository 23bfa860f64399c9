#include "jailed/packets/relay.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jailed/packets/resolver.h"
#include "jailed/packets/wire.h"
#include "lib/protocol/network.h"

enum { DNS_PREFIX_SIZE = sizeof(uint16_t) };

void relay_note(struct relay *relay, uint32_t events)
{
    if (events & (EPOLLIN | EPOLLHUP))
        relay->is_readable = true;
    if (events & (EPOLLOUT | EPOLLHUP))
        relay->is_full = false;
    if (events & (EPOLLRDHUP | EPOLLHUP))
        relay->end_is_near = true;
    if (events & EPOLLHUP)
        relay->is_deaf = true;
}

void relay_from_guest(struct relay *relay)
{
    if (relay->is_dns) {
        relay->is_shut = relay->tcp.guest_finished;
        return;
    }
    struct buffer *received = &relay->tcp.received;
    if (received->length > 0 && !relay->is_full && !relay->is_deaf) {
        ssize_t size = write(relay->stream, buffer_bytes(received), received->length);
        relay->is_deaf = size < 0 && errno != EAGAIN;
        relay->is_full = !relay->is_deaf && size != (ssize_t)received->length;
        if (size > 0)
            stack_consume(&relay->tcp, (size_t)size);
    }
    /* A client that is refused in mid-request sends the rest before it reads why. */
    if (received->length > 0 && relay->is_deaf)
        stack_consume(&relay->tcp, received->length);
    if (received->length == 0 && relay->tcp.guest_finished && !relay->is_shut) {
        shutdown(relay->stream, SHUT_WR);
        relay->is_shut = true;
    }
}

static bool next_query(const struct relay *relay, struct cursor *query)
{
    struct cursor bytes =
        cursor_over(buffer_bytes(&relay->tcp.received), relay->tcp.received.length);
    *query = cursor_part(&bytes, take_be16(&bytes));
    return !bytes.failed;
}

bool relay_has_more_for_guest(const struct relay *relay)
{
    struct cursor query;
    if (relay->has_ended)
        return false;
    if (relay->is_dns)
        return stack_room(&relay->tcp) >= DNS_PREFIX_SIZE + DNS_ANSWER_MAX &&
               (next_query(relay, &query) || relay->tcp.guest_finished);
    return relay->is_readable && stack_room(&relay->tcp) > 0;
}

static size_t answer_query(struct relay *relay)
{
    struct cursor query;
    if (!next_query(relay, &query)) {
        relay->has_ended = true;
        return 0;
    }
    uint8_t answer[DNS_PREFIX_SIZE + DNS_ANSWER_MAX];
    size_t size = resolver_answer(query, answer + DNS_PREFIX_SIZE);
    put_be16(answer, (uint16_t)size);
    stack_consume(&relay->tcp, DNS_PREFIX_SIZE + query.left);
    if (size > 0)
        stack_send(&relay->tcp, answer, DNS_PREFIX_SIZE + size);
    relay->has_ended = size == 0;
    return size;
}

size_t relay_to_guest(struct relay *relay, size_t budget)
{
    static uint8_t bytes[WIRE_TURN_SHARE + NETWORK_MTU];
    if (!relay_has_more_for_guest(relay))
        return 0;
    if (relay->is_dns)
        return answer_query(relay);
    size_t whole_segments = roundup(MIN(budget, WIRE_TURN_SHARE), (size_t)relay->tcp.segment_size);
    size_t wanted = MIN(stack_room(&relay->tcp), whole_segments);
    ssize_t size = read(relay->stream, bytes, wanted);
    /* A stream that was closed with bytes unread ends in ECONNRESET, after its last byte. */
    relay->has_ended = size == 0 || (size < 0 && errno != EAGAIN);
    relay->is_readable = size == (ssize_t)wanted || (size > 0 && relay->end_is_near);
    if (size <= 0)
        return 0;
    stack_send(&relay->tcp, bytes, (size_t)size);
    return (size_t)size;
}
