#include "lib/policy/hosts.h"

#include <arpa/inet.h>
#include <limits.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/policy/addresses.h"
#include "lib/policy/units.h"
#include "lib/protocol/network.h"

enum { RANGE_BITS_MIN = 8 };

#define SAY_PUBLIC "name the hosts that the task needs, or write `public = yes` in place of `host`"

static char *text_before(const char *text, const char *stops)
{
    return heap_format("%.*s", (int)strcspn(text, stops), text);
}

static bool parse_ipv4(const char *text, uint32_t *address)
{
    struct in_addr parsed = {0};
    bool good = inet_pton(AF_INET, text, &parsed) == 1;
    *address = ntohl(parsed.s_addr);
    return good;
}

static bool check_unicast(const char *text, uint32_t address, unsigned bits, struct error *error)
{
    if (address_in_range(address, NETWORK_RANGE,
                         bits < NETWORK_RANGE_BITS ? bits : NETWORK_RANGE_BITS))
        return fail(error,
                    "%s overlaps 198.18.0.0/15, which is the guest's own network; to reach another "
                    "sandbox, declare a [link]",
                    text);
    if (address >> 24 == 0 || IN_MULTICAST(address) || address == INADDR_BROADCAST)
        return fail(error, "%s is no one host's address; give the server's own", text);
    return true;
}

static bool parse_range(const char *text, struct host_pattern *pattern, struct error *error)
{
    const char *slash = strchr(text, '/');
    uint32_t bits = 32;
    if (slash && !parse_count(slash + 1, 0, 32, &bits))
        return fail(error, "%s is not a range; write one like 192.0.2.0/24", text);
    if (bits < RANGE_BITS_MIN || pattern->address == INADDR_ANY)
        return fail(error, "%s stands for too much of the internet; " SAY_PUBLIC, text);
    pattern->kind = PATTERN_RANGE;
    pattern->bits = bits;

    uint32_t first = pattern->address & address_mask(bits);
    if (first != pattern->address) {
        pattern->address = first;
        AUTO_FREE char *range = host_pattern_text(pattern);
        return fail(error, "%s could mean one address or its network; write %.*s or %s", text,
                    (int)strcspn(text, "/"), text, range);
    }
    if (!check_unicast(text, first, bits, error))
        return false;
    if (bits < 32 && address_bits_needed(first) == 32 &&
        address_bits_needed(first | ~address_mask(bits)) == 32)
        return fail(error, "%s is %s, which no range reaches; give each address a line of its own",
                    text, address_special_v4(first));
    return true;
}

static bool parse_name(const char *text, char **name, struct error *error)
{
    char canonical[HOST_NAME_SIZE];
    if (host_name_canonical(text, strlen(text), canonical)) {
        *name = heap_string(canonical);
        return true;
    }
    for (const char *byte = text; *byte; byte++)
        if (*byte & 0x80)
            return fail(error, "%s is not ASCII; write the name in its xn-- form", text);
    return fail(error,
                "%s is not a host's name; write one like api.example.com, in letters, digits and "
                "dashes, that does not end in a number",
                text);
}

static bool parse_wildcard(const char *text, struct host_pattern *pattern, struct error *error)
{
    if (!text[strspn(text, "*.")])
        return fail(error, "%s would match every host; " SAY_PUBLIC, text);
    if (strncmp(text, "*.", 2) != 0 || strchr(text + 1, '*'))
        return fail(error,
                    "%s has a * that is not the whole first label; write one like *.example.com",
                    text);
    pattern->kind = PATTERN_SUFFIX;
    if (!parse_name(text + 2, &pattern->name, error))
        return false;
    return strchr(pattern->name, '.') ||
           fail(error, "%s would match anybody's host; " SAY_PUBLIC, text);
}

