/* The upstream never gets the guest's own bytes of a head. It gets one that is written here from
 * the parts that were checked, so it cannot read a different request out of them. What remains is
 * to refuse the conventions by which a server lets a header overrule the request line. */
#include "jailed/dial/request.h"

#include <stdio.h>
#include <string.h>

#include "jailed/dial/http_fields.h"
#include "jailed/dial/http_head.h"
#include "jailed/dial/secrets.h"
#include "lib/policy/http_path.h"
#include "lib/policy/matching.h"

static const char *const method_overrides[] = {"X-HTTP-Method-Override", "X-HTTP-Method",
                                               "X-Method-Override", NULL};
static const char *const path_overrides[] = {"X-Original-URL", "X-Rewrite-URL", "X-Original-URI",
                                             "X-Forwarded-URI", NULL};
static const char *const host_overrides[] = {"X-Forwarded-Host", "X-Host", NULL};

static bool method_is(const struct http_head *head, const char *method)
{
    return strcmp(head->method, method) == 0;
}

static const char *find_among(const struct http_head *head, const char *const *names)
{
    while (*names && !http_head_find(head, *names, NULL))
        names++;
    return *names;
}

static bool has_body(const struct http_head *head)
{
    return head->framing == FRAMING_CHUNKS || head->length > 0;
}

/* Any other Upgrade is only an offer, which is dropped. */
static bool asks_for_websocket(const struct http_head *head)
{
    return http_head_lists(head, "Upgrade", "websocket") && method_is(head, "GET") &&
           !has_body(head) && head->minor_version == 1;
}

static bool is_dialled_authority(const struct destination *destination, const char *authority,
                                 size_t length)
{
    char port[8];
    size_t port_length = (size_t)snprintf(port, sizeof port, ":%u", destination->port);
    if (length > port_length && memcmp(authority + length - port_length, port, port_length) == 0)
        length -= port_length;
    return destination_is_called(destination, authority, length);
}

/* Leaves `target` at the path. */
static bool check_host(const struct destination *destination, const struct http_head *head,
                       const char **target, struct refusal *refusal)
{
    size_t count;
    const char *host = http_head_find(head, "Host", &count);
    if (count != 1)
        return refuse(refusal, DENIED_NAME, "the request has %zu Host headers; send one, for %s",
                      count, destination->host);
    size_t length = strlen(host);
    const char *scheme = destination->protocol == PROTOCOL_TLS ? "https://" : "http://";
    if (is_dialled_authority(destination, host, length) &&
        strncasecmp(*target, scheme, strlen(scheme)) == 0) {
        host = *target + strlen(scheme);
        length = strcspn(host, "/?");
        *target = host + length;
    }
    if (!is_dialled_authority(destination, host, length))
        return refuse(refusal, DENIED_NAME,
                      "the request is for %.*s, on a connection to %s port %u; connect to the host "
                      "that it is for",
                      length < HOST_NAME_SIZE ? (int)length : HOST_NAME_SIZE, host,
                      destination->host, destination->port);
    const char *override = find_among(head, host_overrides);
    if (override && destination->rule->is_strict)
        return refuse(refusal, DENIED_NAME, "%s could change the host; leave it out", override);
    return true;
}

static bool is_of_a_clone(const struct http_head *head, const char *path, const char *query)
{
    if (method_is(head, "GET"))
        return http_path_is_of_git(path, GIT_REFS_PATH) && strcmp(query, GIT_REFS_QUERY) == 0;
    return method_is(head, "POST") && http_path_is_of_git(path, GIT_FETCH_PATH) && !*query &&
           http_head_lists(head, "Content-Type", "application/x-git-upload-pack-request");
}

static bool check_method(const struct live_rule *rule, const struct http_head *head,
                         const char *path, const char *query, struct refusal *refusal)
{
    if (rule->masked.count > 0 && method_is(head, "TRACE"))
        return refuse(refusal, DENIED_METHOD,
                      "TRACE would repeat the secret of [egress %s]; use another method",
                      rule->declared->name);
    if (!rule_limits_methods(rule->declared))
        return true;
    const char *override = find_among(head, method_overrides);
    if (strstr(query, "?_method=") || strstr(query, "&_method="))
        override = "_method";
    if (override)
        return refuse(refusal, DENIED_METHOD, "%s could change the method; leave it out", override);
    if (rule_allows_method(rule->declared, head->method) ||
        (rule->declared->clones_git && is_of_a_clone(head, path, query)))
        return true;
    if (rule->declared->clones_git)
        return refuse(refusal, DENIED_METHOD,
                      "[egress %s] allows cloning, and this %.20s is no part of that; add `method "
                      "= %.20s` to it",
                      rule->declared->name, head->method, head->method);
    return refuse(refusal, DENIED_METHOD,
                  "[egress %s] does not allow %.20s; add `method = %.20s` to it",
                  rule->declared->name, head->method, head->method);
}

