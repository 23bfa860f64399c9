/* Every line is escaped, and every value is one that a policy's reader takes as that one value. So
 * no name or path can add a line or a key. */
#include <arpa/inet.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "lib/policy/http_path.h"
#include "tools/report/needs.h"
#include "tools/report/reader.h"

enum { PREFIXES_MAX = 8, DEPTH_MAX = 8, RULE_NAME_MAX = 56, HTTP_PORT = 80, HTTPS_PORT = 443 };

PRINTF_LIKE(2) static void put(struct buffer *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = heap_format_list(format, arguments);
    va_end(arguments);
    AUTO_FREE char *escaped = text_escape(line, strlen(line), ESCAPE_CONTROLS);
    buffer_add_text(page, escaped);
    buffer_add_text(page, "\n");
}

static void put_count(struct buffer *page, uint64_t count, const char *what, const char *rest)
{
    if (count > 0)
        put(page, "# %llu %s%s %s.", (unsigned long long)count, what, count > 1 ? "s" : "", rest);
}

static void put_evidence(struct buffer *page, const struct need *need)
{
    put_count(page, need->lookups, "lookup",
              need->is_guests_word ? "failed, by the guest's own word" : "denied");
    put_count(page, need->refusals, "connection", "denied");
    put_count(page, need->connections, "connection", "allowed");
    put_count(page, need->denied_requests, "request", "denied");
    put_count(page, need->requests - need->denied_requests, "request", "allowed");
    for (size_t i = 0; i < need->examples.count; i++)
        put(page, "#   %s", need->examples.items[i]);
    if (!need->port)
        put(page, "# A lookup shows no port, so 443 is a guess.");
}

/* It keeps its rule's name if it can, for the secrets and tripwires that name that. */
static void put_header(struct buffer *page, const struct need *need, struct string_list *taken)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    const char *own = record_text(need->rule, "name");
    bool is_kept = *own && !own[strspn(own, allowed)] && strlen(own) <= RULE_NAME_MAX + 8 &&
                   !json_is_true(json_object_get(need->rule, "public")) &&
                   !string_list_has(taken, own);
    AUTO_FREE char *name =
        is_kept ? heap_string(own) : heap_format("%.*s", RULE_NAME_MAX, need->host);
    for (unsigned number = 2; string_list_has(taken, name); number++) {
        free(name);
        name = heap_format("%.*s-%u", RULE_NAME_MAX, need->host, number);
    }
    string_list_add(taken, name);
    put(page, "[egress %s]", name);
}

static void put_kept_keys(struct buffer *page, const json_t *rule)
{
    const char *dialled = record_text(rule, "dial_host");
    struct in6_addr address;
    bool is_v6 = inet_pton(AF_INET6, dialled, &address) == 1;
    AUTO_FREE char *port = audit_number(rule, "dial_port")
                               ? heap_format(":%lld", audit_number(rule, "dial_port"))
                               : heap_string("");
    if (is_v6 || inet_pton(AF_INET, dialled, &address) == 1)
        put(page, "address = %s%s%s%s", is_v6 ? "[" : "", dialled, is_v6 ? "]" : "", port);
    if (*record_text(rule, "protocol"))
        put(page, "protocol = %s", record_text(rule, "protocol"));
    if (*record_text(rule, "ca"))
        put(page, "ca = %s", record_text(rule, "ca"));
    if (audit_number(rule, "send"))
        put(page, "send = %s", size_text((uint64_t)audit_number(rule, "send")).text);
    if (json_is_false(json_object_get(rule, "open")))
        put(page, "start = closed");
}

/* Its first segments, as far as a `prefix` can spell them. */
static char *shortened(const char *path, unsigned depth)
{
    const char *end = path + 1;
    for (; depth > 0 && *end; depth--) {
        size_t length = strcspn(end, "/*,;");
        if (end[length] && end[length] != '/')
            break;
        end += length + (end[length] == '/');
    }
    char *prefix = heap_format("%.*s", (int)(end - path), path);
    if (!http_path_has_prefix(path, prefix))
        prefix[1] = '\0';
    return prefix;
}