/* Refuses what has more in it than a host, and says where the rest goes. */
static bool check_bare(const char *text, struct error *error)
{
    const char *scheme_end = strstr(text, "://");
    if (strpbrk(text, ", \t"))
        return fail(error, "%s looks like a list; give each host a line of its own", text);
    if (scheme_end) {
        AUTO_FREE char *authority = text_before(scheme_end + 3, "/?#");
        const char *at = strrchr(authority, '@');
        AUTO_FREE char *host = text_before(at ? at + 1 : authority, ":");
        return fail(error,
                    "this is a URL; write `host = %s`, with any port as `port` and any path as "
                    "`prefix`",
                    host);
    }
    const char *colon = strchr(text, ':');
    if (strcmp(text, "::/0") == 0)
        return fail(error, "%s would match every host; " SAY_PUBLIC, text);
    if (colon && strchr(colon + 1, ':'))
        return fail(error,
                    "%s is IPv6, and a guest has only IPv4; give the host a name, and put this in "
                    "`address`",
                    text);
    return !colon || fail(error, "%s has a port in it; write `host = %.*s` and `port = %s`", text,
                          (int)(colon - text), text, colon + 1);
}

bool host_pattern_parse(const char *text, struct host_pattern *pattern, struct error *error)
{
    AUTO_FREE char *head = text_before(text, "/");
    if (!check_bare(text, error))
        return false;
    if (parse_ipv4(head, &pattern->address))
        return parse_range(text, pattern, error);
    if (!head[strspn(head, "0123456789.*")] && strpbrk(head, "0123456789"))
        return fail(error,
                    "%s is not an address; write four numbers with no leading zeros, as in "
                    "192.0.2.7 or 192.0.2.0/24",
                    text);
    if (strchr(text, '/'))
        return fail(error, "%s has a path in it; write `host = %s` and `prefix = %s`", text, head,
                    strchr(text, '/'));
    if (strchr(text, '*'))
        return parse_wildcard(text, pattern, error);
    if (text[0] == '.')
        return fail(error, "%s starts with a dot; write *%s for the names beneath it", text, text);
    if (strcasecmp(text, "any") == 0 || strcasecmp(text, "all") == 0)
        return fail(error, "%s would be one host by that name; " SAY_PUBLIC, text);
    pattern->kind = PATTERN_NAME;
    return parse_name(text, &pattern->name, error);
}

char *host_pattern_text(const struct host_pattern *pattern)
{
    char address[INET_ADDRSTRLEN];
    if (pattern->kind != PATTERN_RANGE)
        return heap_format("%s%s", pattern->kind == PATTERN_SUFFIX ? "*." : "", pattern->name);
    inet_ntop(AF_INET, &(struct in_addr){htonl(pattern->address)}, address, sizeof address);
    return pattern->bits < 32 ? heap_format("%s/%u", address, pattern->bits) : heap_string(address);
}

bool host_pattern_equal(const struct host_pattern *left, const struct host_pattern *right)
{
    if (left->kind != right->kind)
        return false;
    return left->kind == PATTERN_RANGE
               ? left->address == right->address && left->bits == right->bits
               : strcmp(left->name, right->name) == 0;
}

bool value_dial_address(const char *value, void *field, const struct ini_file *file,
                        struct error *error)
{
    struct egress_rule *rule = field;
    bool bracketed = value[0] == '[' && strchr(value, ']');
    bool is_v6 = bracketed || strchr(value, ':') != strrchr(value, ':');
    AUTO_FREE char *host = text_before(value + bracketed, is_v6 ? "]" : ":");
    const char *rest = value + strlen(host) + (bracketed ? 2 : 0);
    int family = is_v6 ? AF_INET6 : AF_INET;
    struct in6_addr address = {0};
    uint32_t port = 0;
    if (inet_pton(family, host, &address) != 1 ||
        (*rest && (*rest != ':' || !parse_count(rest + 1, 1, UINT16_MAX, &port))))
        return fail(error,
                    "%s is not an address to dial; write it in numbers, as in 127.0.0.1:8443 or "
                    "[::1]:8443",
                    value);
    if (is_v6 && (IN6_IS_ADDR_UNSPECIFIED(&address) || IN6_IS_ADDR_MULTICAST(&address)))
        return fail(error, "%s is no one host's address; give the server's own", value);
    if (is_v6 && IN6_IS_ADDR_V4MAPPED(&address))
        return fail(error, "%s is an IPv4 address in disguise; write it as one", value);
    if (!is_v6 && !check_unicast(value, ntohl(address.s6_addr32[0]), 32, error))
        return false;
    char canonical[INET6_ADDRSTRLEN];
    inet_ntop(family, &address, canonical, sizeof canonical);
    rule->dial_host = heap_string(canonical);
    rule->dial_port = (uint16_t)port;
    return true;
}

