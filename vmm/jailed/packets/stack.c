/* Theory of operation
 *
 * lwIP runs on this thread, through its raw interface; its own thread is never started. It sees
 * only segments of connections that were accepted. To let it stand for any server, its one
 * interface and its one listener take the address and the port of each segment as that goes in.
 *
 * Distributions build lwIP for Ethernet: segments of 1,460 bytes, and a window of 64 KiB. Both are
 * fields of a connection, so they are set here, and the SYN-ACK is amended to match.
 *
 * lwIP allocates without limit, so the bounds are here too:
 * - Toward the guest it gets only what the guest's window has room for, so one that does not read
 *   holds nothing. One that does not acknowledge holds a segment for each connection, and beyond
 *   that a pool which all share.
 * - From the guest a connection holds at most its window, which is wide for only a few at once.
 * - Data that is out of order is dropped, and TIME-WAIT is skipped: the wire neither reorders nor
 *   delays. */
#include "jailed/packets/stack.h"

#include <string.h>
#include <sys/param.h>

#include "jailed/packets/wire.h"
#include "lib/protocol/network.h"

#undef TCP_MSS /* the C library's, which lwIP defines otherwise */
#include <lwip/init.h>
#include <lwip/ip4.h>
#include <lwip/priv/tcp_priv.h>

enum {
    SEGMENT_MIN = 536,
    SEGMENT_MAX = NETWORK_MTU - IPV4_HEADER_SIZE - TCP_HEADER_SIZE,
    SEND_MAX = 512 << 10,
    SEND_SEGMENTS_MAX = TCP_SND_QUEUELEN / 2,
    SEND_POOL = 8 << 20,
    NARROW_WINDOW = UINT16_MAX,
    WIDE_WINDOW = 384 << 10,
    WIDE_WINDOWS_MAX = 32,
    WINDOW_SCALE = 3,
    BACKOFFS_MAX = 2,
    SEQUENCE_REACH = 1 << 30,
};
_Static_assert(TCP_SLOW_INTERVAL *MILLISECOND == STACK_TICK, "lwIP counts time in ticks");
_Static_assert(LWIP_WND_SCALE, "lwIP must be built with window scaling");

static uint32_t guest;
static struct netif interface;
static struct tcp_pcb *listener;
static size_t charged_in_all, wide_windows;

static void amend_syn_ack(uint8_t *bytes, size_t size)
{
    struct packet packet;
    struct segment segment;
    if (!packet_read(cursor_over(bytes, size), &packet) || !segment_read(&packet, &segment) ||
        !(segment.flags & TH_SYN))
        return;
    struct cursor option = tcp_option(segment.header, TCPOPT_MAXSEG);
    if (!option.failed)
        put_be16((uint8_t *)option.bytes, SEGMENT_MAX);
    option = tcp_option(segment.header, TCPOPT_WINDOW);
    if (!option.failed)
        *(uint8_t *)option.bytes = WINDOW_SCALE;
    payload_put_checksum((uint8_t *)packet.payload.bytes, packet.payload.left, packet.route);
}

static err_t on_output(struct netif *netif, struct pbuf *packet, const ip4_addr_t *next_hop)
{
    uint8_t *bytes = wire_add_packet(packet->tot_len);
    if (!bytes)
        return ERR_MEM;
    pbuf_copy_partial(packet, bytes, packet->tot_len, 0);
    amend_syn_ack(bytes, packet->tot_len);
    return ERR_OK;
}

static err_t on_interface_added(struct netif *netif)
{
    netif->output = on_output;
    netif->mtu = NETWORK_MTU;
    return ERR_OK;
}

/* However little a segment holds, lwIP allocates a whole one. */
static void recharge(struct tcp_end *end)
{
    charged_in_all -= end->charged;
    end->charged = end->pcb ? (size_t)end->pcb->snd_queuelen * end->segment_size : 0;
    charged_in_all += end->charged;
}

static void on_gone(void *argument, err_t cause)
{
    struct tcp_end *end = argument;
    end->pcb = NULL;
    end->is_cut |= cause != ERR_CLSD;
    recharge(end);
}

