#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/text.h"
#include "survey/survey.h"

static uint32_t number_of(const struct sockaddr *address)
{
    struct sockaddr_in inet;
    memcpy(&inet, address, sizeof inet);
    return ntohl(inet.sin_addr.s_addr);
}

bool survey_addresses(struct error *error)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return fail_errno(error, "cannot list the guest's addresses");
    for (const struct ifaddrs *one = all; one; one = one->ifa_next)
        if (one->ifa_addr && one->ifa_addr->sa_family == AF_INET &&
            !(one->ifa_flags & IFF_LOOPBACK))
            printf("address %s/%d\n", ipv4_text(number_of(one->ifa_addr)).text,
                   __builtin_popcount(number_of(one->ifa_netmask)));
    freeifaddrs(all);
    return true;
}