static bool check_path(const struct egress_rule *rule, const struct http_head *head,
                       const char *path, struct refusal *refusal)
{
    if (rule->prefixes.count == 0 && !rule->clones_git)
        return true;
    const char *override = find_among(head, path_overrides);
    if (override)
        return refuse(refusal, DENIED_PATH, "%s could change the path; leave it out", override);
    if (rule_allows_path(rule, path))
        return true;
    return refuse(refusal, DENIED_PATH,
                  "[egress %s] does not allow the path %.300s; add a `prefix` to it", rule->name,
                  path);
}

static char *path_to_send(const struct live_rule *rule, const struct http_head *head,
                          const char *target, size_t length)
{
    if (method_is(head, "OPTIONS") && strcmp(target, "*") == 0)
        return heap_string("*");
    if (length == 0)
        return heap_string("/");
    if (*target != '/' || strchr(target, '#'))
        return NULL;
    return rule->is_strict ? http_path_normalise(target, length)
                           : heap_format("%.*s", (int)length, target);
}

/* A server that expects no body may leave it unread, and then take it for the next request. */
static bool has_unusual_body(const struct http_head *head)
{
    return has_body(head) && !method_is(head, "POST") && !method_is(head, "PUT") &&
           !method_is(head, "PATCH") && !method_is(head, "QUERY");
}

static bool is_passed_on(const struct live_rule *rule, const struct http_field *field)
{
    static const char *const offers_of_compression[] = {"Accept-Encoding", "Grpc-Accept-Encoding",
                                                        "Connect-Accept-Encoding",
                                                        "Sec-WebSocket-Extensions", NULL};
    return !http_field_is_among(field, http_fields_of_hop) &&
           (rule->declared->is_public || !http_field_is_among(field, host_overrides)) &&
           (rule->masked.count == 0 || !http_field_is_among(field, offers_of_compression));
}

static void make_head(const struct destination *destination, const struct http_head *head,
                      const char *query, struct request *request)
{
    struct http_head *sent = &request->head;
    *sent = (struct http_head){.method = heap_string(head->method),
                               .target = heap_format("%s%s", request->path, query),
                               .minor_version = head->minor_version,
                               .framing = head->framing,
                               .length = head->length,
                               .closes = !request->is_websocket &&
                                         (head->closes || has_unusual_body(head))};
    for (const struct http_field *field = head->fields; field < head->fields + head->field_count;
         field++) {
        AUTO_FREE char *value = secrets_fill_in(destination, field);
        if (is_passed_on(destination->rule, field))
            http_head_add(sent, field->name, value);
    }
    if (destination->rule->masked.count > 0)
        http_head_add(sent, "Accept-Encoding", "identity");
    if (request->is_websocket)
        http_head_add_websocket(sent);
    AUTO_BUFFER struct buffer bytes = {0};
    http_head_put(sent, &bytes);
    request->size = bytes.length;
}

bool request_admit(const struct destination *destination, const struct http_head *head,
                   struct request *request, struct refusal *refusal)
{
    const struct live_rule *rule = destination->rule;
    const char *target = head->target;
    *request = (struct request){.is_websocket = asks_for_websocket(head)};
    if (method_is(head, "CONNECT"))
        return refuse(refusal, DENIED_PROTOCOL,
                      "CONNECT would hide what follows from [egress %s]; that needs a rule with "
                      "`protocol = tcp` or `sni`",
                      rule->declared->name);
    if (!check_host(destination, head, &target, refusal))
        return false;
    const char *query = strchrnul(target, '?');
    request->path = path_to_send(rule, head, target, (size_t)(query - target));
    if (!request->path)
        return refuse(
            refusal, DENIED_PATH,
            "the request's path is malformed, or climbs above the root; send a plain one");
    if (!check_method(rule, head, request->path, query, refusal) ||
        !check_path(rule->declared, head, request->path, refusal))
        return false;
    if (request->is_websocket && !rule_allows_websockets(rule->declared))
        return refuse(refusal, DENIED_PROTOCOL,
                      "[egress %s] does not allow a WebSocket, whose messages are not checked; "
                      "write `websocket = yes` in it",
                      rule->declared->name);
    make_head(destination, head, query, request);
    return destination_affords(destination, request->size + head->length, refusal);
}

void request_free(struct request *request)
{
    free(request->path);
    http_head_free(&request->head);
    *request = (struct request){0};
}