static err_t on_data(void *argument, struct tcp_pcb *pcb, struct pbuf *data, err_t unused)
{
    struct tcp_end *end = argument;
    if (!data) {
        end->guest_finished = true;
        return ERR_OK;
    }
    uint8_t *room = buffer_reserve(&end->received, data->tot_len);
    end->received.length += pbuf_copy_partial(data, room, data->tot_len, 0);
    pbuf_free(data);
    return ERR_OK;
}

static err_t on_established(void *argument, struct tcp_pcb *pcb, err_t cause)
{
    if (pcb && pcb->flags & TF_WND_SCALE)
        pcb->rcv_scale = WINDOW_SCALE;
    return ERR_OK;
}

void stack_start(uint32_t guest_address)
{
    guest = guest_address;
    lwip_init();
    INVARIANT(netif_add_noaddr(&interface, NULL, on_interface_added, ip4_input));
    netif_set_up(&interface);
    netif_set_link_up(&interface);
    listener = tcp_new();
    INVARIANT(listener && tcp_bind(listener, IP4_ADDR_ANY, 1) == ERR_OK);
    listener = tcp_listen(listener);
    INVARIANT(listener);
    tcp_accept(listener, on_established);
}

void stack_tick(void)
{
    for (struct tcp_pcb *pcb = tcp_active_pcbs; pcb; pcb = pcb->next) {
        /* A guest that is silent has been paused, so lwIP may not give up on it. */
        pcb->nrtx = MIN(pcb->nrtx, BACKOFFS_MAX);
        /* lwIP aborts if its persist timer runs in any other state than the one that started it.
         * Yet it leaves the timer running when a guest acknowledges what was waiting. */
        if (!pcb->unsent || pcb->unacked)
            pcb->persist_backoff = 0;
    }
    tcp_fasttmr();
    tcp_slowtmr();
}

/* The bytes are lent, so lwIP must be left with no hold on them. */
static void feed(uint32_t destination, const uint8_t *bytes, size_t size)
{
    struct pbuf *packet = pbuf_alloc_reference((void *)bytes, (uint16_t)size, PBUF_REF);
    ip_addr_set_ip4_u32(&interface.ip_addr, htonl(destination));
    if (packet)
        ip4_input(packet, &interface);
}

void stack_accept(struct tcp_end *end, const struct opening *opening)
{
    uint8_t syn[IPV4_HEADER_SIZE + TCP_HEADER_MAX];
    struct route route = {guest, opening->ends.address, IPPROTO_TCP};
    uint8_t *header = packet_put_header(syn, route, opening->header_size);
    memcpy(header, opening->header, opening->header_size);
    payload_put_checksum(header, opening->header_size, route);
    listener->local_port = opening->ends.port;
    feed(route.destination, syn, IPV4_HEADER_SIZE + opening->header_size);

    /* A new connection goes to the head of the list, and alone has no owner. */
    struct tcp_pcb *pcb = tcp_active_pcbs;
    if (!pcb || pcb->callback_arg) {
        end->is_cut = true;
        return;
    }
    struct cursor option =
        tcp_option(cursor_over(opening->header, opening->header_size), TCPOPT_MAXSEG);
    uint16_t offered = take_be16(&option);
    end->pcb = pcb;
    end->window = NARROW_WINDOW;
    end->segment_size = pcb->mss = MIN(MAX(offered, SEGMENT_MIN), SEGMENT_MAX);
    pcb->snd_buf = pcb->ssthresh = 2 * SEND_MAX;
    /* lwIP keeps segments to half of this, and aborts if that ever makes them smaller. */
    pcb->snd_wnd_max = 2 * SEGMENT_MAX;
    tcp_nagle_disable(pcb);
    tcp_arg(pcb, end);
    tcp_err(pcb, on_gone);
    tcp_recv(pcb, on_data);
}

static void abandon(struct tcp_end *end, bool with_reset)
{
    tcp_err(end->pcb, NULL);
    tcp_abandon(end->pcb, with_reset);
    end->pcb = NULL;
    recharge(end);
}

