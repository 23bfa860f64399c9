#include "jailed/dial/host.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <string.h>

#include "lib/base/descriptor.h"

enum { HOSTS_FILE_MAX = 64 << 20 };

static struct address_list own;
static struct entry {
    const char *name;
    struct ip_address address;
} * entries;
static size_t entry_count;

static bool read_own_addresses(struct error *error)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return fail_errno(error, "cannot list this host's own addresses");
    for (const struct ifaddrs *interface = interfaces; interface; interface = interface->ifa_next) {
        const void *address = interface->ifa_addr;
        sa_family_t family = address ? interface->ifa_addr->sa_family : AF_UNSPEC;
        if (family == AF_INET)
            *ARRAY_PUSH(own.items, own.count) =
                (struct ip_address){family, .v4 = ((const struct sockaddr_in *)address)->sin_addr};
        if (family == AF_INET6)
            *ARRAY_PUSH(own.items, own.count) = (struct ip_address){
                family, .v6 = ((const struct sockaddr_in6 *)address)->sin6_addr};
    }
    freeifaddrs(interfaces);
    return true;
}

/* c-ares would open the file at each lookup. */
static void read_hosts_file(void)
{
    static struct buffer content;
    if (!read_file(AT_FDCWD, "/etc/hosts", HOSTS_FILE_MAX, &content))
        return;
    char *rest = buffer_text(&content);
    for (char *line; (line = strsep(&rest, "\n"));) {
        *strchrnul(line, '#') = '\0';
        char *words;
        const char *word = strtok_r(line, " \t\r", &words);
        struct ip_address address;
        if (!word || !ip_address_parse(word, &address))
            continue;
        while ((word = strtok_r(NULL, " \t\r", &words)))
            *ARRAY_PUSH(entries, entry_count) = (struct entry){word, address};
    }
}

/* From a container's network, the host's addresses cannot be seen, but can be reached. */
static bool read_told_addresses(struct error *error)
{
    AUTO_CLOSE int file = DIAL_FD_HOST_ADDRESSES;
    AUTO_BUFFER struct buffer lines = {0};
    if (!read_to_end(file, HOSTS_FILE_MAX, &lines))
        return fail_errno(error, "cannot read this host's own addresses");
    for (char *rest = buffer_text(&lines), *line; (line = strsep(&rest, "\n")) && *line;)
        if (!ip_address_parse(line, ARRAY_PUSH(own.items, own.count)))
            return fail(error, "cannot read this host's own addresses");
    return true;
}

bool host_survey(bool is_elsewhere, struct error *error)
{
    read_hosts_file();
    return read_own_addresses(error) && (!is_elsewhere || read_told_addresses(error));
}

const struct address_list *host_own_addresses(void)
{
    return &own;
}

void host_look_up(const char *name, struct address_list *addresses)
{
    for (size_t i = 0; i < entry_count; i++)
        if (strcasecmp(entries[i].name, name) == 0)
            *ARRAY_PUSH(addresses->items, addresses->count) = entries[i].address;
}
