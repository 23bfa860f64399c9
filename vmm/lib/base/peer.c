/* TCP carries no credentials, so the peer's own socket is looked up in the kernel's tables. */
#include "lib/base/peer.h"

#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/heap.h"

/* A client may have an IPv6 socket, with the address mapped into it. */
static const struct table {
    const char *path;
    bool is_ipv6;
} tables[] = {{"/proc/net/tcp", false}, {"/proc/net/tcp6", true}};

static char *spelled(const struct table *table, const struct sockaddr_in *end)
{
    AUTO_FREE char *mapping = heap_format("%016X%08X", 0, htonl(0xffff));
    return heap_format("%s%08X:%04X", table->is_ipv6 ? mapping : "", end->sin_addr.s_addr,
                       ntohs(end->sin_port));
}

/* A socket that no process holds any more has no inode, and is listed as root's. */
static bool lists_as_ours(const struct table *table, const struct sockaddr_in *peer,
                          const struct sockaddr_in *own)
{
    AUTO_FREE char *local = spelled(table, peer), *remote = spelled(table, own);
    AUTO_FREE char *ends = heap_format(": %s %s ", local, remote),
                   *user = heap_format("%u", geteuid());
    FILE *file = fopen(table->path, "re");
    char line[256], uid[16], inode[24];
    bool found = false;
    while (file && !found && fgets(line, sizeof line, file)) {
        const char *row = strstr(line, ends);
        found = row &&
                sscanf(row + strlen(ends), "%*s %*s %*s %*s %15s %*s %23s", uid, inode) == 2 &&
                strcmp(uid, user) == 0 && strcmp(inode, "0") != 0;
    }
    if (file)
        fclose(file);
    return found;
}

bool peer_is_same_user(int connection)
{
    enum { TRIES = 2 }; /* a row can be missed while others come and go */
    struct sockaddr_in own = {0}, peer = {0};
    if (getsockname(connection, (struct sockaddr *)&own, &(socklen_t){sizeof own}) < 0 ||
        getpeername(connection, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) < 0)
        return false;
    for (size_t i = 0; i < TRIES * COUNT_OF(tables); i++)
        if (lists_as_ours(&tables[i % COUNT_OF(tables)], &peer, &own))
            return true;
    return false;
}