void stack_input(struct tcp_end *end, const struct packet *packet, const struct segment *segment)
{
    /* Half the number space away a segment is both before and after, and lwIP aborts. */
    if (segment->sequence - end->pcb->rcv_nxt + SEQUENCE_REACH > 2u * SEQUENCE_REACH) {
        if (!(segment->flags & TH_RST))
            tcp_send_empty_ack(end->pcb);
        return;
    }
    feed(packet->route.destination, packet->whole.bytes, packet->whole.left);
    if (!end->pcb)
        return;
    tcp_free_ooseq(end->pcb);
    /* lwIP heeds that option in any segment, and aborts on finding a queued one too large. */
    end->pcb->mss = end->segment_size;
    recharge(end);
    if (end->pcb->state == TIME_WAIT)
        abandon(end, false);
}

void stack_consume(struct tcp_end *end, size_t size)
{
    buffer_consume(&end->received, size);
    if (end->received.length == 0)
        buffer_free(&end->received);
    end->consumed += size;
    struct tcp_pcb *pcb = end->pcb;
    if (!pcb || end->guest_finished)
        return;
    if (end->window == NARROW_WINDOW && end->consumed > WIDE_WINDOW && pcb->rcv_scale &&
        wide_windows < WIDE_WINDOWS_MAX) {
        end->window = WIDE_WINDOW;
        wide_windows++;
    }
    /* tcp_recved would hold it to the size that lwIP was built with. */
    pcb->rcv_wnd = end->window - (uint32_t)end->received.length;
    if (tcp_update_rcv_ann_wnd(pcb) > 0)
        tcp_ack_now(pcb);
}

static bool may_send(const struct tcp_pcb *pcb)
{
    return pcb && (pcb->state == ESTABLISHED || pcb->state == CLOSE_WAIT);
}

size_t stack_room(const struct tcp_end *end)
{
    const struct tcp_pcb *pcb = end->pcb;
    if (!may_send(pcb))
        return 0;
    size_t segment = end->segment_size, queued = pcb->snd_lbb - pcb->lastack;
    size_t allowed = charged_in_all < SEND_POOL ? MIN(SEND_MAX / segment, SEND_SEGMENTS_MAX) : 1;
    if (pcb->snd_queuelen >= allowed || queued >= pcb->snd_wnd)
        return 0;
    size_t room = MIN((allowed - pcb->snd_queuelen) * segment, pcb->snd_wnd - queued);
    /* A part of a segment can wait if an acknowledgement is on its way. */
    return queued == 0 && room < segment ? room : room - room % segment;
}

void stack_send(struct tcp_end *end, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size && end->pcb; done += end->segment_size) {
        uint16_t part = (uint16_t)MIN(size - done, end->segment_size);
        if (tcp_write(end->pcb, bytes + done, part, TCP_WRITE_FLAG_COPY) != ERR_OK)
            tcp_abort(end->pcb);
    }
    recharge(end);
}

void stack_finish(struct tcp_end *end)
{
    if (may_send(end->pcb) && tcp_shutdown(end->pcb, false, true) != ERR_OK)
        tcp_abort(end->pcb);
}

bool stack_has_finished(const struct tcp_end *end)
{
    return end->pcb && end->pcb->state == FIN_WAIT_2;
}

void stack_probe(struct tcp_end *end)
{
    if (may_send(end->pcb) && end->pcb->snd_queuelen == 0 && end->pcb->snd_wnd == 0)
        tcp_keepalive(end->pcb);
}

void stack_flush(struct tcp_end *end)
{
    if (!end->pcb)
        return;
    if (end->pcb->flags & TF_ACK_DELAY)
        tcp_ack_now(end->pcb);
    tcp_output(end->pcb);
}

void stack_free(struct tcp_end *end, bool with_reset)
{
    if (end->pcb)
        abandon(end, with_reset);
    wide_windows -= end->window == WIDE_WINDOW;
    buffer_free(&end->received);
}
