#include "lib/policy/network_sections.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "lib/base/text.h"
#include "lib/policy/hosts.h"
#include "lib/policy/http_path.h"
#include "lib/policy/policy.h"

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

enum { METHOD_LENGTH_MAX = 15, LINK_ALIASES_MAX = 16 };

static bool has_room_for_value(size_t count, struct error *error)
{
    return count < RULE_VALUES_MAX ||
           fail(error, "a rule has at most %d of these; move some to another", RULE_VALUES_MAX);
}

static bool value_host(const char *value, void *field, const struct ini_file *file,
                       struct error *error)
{
    struct egress_rule *rule = field;
    return has_room_for_value(rule->host_count, error) &&
           host_pattern_parse(value, ARRAY_PUSH(rule->hosts, rule->host_count), error);
}

static bool value_rule_port(const char *value, void *field, const struct ini_file *file,
                            struct error *error)
{
    struct egress_rule *rule = field;
    uint32_t port;
    if (strcasecmp(value, "any") == 0)
        rule->any_port = true;
    else if (!parse_count(value, 1, UINT16_MAX, &port))
        return fail(error,
                    "%s is not a TCP port; give each number from 1 to 65535 a line of its own, or "
                    "write any",
                    value);
    else if (!has_room_for_value(rule->port_count, error))
        return false;
    else
        *ARRAY_PUSH(rule->ports, rule->port_count) = (uint16_t)port;
    return !rule->any_port || rule->port_count == 0 ||
           fail(error, "the rule has both `any` and a number; keep one of the two");
}

static bool value_protocol(const char *value, void *field, const struct ini_file *file,
                           struct error *error)
{
    for (enum rule_protocol protocol = PROTOCOL_TCP; protocol <= PROTOCOL_SNI; protocol++) {
        if (strcasecmp(value, rule_protocol_name(protocol)) == 0) {
            *(enum rule_protocol *)field = protocol;
            return true;
        }
    }
    return fail(error, "%s is not a protocol of a rule; write tls (for HTTPS), http, sni or tcp",
                value);
}