/* It is also taken as it stands in $HTTPS_PROXY, which is where people have it. */
bool value_proxy_address(const char *value, void *field, const struct ini_file *file,
                         struct error *error)
{
    static const char scheme[] = "http://";
    struct proxy *proxy = field;
    /* The value is not shown, as it may hold a password. */
    if (strchr(value, '@'))
        return fail(error, "a policy is logged, so it holds no password; put USER:PASSWORD in a "
                           "variable or a file, and name that as `credentials`");
    bool has_scheme = strncasecmp(value, scheme, strlen(scheme)) == 0;
    AUTO_FREE char *host = heap_string(value + (has_scheme ? strlen(scheme) : 0));
    if (strstr(host, "://"))
        return fail(
            error,
            "%s is not a plain HTTP proxy, the only kind that Cordon speaks to; write HOST:PORT",
            value);
    if (*host && host[strlen(host) - 1] == '/')
        host[strlen(host) - 1] = '\0';
    char *colon = strrchr(host, ':'), name[HOST_NAME_SIZE];
    uint32_t port;
    if (!colon || !parse_count(colon + 1, 1, UINT16_MAX, &port))
        return fail(error, "%s has no port; write it as in proxy.example.com:3128", value);
    proxy->port = (uint16_t)port;
    if (host_name_canonical(host, (size_t)(colon - host), name)) {
        proxy->host = heap_string(name);
        return true;
    }
    struct egress_rule numbers = {0};
    bool is_address = value_dial_address(host, &numbers, file, error);
    proxy->host = numbers.dial_host;
    return is_address;
}

bool value_host_name(const char *value, void *field, const struct ini_file *file,
                     struct error *error)
{
    if (!parse_name(value, field, error))
        return false;
    return strcmp(*(char **)field, "localhost") != 0 ||
           fail(error, "every guest takes %s for itself; choose another name", value);
}

bool value_own_name(const char *value, void *field, const struct ini_file *file,
                    struct error *error)
{
    AUTO_FREE char *canonical = NULL;
    if (!parse_name(value, &canonical, error))
        return false;
    if (strlen(canonical) > HOST_NAME_MAX)
        return fail(error, "%s is too long for Linux; keep it to %d characters", value,
                    HOST_NAME_MAX);
    *(char **)field = heap_format("%.*s", (int)strlen(canonical), value);
    return true;
}

bool value_fixed_address(const char *value, void *field, const struct ini_file *file,
                         struct error *error)
{
    enum { BITS_MAX = 30 };
    struct fixed_address *fixed = field;
    AUTO_FREE char *head = text_before(value, "/");
    const char *slash = strchr(value, '/');
    uint32_t bits;
    if (!slash || !parse_ipv4(head, &fixed->address) ||
        !parse_count(slash + 1, RANGE_BITS_MIN, BITS_MAX, &bits))
        return fail(error,
                    "%s is not an address with its subnet; write one like 172.20.0.5/24, from /%d "
                    "to /%d",
                    value, RANGE_BITS_MIN, BITS_MAX);
    fixed->mask = address_mask(bits);
    uint32_t first = fixed->address & fixed->mask, last = fixed->address | ~fixed->mask;
    if (!check_unicast(value, first, bits, error))
        return false;
    if (address_in_range(first, INADDR_LOOPBACK, 8))
        return fail(error, "%s is the guest's loopback; choose another subnet", value);
    return (fixed->address != first && fixed->address != last) ||
           fail(error, "%s is its subnet's first or last address; choose one between them", value);
}

char *fixed_address_text(struct fixed_address fixed)
{
    return heap_format("%s/%d", ipv4_text(fixed.address).text, __builtin_popcount(fixed.mask));
}