static void gather_prefixes(const struct need *need, unsigned depth, struct string_list *prefixes)
{
    AUTO_STRINGS struct string_list all = {0};
    for (size_t i = 0; i < need->paths.count; i++) {
        AUTO_FREE char *prefix = shortened(need->paths.items[i], depth);
        string_list_add(&all, prefix);
    }
    string_list_sort(&all);
    string_list_free(prefixes);
    for (size_t i = 0; i < all.count; i++)
        if (prefixes->count == 0 ||
            !http_path_has_prefix(all.items[i], prefixes->items[prefixes->count - 1]))
            string_list_add(prefixes, all.items[i]);
}

/* A task that was denied would have gone on to paths that no log has yet. */
static void put_limits(struct buffer *page, const struct need *need)
{
    AUTO_STRINGS struct string_list prefixes = {0};
    unsigned depth = need->denied_requests > 0 && need->methods.count > 0 ? 1 : DEPTH_MAX;
    do
        gather_prefixes(need, depth--, &prefixes);
    while (prefixes.count > PREFIXES_MAX);
    if (need->clones_git)
        put(page, "access = git-clone");
    if (string_list_has(&need->methods, "GET") || string_list_has(&need->methods, "HEAD"))
        put(page, "access = read");
    for (size_t i = 0; i < need->methods.count; i++)
        if (strcmp(need->methods.items[i], "GET") != 0 &&
            strcmp(need->methods.items[i], "HEAD") != 0) {
            put(page, "# This may let the task change what is there.");
            put(page, "method = %s", need->methods.items[i]);
        }
    for (size_t i = 0; i < prefixes.count && strcmp(prefixes.items[i], "/") != 0; i++)
        put(page, "prefix = %s", prefixes.items[i]);
    if (need->has_websocket)
        put(page, "websocket = yes");
}

static void put_rule(struct buffer *page, const struct need *need, struct string_list *taken)
{
    uint16_t port = need->port ?: HTTPS_PORT;
    const char *protocol = record_text(need->rule, "protocol");
    bool is_http = *protocol ? strcmp(protocol, "tls") == 0 || strcmp(protocol, "http") == 0
                             : port == HTTP_PORT || port == HTTPS_PORT;
    bool was_unseen = need->connections > 0 &&
                      !json_is_true(json_object_get(need->rule, "reads_requests")) &&
                      port != HTTP_PORT;
    put_evidence(page, need);
    put_header(page, need, taken);
    put(page, "host = %s", need->host);
    if (port != HTTPS_PORT)
        put(page, "port = %u", port);
    put_kept_keys(page, need->rule);
    if (need->requests > 0) {
        put_limits(page, need);
    } else if (is_http && !was_unseen) {
        put(page, "# No request got far enough to be seen. Run again with this, and ask again.");
        put(page, "access = read");
    } else {
        put(page, "# What was sent could not be seen, so this allows anything.");
    }
}

char *needs_as_rules(const struct needs *needs)
{
    AUTO_BUFFER struct buffer page = {0};
    AUTO_STRINGS struct string_list taken = {0};
    put(&page,
        needs->count
            ? "# The tasks chose these hosts and paths. Keep only those that you mean to allow."
            : "# These runs need no [egress].");
    for (size_t i = 0; i < needs->count; i++) {
        buffer_add_text(&page, "\n");
        put_rule(&page, &needs->items[i], &taken);
    }
    if (json_object_size(needs->remarks) > 0) {
        buffer_add_text(&page, "\n");
        put(&page, "# No rule is suggested for these:");
    }
    const char *text;
    json_t *count;
    json_object_foreach(needs->remarks, text, count)
        put(&page, "#   %s (%lld)", text, json_integer_value(count));
    return heap_string(buffer_text(&page));
}
