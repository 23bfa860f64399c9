/* cordon-gateway-packets: all that one guest finds on its wire. It can make no IP socket, so what
 * leaves does so as a byte stream to the dialling half, or as a packet to a declared peer. */
#include <fcntl.h>
#include <malloc.h>
#include <netinet/ip_icmp.h>
#include <stdio.h>
#include <unistd.h>

#include "jailed/packets/connections.h"
#include "jailed/packets/events.h"
#include "jailed/packets/filter.h"
#include "jailed/packets/links.h"
#include "jailed/packets/resolver.h"
#include "jailed/packets/wire.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/jail/jail.h"

enum { PLAN_MAX = 16 << 20, HEAP_KEPT = 4 << 20 };

static struct packets_job job;

static bool read_plan(struct error *error)
{
    AUTO_CLOSE int file = GATEWAY_FD_PLAN;
    AUTO_BUFFER struct buffer plan = {0};
    if (lseek(file, 0, SEEK_SET) < 0 || !read_to_end(file, PLAN_MAX, &plan))
        return fail_errno(error, "cannot read the gateway's plan");
    return resolver_start(&job, cursor_over(buffer_bytes(&plan), plan.length)) ||
           fail(error, "Cordon's programs are from different builds; run `make`");
}

static void prepare_for_load(void)
{
    /* Each connection takes a descriptor. Any that finds none is refused, with the remedy. */
    raise_descriptor_limit();
    /* Or each turn would give its buffers back to the kernel, and fault them in again. */
    mallopt(M_MMAP_THRESHOLD, HEAP_KEPT);
    mallopt(M_TRIM_THRESHOLD, HEAP_KEPT);
}

static bool start(struct error *error)
{
    /* Before anything else can take its number. */
    bool has_dialler = fcntl(GATEWAY_FD_OTHER_HALF, F_GETFD) >= 0;
    struct waivers waivers;
    if (!helper_receive_job(&job, sizeof job, &waivers, error) || !read_plan(error))
        return false;
    prepare_for_load();
    port_open(&wire, PACKETS_FD_FRAMES);
    links_start(&job);
    return connections_start(job.address, has_dialler, error) &&
           jail_enter(waivers, NO_RIGHTS, error) && jail_seal(&packets_filter, error);
}

static void deny(const struct ruling *ruling)
{
    const struct packet *packet = &ruling->packet;
    if (!ruling->is_ipv4) {
        event_tell_denial(DENIED_PACKET, "", 0, "", ruling->reason);
        return;
    }
    struct ipv4_text address = ipv4_text(packet->route.destination);
    event_tell_denial(DENIED_PACKET, resolver_name_of(packet->route.destination) ?: address.text,
                      packet->destination_port, protocol_label(packet->route.protocol).text,
                      ruling->reason);
    reply_unreachable(packet, ICMP_PKT_FILTERED);
}

static void take_frame(struct cursor frame)
{
    struct ruling ruling = filter_frame(&job, frame);
    switch (ruling.kind) {
    case FRAME_DENIED:
        deny(&ruling);
        break;
    case FRAME_IGNORED:
        break;
    case FRAME_ARP:
        reply_to_arp(ruling.asker, ruling.sought);
        break;
    case FRAME_PING:
        reply_to_ping(&ruling.packet);
        break;
    case FRAME_DNS: {
        uint8_t answer[DNS_ANSWER_MAX];
        size_t size = resolver_answer(ruling.query, answer);
        if (size > 0)
            reply_by_udp(&ruling.packet, answer, size);
        break;
    }
    case FRAME_TCP:
        connections_input(&ruling.packet, &ruling.segment);
        break;
    case FRAME_FOR_PEER:
        links_send(ruling.peer, &ruling.packet);
        break;
    }
}

/* The other orders are for the dialling half. */
static bool is_told_to_finish(const struct turn *turn)
{
    struct gateway_order order;
    return turn_ready(turn, HELPER_FD_CONTROL, POLLIN) &&
           (read(HELPER_FD_CONTROL, &order, sizeof order) != sizeof order ||
            order.kind == ORDER_FINISH);
}

static size_t take_frames(const struct turn *turn)
{
    struct cursor frames[PORT_BATCH];
    size_t count = port_receive(&wire, turn, frames, PORT_BATCH);
    for (size_t i = 0; i < count; i++)
        take_frame(frames[i]);
    return count;
}

static bool take_turn(void)
{
    TURN(turn);
    turn_watch(&turn, HELPER_FD_CONTROL, POLLIN);
    port_watch(&wire, &turn, wire_takes_replies());
    links_watch(&turn);
    connections_watch(&turn);
    turn_wait(&turn);

    port_flush(&wire, &turn);
    if (wire_takes_replies())
        take_frames(&turn);
    bool may_deliver = wire_takes_data();
    links_run(&turn, may_deliver);
    bool has_other_half = connections_run(&turn, may_deliver);
    if (!wire.is_full)
        port_flush(&wire, NULL);
    return has_other_half && wire.fd >= 0 && !is_told_to_finish(&turn);
}

/* What a task sent with its last breath belongs in the log, though it may still be on the wire. */
static void take_last_frames(void)
{
    enum { BATCHES_MAX = 64 };
    for (int batch = 0; batch < BATCHES_MAX; batch++) {
        TURN(turn);
        port_watch(&wire, &turn, true);
        turn_wake_at(&turn, 0);
        turn_wait(&turn);
        if (take_frames(&turn) == 0)
            return;
    }
}

int main(void)
{
    struct error error;
    if (!start(&error)) {
        struct gateway_event failure = event_about(GATEWAY_FAILED, "", 0);
        snprintf(failure.text, sizeof failure.text, "%s", error.message);
        event_tell(&failure);
        return STATUS_FAILED;
    }
    struct gateway_event ready = event_about(GATEWAY_READY, "", 0);
    event_tell(&ready);
    while (take_turn())
        ;
    take_last_frames();
    connections_cut_all();
    port_flush(&wire, NULL);
    links_finish();
    _exit(0);
}