static bool value_method(const char *value, void *field, const struct ini_file *file,
                         struct error *error)
{
    struct string_list *methods = field;
    if (value[strspn(value, LETTERS "-")] || strlen(value) > METHOD_LENGTH_MAX)
        return fail(error, "%s is not an HTTP method; give each, such as GET, a line of its own",
                    value);
    if (strcasecmp(value, "CONNECT") == 0)
        return fail(error, "CONNECT would open a tunnel past the rule's checks; remove it");
    if (strcasecmp(value, "any") == 0 || strcasecmp(value, "all") == 0)
        return fail(error, "%s is not an HTTP method; a rule with no `method` allows all", value);
    if (!has_room_for_value(methods->count, error))
        return false;
    string_list_add(methods, value);
    for (char *letter = methods->items[methods->count - 1]; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return true;
}

static bool value_access(const char *value, void *field, const struct ini_file *file,
                         struct error *error)
{
    struct egress_rule *rule = field;
    if (strcasecmp(value, "git-clone") == 0)
        return rule->clones_git = true;
    if (strcasecmp(value, "read") != 0)
        return fail(
            error, "%s is not a kind of access; write read or git-clone, each on a line of its own",
            value);
    return (string_list_has(&rule->methods, "GET") ||
            value_method("GET", &rule->methods, file, error)) &&
           (string_list_has(&rule->methods, "HEAD") ||
            value_method("HEAD", &rule->methods, file, error));
}

static bool value_websocket(const char *value, void *field, const struct ini_file *file,
                            struct error *error)
{
    bool is_allowed;
    if (!value_answer(value, &is_allowed, file, error))
        return false;
    *(enum rule_websockets *)field = is_allowed ? WEBSOCKETS_YES : WEBSOCKETS_NO;
    return true;
}

static bool value_prefix(const char *value, void *field, const struct ini_file *file,
                         struct error *error)
{
    struct string_list *prefixes = field;
    if (strchr(value, '*'))
        return fail(error,
                    "%s has a *, but all beneath a prefix matches already; end it before that",
                    value);
    if (strstr(value, ",/") || strstr(value, " /"))
        return fail(error, "%s looks like a list; give each prefix a line of its own", value);
    AUTO_FREE char *slashed = heap_format("%s/", value);
    AUTO_FREE char *normal = http_path_normalise(value, strlen(value));
    if (!normal || strstr(slashed, "/../"))
        return fail(
            error,
            "%s is not the start of a URL's path; write one like /packages/, with no query, "
            "no .., and %%20 for a space",
            value);
    if (!has_room_for_value(prefixes->count, error))
        return false;
    string_list_add(prefixes, normal);
    return true;
}

static bool value_start(const char *value, void *field, const struct ini_file *file,
                        struct error *error)
{
    *(bool *)field = strcasecmp(value, "closed") == 0;
    return *(bool *)field || strcasecmp(value, "open") == 0 ||
           fail(error, "%s is not how a rule starts; write open or closed", value);
}

static bool is_variable_name(const char *name)
{
    return *name && !isdigit((unsigned char)*name) && !name[strspn(name, LETTERS DIGITS "_")];
}

static bool value_source(const char *value, void *field, const struct ini_file *file,
                         struct error *error)
{
    struct policy_secret *secret = field;
    const char *colon = strchr(value, ':');
    const char *rest = colon ? skip_blanks(colon + 1) : "";
    if (strncasecmp(value, "env:", 4) == 0 && is_variable_name(rest))
        return value_text(rest, &secret->variable, file, error);
    if (strncasecmp(value, "file:", 5) == 0 && *rest)
        return value_host_path(rest, &secret->file, file, error);
    /* The value is not shown, as it may be the secret itself. */
    return fail(error, "this is not where a secret is kept; write env:NAME or file:PATH");
}

static bool value_header(const char *value, void *field, const struct ini_file *file,
                         struct error *error)
{
    static const char *const gateways_own[] = {
        "Host",    "Connection", "Content-Length", "Transfer-Encoding", "TE",
        "Trailer", "Upgrade",    "Expect",         "Accept-Encoding",   "Keep-Alive"};
    if (value[strspn(value, LETTERS DIGITS "-_.")])
        return fail(error, "this is not a header's name; write the name alone, as in X-Api-Key");
    for (size_t i = 0; i < COUNT_OF(gateways_own); i++)
        if (strcasecmp(value, gateways_own[i]) == 0)
            return fail(error, "%s steers the request itself; name the header that takes the key",
                        value);
    return value_text(value, field, file, error);
}

static bool value_alias(const char *value, void *field, const struct ini_file *file,
                        struct error *error)
{
    struct string_list *aliases = field;
    AUTO_FREE char *canonical = NULL;
    if (aliases->count == LINK_ALIASES_MAX)
        return fail(error, "a link has at most %d of these; remove some", LINK_ALIASES_MAX);
    if (!value_host_name(value, &canonical, file, error))
        return false;
    string_list_add(aliases, canonical);
    return true;
}

/* A key with no offset sets more than one field of its section. */
const struct key_spec egress_keys[] = {
    {.name = "host", .parse = value_host, .repeatable = true},
    KEY(egress_rule, "public", is_public, value_answer),
    KEY(egress_rule, "anyone", admits_anyone, value_answer),
    {.name = "port", .parse = value_rule_port, .repeatable = true},
    KEY(egress_rule, "protocol", protocol, value_protocol),
    {.name = "address", .parse = value_dial_address},
    LIST(egress_rule, "method", methods, value_method),
    LIST(egress_rule, "prefix", prefixes, value_prefix),
    {.name = "access", .parse = value_access, .repeatable = true},
    KEY(egress_rule, "websocket", websockets, value_websocket),
    KEY(egress_rule, "ca", ca, value_host_path),
    KEY(egress_rule, "send", send, value_size_limit),
    KEY(egress_rule, "start", starts_closed, value_start),
    {0},
};

const struct key_spec link_keys[] = {
    KEY(policy_link, "name", host_name, value_host_name),
    LIST(policy_link, "alias", aliases, value_alias),
    LIST(policy_link, "pool", pools, value_alias),
    KEY(policy_link, "address", fixed, value_fixed_address),
    {0},
};

const struct key_spec secret_keys[] = {
    {.name = "from", .parse = value_source},
    KEY(policy_secret, "egress", egress, value_text),
    KEY(policy_secret, "header", header, value_header),
    {0},
};

const struct key_spec proxy_keys[] = {
    {.name = "address", .parse = value_proxy_address},
    KEY(proxy, "credentials", credentials, value_source),
    {0},
};

void *add_proxy(void *document, const char *name, unsigned line, struct error *error)
{
    struct proxy *proxy = &((struct policy *)document)->network.proxy;
    proxy->credentials.line = line;
    return proxy;
}

void *add_egress(void *document, const char *name, unsigned line, struct error *error)
{
    struct network_policy *network = &((struct policy *)document)->network;
    if (!section_has_room(network->rule_count, error))
        return NULL;
    struct egress_rule *rule = ARRAY_PUSH(network->rules, network->rule_count);
    *rule = (struct egress_rule){.name = heap_string(name), .line = line};
    return rule;
}

void *add_link(void *document, const char *name, unsigned line, struct error *error)
{
    struct network_policy *network = &((struct policy *)document)->network;
    if (!section_has_room(network->link_count, error))
        return NULL;
    struct policy_link *link = ARRAY_PUSH(network->links, network->link_count);
    *link = (struct policy_link){.name = heap_string(name), .line = line};
    return link;
}

void *add_secret(void *document, const char *name, unsigned line, struct error *error)
{
    struct network_policy *network = &((struct policy *)document)->network;
    if (!is_variable_name(name)) {
        error_set(error, "%s cannot be a variable in the guest; name the secret like API_KEY",
                  name);
        return NULL;
    }
    if (!section_has_room(network->secret_count, error))
        return NULL;
    struct policy_secret *secret = ARRAY_PUSH(network->secrets, network->secret_count);
    *secret = (struct policy_secret){.name = heap_string(name), .line = line};
    return secret;
}
