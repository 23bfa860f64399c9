/* Only c-ares's plain queries are used: its higher calls open files, which the jail forbids. It
 * cannot cancel one query, so a lookup that is abandoned lives until its answer or its time limit.
 */
#include "jailed/dial/resolver.h"

#define CARES_NO_DEPRECATED /* their replacements are newer than Debian 12 */
#include <ares.h>
#include <arpa/nameser.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "lib/base/clock.h"

enum {
    ADDRESSES_MAX = 8,
    FIRST_TRY_MILLISECONDS = 2000,
    TRIES = 2,
    PENDING_MAX = 2 * GATEWAY_CONNECTIONS_MAX,
    EVENTS_MAX = 16,
};

static ares_channel channel;
static int poller;
static size_t pending;

static void watch_socket(void *unused, int fd, int reads, int writes)
{
    struct epoll_event event = {.events = (reads ? EPOLLIN : 0) | (writes ? EPOLLOUT : 0),
                                .data.fd = fd};
    epoll_ctl(poller, EPOLL_CTL_DEL, fd, NULL);
    if (event.events)
        epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event);
}

/* systemd's stub is on the host's loopback, which a container's network does not have. */
static char *choose_settings(bool is_elsewhere)
{
    static char upstream[] = "/run/systemd/resolve/resolv.conf";
    return is_elsewhere && access(upstream, R_OK) == 0 ? upstream : NULL;
}

int resolver_open(bool is_elsewhere, struct error *error)
{
    poller = epoll_create1(EPOLL_CLOEXEC);
    if (poller < 0) {
        error_set_errno(error, "cannot set up the resolver");
        return -1;
    }
    struct ares_options options = {.timeout = FIRST_TRY_MILLISECONDS,
                                   .tries = TRIES,
                                   .sock_state_cb = watch_socket,
                                   .resolvconf_path = choose_settings(is_elsewhere)};
    int status =
        ares_library_init(ARES_LIB_INIT_ALL)
            ?: ares_init_options(&channel, &options,
                                 ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB |
                                     (options.resolvconf_path ? ARES_OPT_RESOLVCONF : 0));
    if (status == ARES_SUCCESS)
        return poller;
    error_set(error, "cannot set up the resolver: %s; check /etc/resolv.conf",
              ares_strerror(status));
    return -1;
}

int64_t resolver_deadline(void)
{
    struct timeval wait;
    if (pending == 0 || !ares_timeout(channel, NULL, &wait))
        return NEVER;
    return clock_now() + wait.tv_sec * SECOND + wait.tv_usec * 1000;
}

void resolver_work(void)
{
    struct epoll_event events[EVENTS_MAX];
    int count = epoll_pwait(poller, events, EVENTS_MAX, 0, NULL);
    for (int i = 0; i < count; i++)
        ares_process_fd(channel, events[i].events != EPOLLOUT ? events[i].data.fd : ARES_SOCKET_BAD,
                        events[i].events & EPOLLOUT ? events[i].data.fd : ARES_SOCKET_BAD);
    ares_process_fd(channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
}

static int read_answer(struct lookup *lookup, const unsigned char *answer, int size)
{
    struct ares_addrttl v4[ADDRESSES_MAX];
    struct ares_addr6ttl v6[ADDRESSES_MAX];
    int count = ADDRESSES_MAX;
    int status = lookup->family == AF_INET ? ares_parse_a_reply(answer, size, NULL, v4, &count)
                                           : ares_parse_aaaa_reply(answer, size, NULL, v6, &count);
    for (int i = 0; status == ARES_SUCCESS && i < count; i++) {
        struct ip_address *address = ARRAY_PUSH(lookup->addresses.items, lookup->addresses.count);
        address->family = lookup->family;
        if (lookup->family == AF_INET)
            address->v4 = v4[i].ipaddr;
        else
            memcpy(&address->v6, &v6[i].ip6addr, sizeof address->v6);
    }
    return status == ARES_SUCCESS && count == 0 ? ARES_ENODATA : status;
}

static void take_answer(void *argument, int status, int timeouts, unsigned char *answer, int size)
{
    struct lookup *lookup = argument;
    pending--;
    status = status ?: read_answer(lookup, answer, size);
    lookup->failure = status == ARES_SUCCESS ? NULL : ares_strerror(status);
    lookup->is_done = true;
    if (lookup->owner)
        lookup->wake(lookup->owner);
    else
        lookup_free(lookup);
}

struct lookup *lookup_start(const char *name, sa_family_t family, void (*wake)(void *), void *owner)
{
    struct lookup *lookup = heap_zeroed(sizeof *lookup);
    *lookup = (struct lookup){.family = family, .wake = wake, .owner = owner};
    if (++pending > PENDING_MAX)
        take_answer(lookup, ARES_ETIMEOUT, 0, NULL, 0);
    else
        ares_query(channel, name, ns_c_in, family == AF_INET ? ns_t_a : ns_t_aaaa, take_answer,
                   lookup);
    return lookup;
}

void lookup_free(struct lookup *lookup)
{
    if (!lookup)
        return;
    lookup->owner = NULL;
    if (lookup->is_done) {
        free(lookup->addresses.items);
        free(lookup);
    }
}
