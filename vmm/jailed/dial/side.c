/* The poller reports edges, so a side remembers that it may read or write until a call says that it
 * would block. TLS may need either direction for either job, so there any event renews both. */
#include "jailed/dial/side.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

void side_open(struct side *side, int fd, int poller)
{
    *side = (struct side){.fd = fd, .owner = side->owner};
    struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLET, .data.ptr = side};
    if (epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event) < 0) {
        side->failure = strerrordesc_np(errno);
        side->has_ended = side->is_shut = side->has_hung_up = true;
    }
}

void side_take_events(struct side *side, uint32_t events)
{
    bool renews_both = side->tls || events & (EPOLLHUP | EPOLLERR);
    side->may_read |= renews_both || events & EPOLLIN;
    side->may_write |= renews_both || events & EPOLLOUT;
    side->has_hung_up |= (events & EPOLLHUP) != 0;
}

int side_release(struct side *side, int poller)
{
    int fd = side->fd;
    /* Closing would not do it while the packet half still has a copy. */
    if (fd >= 0)
        epoll_ctl(poller, EPOLL_CTL_DEL, fd, NULL);
    SSL_free(side->tls);
    buffer_free(&side->in);
    buffer_free(&side->out);
    *side = (struct side){.fd = -1, .owner = side->owner};
    return fd;
}

enum outcome { MOVED, BLOCKED, ENDED, FAILED };

static enum outcome plain_outcome(struct side *side, ssize_t result)
{
    if (result >= 0)
        return result > 0 ? MOVED : ENDED;
    if (errno == EAGAIN)
        return BLOCKED;
    side->failure = side->failure ?: strerrordesc_np(errno);
    return FAILED;
}

static enum outcome tls_outcome(struct side *side, int result)
{
    int cause = errno;
    int kind = SSL_get_error(side->tls, result);
    unsigned long error = ERR_peek_error();
    ERR_clear_error();
    if (kind == SSL_ERROR_NONE)
        return MOVED;
    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
        return BLOCKED;
    if (ERR_GET_REASON(error) == SSL_R_UNEXPECTED_EOF_WHILE_READING)
        side->lacks_goodbye = true;
    if (kind == SSL_ERROR_ZERO_RETURN || side->lacks_goodbye)
        return ENDED;
    const char *why =
        kind == SSL_ERROR_SYSCALL ? strerrordesc_np(cause) : ERR_reason_error_string(error);
    side->failure = side->failure ?: why ?: "TLS failed";
    return FAILED;
}

bool side_fill(struct side *side, size_t size)
{
    static uint8_t bytes[SIDE_READ_MAX];
    if (!side->may_read || side->has_ended)
        return false;
    size = MIN(size, sizeof bytes);
    size_t filled = 0;
    enum outcome outcome = MOVED;
    while (outcome == MOVED && filled < size) {
        ssize_t count = side->tls ? SSL_read(side->tls, bytes + filled, (int)(size - filled))
                                  : read(side->fd, bytes + filled, size - filled);
        outcome = side->tls ? tls_outcome(side, (int)count) : plain_outcome(side, count);
        filled += outcome == MOVED ? (size_t)count : 0;
    }
    buffer_add(&side->in, bytes, filled);
    side->may_read = outcome != BLOCKED;
    side->has_ended = outcome == ENDED || outcome == FAILED;
    return filled > 0 || side->has_ended;
}

/* OpenSSL writes each record by itself, and each would go on to the guest in a frame of its own. So
 * once a side has more than one to send, they are gathered. */
static enum outcome write_records(struct side *side, size_t *written)
{
    enum { GATHERED_MAX = SIDE_READ_MAX + SIDE_READ_MAX / 64 };
    struct buffer *out = &side->out;
    BIO *wire = SSL_get_wbio(side->tls);
    if (out->length > SSL3_RT_MAX_PLAIN_LENGTH && BIO_method_type(wire) != BIO_TYPE_BUFFER) {
        BIO *gatherer = BIO_new(BIO_f_buffer());
        INVARIANT(gatherer && BIO_set_write_buffer_size(gatherer, GATHERED_MAX) &&
                  BIO_up_ref(wire));
        SSL_set0_wbio(side->tls, wire = BIO_push(gatherer, wire));
    }
    while (side->sealed < MIN(out->length, SIDE_READ_MAX)) {
        int count = SSL_write(side->tls, buffer_bytes(out) + side->sealed,
                              (int)(out->length - side->sealed));
        if (count <= 0)
            return tls_outcome(side, count);
        side->sealed += (size_t)count;
    }
    if (BIO_flush(wire) <= 0)
        return plain_outcome(side, -1);
    *written = side->sealed;
    side->sealed = 0;
    return MOVED;
}

static enum outcome write_plain(struct side *side, size_t *written)
{
    ssize_t count = write(side->fd, buffer_bytes(&side->out), side->out.length);
    *written = (size_t)MAX(count, 0);
    return plain_outcome(side, count);
}

bool side_flush(struct side *side)
{
    struct buffer *out = &side->out;
    size_t before = out->length;
    while (out->length > 0 && side->may_write && !side->is_shut) {
        size_t written = 0;
        enum outcome outcome = (side->tls ? write_records : write_plain)(side, &written);
        buffer_consume(out, written);
        side->may_write = outcome != BLOCKED;
        side->is_shut = outcome == ENDED || outcome == FAILED;
    }
    if (side->is_shut)
        buffer_consume(out, out->length);
    return out->length != before;
}

bool side_shut(struct side *side)
{
    if (side->is_shut || side->out.length > 0 || !side->may_write)
        return false;
    if (side->tls && !side->failure && !side->lacks_goodbye) {
        int result = SSL_shutdown(side->tls);
        if (result < 0 && tls_outcome(side, result) == BLOCKED) {
            side->may_write = false;
            return false;
        }
    }
    shutdown(side->fd, SHUT_WR);
    side->is_shut = true;
    return true;
}

void side_rest(struct side *side)
{
    if (side->in.length == 0)
        buffer_free(&side->in);
    if (side->out.length == 0)
        buffer_free(&side->out);
}

void side_start_tls(struct side *side, SSL *tls)
{
    BIO *start = BIO_new(BIO_s_mem());
    BIO_write(start, buffer_bytes(&side->in), (int)side->in.length);
    buffer_free(&side->in);
    SSL_set_bio(tls, start, BIO_new_socket(side->fd, BIO_NOCLOSE));
    side->tls = tls;
    side->may_read = side->may_write = true;
}

bool side_shake_hands(struct side *side)
{
    enum outcome outcome = tls_outcome(side, SSL_do_handshake(side->tls));
    BIO *socket = SSL_get_wbio(side->tls);
    if (outcome == BLOCKED && SSL_want_read(side->tls) && SSL_get_rbio(side->tls) != socket) {
        BIO_up_ref(socket);
        SSL_set0_rbio(side->tls, socket);
        return side_shake_hands(side);
    }
    if (outcome == ENDED) {
        side->has_ended = true;
        side->failure = "the connection ended in the handshake";
    }
    return outcome == MOVED;
}
