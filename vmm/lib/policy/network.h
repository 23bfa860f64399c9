/* The part of a policy that grants connectivity: its [egress], [link] and [secret] sections.
 * Nothing here touches a file or a socket. IPv4 addresses are in host byte order. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"
#include "lib/protocol/network.h"

enum { HOST_NAME_SIZE = 254 };

/* The gateway ends PROTOCOL_TLS. Of PROTOCOL_SNI it reads only the server's name. */
enum rule_protocol { PROTOCOL_BY_PORT, PROTOCOL_TCP, PROTOCOL_HTTP, PROTOCOL_TLS, PROTOCOL_SNI };
enum rule_websockets { WEBSOCKETS_UNSAID, WEBSOCKETS_YES, WEBSOCKETS_NO };

struct host_pattern {
    enum { PATTERN_NAME, PATTERN_SUFFIX, PATTERN_RANGE } kind;
    char *name;       /* canonical; for a suffix, what follows "*." */
    uint32_t address; /* for a range, of which one address is the narrowest */
    unsigned bits;
};

struct egress_rule {
    char *name;
    unsigned line;
    struct host_pattern *hosts;
    size_t host_count;
    bool is_public;     /* in place of hosts */
    bool admits_anyone; /* the policy's word that it may have such a wildcard as this: */
    const struct host_pattern *anyones; /* the first beneath which anybody can get a host */
    uint16_t *ports;
    size_t port_count;
    bool any_port;
    enum rule_protocol protocol;
    char *dial_host;    /* from `address`: an IPv4 or IPv6 address, with no brackets; or NULL */
    uint16_t dial_port; /* 0: the port that the guest asked for */
    struct string_list methods; /* in upper case, with those of `access = read` */
    bool clones_git;            /* it allows git's two requests for that, beside its methods */
    enum rule_websockets websockets;
    struct string_list prefixes; /* normal, as http_path_normalise leaves them */
    char *ca;                    /* a host path, or NULL */
    uint64_t send;               /* 0: no limit */
    bool starts_closed;
};

struct policy_link {
    char *name;
    unsigned line;
    char *host_name;            /* canonical; NULL if the section has no `name` */
    struct string_list aliases; /* canonical; the gateway gets them with its peers' names */
    struct string_list pools;   /* likewise; other members may have these too */
    struct fixed_address fixed; /* zero if the section has no `address` */
};

struct policy_secret {
    char *name;
    unsigned line;
    char *variable; /* one of these */
    char *file;     /* two is set */
    char *egress;   /* the name of a rule of this policy */
    char *header;
};

/* What the gateway reaches its upstreams through, by CONNECT. */
struct proxy {
    char *host; /* a canonical name or an address; NULL if there is no proxy */
    uint16_t port;
    struct policy_secret credentials; /* only its line and its source, which may be unset */
};

struct network_policy {
    struct egress_rule *rules;
    size_t rule_count;
    struct policy_link *links;
    size_t link_count;
    struct policy_secret *secrets;
    size_t secret_count;
    struct proxy proxy;
};

/* Whether a task can reach a server of its own choosing by it. */
static inline bool rule_reaches_anyone(const struct egress_rule *rule)
{
    return rule->is_public || rule->anyones;
}

static inline bool rule_limits_methods(const struct egress_rule *rule)
{
    return rule->methods.count > 0 || rule->clones_git;
}

static inline bool rule_limits_requests(const struct egress_rule *rule)
{
    return rule_limits_methods(rule) || rule->prefixes.count > 0;
}

static inline bool rule_allows_websockets(const struct egress_rule *rule)
{
    return rule->websockets ? rule->websockets == WEBSOCKETS_YES : !rule_limits_requests(rule);
}

static inline bool proxy_has_credentials(const struct proxy *proxy)
{
    return proxy->credentials.variable || proxy->credentials.file;
}

/* Whether the machine has a network device. */
static inline bool network_is_declared(const struct network_policy *network)
{
    return network->rule_count > 0 || network->link_count > 0;
}

/* The one form of a name that is matched, dialled and logged: lower case, with no dot at its end.
 * False for anything odd: an empty or long label, a byte that no host name has, or a number in any
 * notation. */
bool host_name_canonical(const void *name, size_t size, char canonical[HOST_NAME_SIZE]);

const struct egress_rule *network_find_rule(const struct network_policy *network, const char *name);
const struct policy_link *network_find_link(const struct network_policy *network, const char *name);

/* Never PROTOCOL_BY_PORT. */
enum rule_protocol rule_protocol_on(const struct egress_rule *rule, uint16_t port);
/* On any of its ports. */
bool rule_has_protocol(const struct egress_rule *rule, enum rule_protocol protocol);
const char *rule_protocol_name(enum rule_protocol protocol);
/* By any of its rules. */
bool network_has_protocol(const struct network_policy *network, enum rule_protocol protocol);
/* Whether on some port it is TCP or TLS that the gateway passes on as it is. */
bool rule_has_tunnel(const struct egress_rule *rule);
/* Whether it limits requests or has a secret, so that each must be one that is read only one way.
 */
bool rule_is_strict(const struct network_policy *network, const struct egress_rule *rule);

/* A new string: what the guest has in the secret's place. It depends only on the secret's name, so
 * it holds in a fork or a restore. It has only letters, digits, dashes and underscores, and no
 * secret's is a part of another's. */
char *secret_placeholder(const struct policy_secret *secret);

/* For the gateway, which gets no host path, no variable's name, and no proxy by this. */
void network_policy_encode(const struct network_policy *network, struct buffer *bytes);
bool network_policy_decode(struct cursor *bytes, struct network_policy *network);
void proxy_free(struct proxy *proxy);
void network_policy_free(struct network_policy *network);
