#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jailed/dial/host.h"
#include "jailed/dial/other_half.h"
#include "jailed/dial/report.h"
#include "jailed/dial/resolver.h"
#include "jailed/dial/tls.h"
#include "lib/base/descriptor.h"
#include "lib/policy/addresses.h"
#include "world.h"

struct world world;

STAND_IN(int, socket, int family, int type, int protocol)
{
    int near;
    descriptor_close(&world.server);
    make_socket_pair(SOCK_STREAM, &near, &world.server);
    return near;
}

/* The socket is one of a pair, so this only looks at the address. */
STAND_IN(int, connect, int fd, const struct sockaddr *address, socklen_t size)
{
    PROPERTY(world.open_count == 1 && world.logged > 0, "nothing is dialled before it is logged");
    if (address->sa_family == AF_INET6) {
        PROPERTY(!address_special_v6(&((const struct sockaddr_in6 *)address)->sin6_addr),
                 "no special IPv6 address is dialled");
    } else {
        uint32_t number = ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr);
        PROPERTY((!address_special_v4(number) && number != OWN_ADDRESS) ||
                     (world.may_dial_loopback && number == INADDR_LOOPBACK),
                 "a special address is dialled only by a rule that spells it out");
    }
    if (world.failures == 0)
        return 0;
    world.failures--;
    errno = ECONNREFUSED;
    return -1;
}

const struct address_list *host_own_addresses(void)
{
    static struct ip_address own = {.family = AF_INET};
    static const struct address_list list = {&own, 1};
    own.v4.s_addr = htonl(OWN_ADDRESS);
    return &list;
}

void host_look_up(const char *name, struct address_list *addresses)
{
}

struct lookup *lookup_start(const char *name, sa_family_t family, void (*wake)(void *), void *owner)
{
    PROPERTY(world.logged > 0, "nothing is looked up before it is logged");
    world.lookup = heap_zeroed(sizeof *world.lookup);
    *world.lookup = (struct lookup){.family = family, .wake = wake, .owner = owner};
    return world.lookup;
}

bool world_answer_lookup(void)
{
    struct lookup *lookup = world.lookup;
    if (!lookup || lookup->is_done)
        return false;
    struct ip_address address = {.family = lookup->family};
    if (cursor_copy(&world.addresses, &address.v6,
                    lookup->family == AF_INET ? sizeof address.v4 : sizeof address.v6))
        *ARRAY_PUSH(lookup->addresses.items, lookup->addresses.count) = address;
    else
        lookup->failure = "there is no such name";
    lookup->is_done = true;
    lookup->wake(lookup->owner);
    return true;
}

void lookup_free(struct lookup *lookup)
{
    if (lookup)
        free(lookup->addresses.items);
    free(lookup);
    world.lookup = NULL;
}

/* The records of a session that the gateway ends are OpenSSL's to read. */
SSL *tls_toward_guest(const struct destination *destination, bool is_http2)
{
    return NULL;
}

SSL *tls_toward_upstream(const struct destination *destination, bool offers_http2)
{
    return NULL;
}

bool tls_speaks_http2(const SSL *tls)
{
    return false;
}

bool tls_wanted_certificate(const SSL *tls)
{
    return false;
}

const char *tls_distrust(const SSL *tls)
{
    return NULL;
}

void other_half_accept(uint64_t id)
{
}

void other_half_reset(uint64_t id, int stream)
{
    descriptor_close(&stream);
}

void report(const struct gateway_event *event)
{
    world.open_count += (event->kind == GATEWAY_OPEN) - (event->kind == GATEWAY_CLOSE);
    PROPERTY(world.open_count == 0 || world.open_count == 1, "a connection opens and closes once");
}

uint64_t report_ticketed(struct gateway_event *event)
{
    report(event);
    return ++world.issued;
}

bool report_is_logged(uint64_t ticket)
{
    return ticket <= world.logged;
}
