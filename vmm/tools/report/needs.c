#include "tools/report/needs.h"

#include <arpa/inet.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "lib/policy/addresses.h"
#include "lib/policy/http_path.h"
#include "lib/policy/policy.h"
#include "tools/report/reader.h"

enum { PATHS_MAX = 1000, METHODS_MAX = 32, EXAMPLES_MAX = 4, REMARKS_MAX = 20 };

PRINTF_LIKE(2) static void remark(struct needs *needs, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = heap_format_list(format, arguments);
    va_end(arguments);
    AUTO_FREE char *escaped = text_escape(text, strnlen(text, 400), ESCAPE_CONTROLS);
    bool fits =
        json_object_size(needs->remarks) < REMARKS_MAX || json_object_get(needs->remarks, escaped);
    audit_add(needs->remarks, fits ? escaped : "More of such kinds; see `cordon audit show`", 1);
}

static void add_once(struct string_list *list, const char *text, size_t most)
{
    if (list->count < most && !string_list_has(list, text))
        string_list_add(list, text);
}

static const json_t *rule_called(const json_t *rules, const char *name)
{
    for (size_t i = 0; i < json_array_size(rules); i++)
        if (audit_is(json_array_get(rules, i), "name", name))
            return json_array_get(rules, i);
    return NULL;
}

/* Port 0 is one that is not known yet, and gives way to the first that is. */
static struct need *need_of(struct needs *needs, const json_t *record, const json_t *rules)
{
    const char *host = record_text(record, "host");
    const json_t *rule = rule_called(rules, record_text(record, "rule"));
    uint16_t port = (uint16_t)audit_number(record, "port");
    char name[HOST_NAME_SIZE];
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1) {
        const char *kind = address_special_v4(ntohl(address.s_addr));
        if (kind && !rule) {
            remark(needs, "%s was asked for, which is no public address (%s)", host, kind);
            return NULL;
        }
    } else if (host_name_canonical(host, strlen(host), name)) {
        host = name;
    } else {
        remark(needs, "%s was asked for, which is no host's name", *host ? host : "Some address");
        return NULL;
    }
    struct need *need = needs->items;
    while (need < needs->items + needs->count &&
           (strcmp(need->host, host) != 0 || (port && need->port && need->port != port)))
        need++;
    if (need == needs->items + needs->count) {
        if (needs->count == POLICY_SECTIONS_MAX) {
            remark(needs, "Some host was left out, as a policy has at most %d rules",
                   POLICY_SECTIONS_MAX);
            return NULL;
        }
        need = ARRAY_PUSH(needs->items, needs->count);
        need->host = heap_string(host);
    }
    need->port = need->port ?: port;
    need->rule = need->rule ?: json_incref((json_t *)rule);
    return need;
}

/* A rule for cloning that denied one of these has seen a query that we do not. */
static const char *git_ending_of(const struct need *need, const char *method, const char *path,
                                 bool was_denied)
{
    const char *ending = strcmp(method, "GET") == 0    ? GIT_REFS_PATH
                         : strcmp(method, "POST") == 0 ? GIT_FETCH_PATH
                                                       : NULL;
    bool was_no_clone = was_denied && json_is_true(json_object_get(need->rule, "git_clone"));
    return ending && !was_no_clone && http_path_is_of_git(path, ending) ? ending : NULL;
}

static void take_request(struct need *need, const json_t *record)
{
    const char *method = record_text(record, "method"), *given = record_text(record, "path");
    bool was_denied = audit_is(record, "event", "denied");
    AUTO_FREE char *path = http_path_normalise(given, strlen(given)) ?: heap_string("/");
    AUTO_FREE char *example =
        heap_format("%s: %s %.200s", was_denied ? "Denied" : "Allowed", method, path);
    if (was_denied && need->denied_requests == 0)
        string_list_free(&need->examples);
    if (was_denied || need->denied_requests == 0)
        add_once(&need->examples, example, EXAMPLES_MAX);
    need->requests++;
    need->denied_requests += was_denied;
    need->has_websocket |= json_is_true(json_object_get(record, "websocket"));
    const char *ending = git_ending_of(need, method, path, audit_is(record, "denial", "method"));
    need->clones_git |= ending != NULL;
    if (ending)
        path[strlen(path) - strlen(ending) + 1] = '\0';
    else
        add_once(&need->methods, method, METHODS_MAX);
    /* Only its folder counts, unless that is the root. */
    if (strrchr(path, '/') != path)
        strrchr(path, '/')[1] = '\0';
    add_once(&need->paths, need->paths.count < PATHS_MAX ? path : "/", PATHS_MAX + 1);
}

static bool is_method(const char *text)
{
    return *text && strlen(text) < 16 && !text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-")] &&
           strcmp(text, "CONNECT") != 0 && strcmp(text, "ANY") != 0 && strcmp(text, "ALL") != 0;
}

static bool is_only_a_question(const char *name)
{
    return *name == '_' || (strlen(name) > 5 && strcmp(name + strlen(name) - 5, ".arpa") == 0);
}

static void take_record(struct needs *needs, const json_t *record, const json_t *rules)
{
    bool is_attempt = audit_is(record, "event", "attempt"),
         is_denial = audit_is(record, "event", "denied");
    bool is_lookup = is_attempt || (is_denial && audit_is(record, "denial", "lookup"));
    bool is_request =
        is_method(record_text(record, "method")) && *record_text(record, "path") &&
        (audit_is(record, "event", "request") || audit_is(record, "denial", "method") ||
         audit_is(record, "denial", "path") ||
         (audit_is(record, "denial", "protocol") && json_object_get(record, "websocket")));
    struct need *need;
    if (is_lookup) {
        if (!is_only_a_question(record_text(record, "host")) &&
            (need = need_of(needs, record, rules))) {
            need->lookups++;
            need->is_guests_word |= is_attempt;
        }
    } else if (is_request) {
        if ((need = need_of(needs, record, rules)))
            take_request(need, record);
    } else if (audit_is(record, "event", "open") || audit_is(record, "denial", "undeclared")) {
        if ((need = need_of(needs, record, rules)))
            ++*(is_denial ? &need->refusals : &need->connections);
    } else if (is_denial) {
        remark(needs, "Denied %s: %s", record_text(record, "host"), record_text(record, "reason"));
    } else if (audit_is(record, "event", "secret_misuse")) {
        remark(needs, "The secret %s was bound for %s", record_text(record, "secret"),
               record_text(record, "host"));
    } else if (audit_is(record, "event", "flood")) {
        remark(needs, "Some records of the kind `%s` were only counted", record_text(record, "of"));
    }
}

bool needs_read(struct needs *needs, const char *log, struct error *error)
{
    AUDIT_READER(reader);
    if (!audit_reader_open(&reader, log, error))
        return false;
    needs->remarks = needs->remarks ?: json_object();
    json_auto_t *rules = json_object(); /* by member */
    for (const struct audit_line *line; (line = audit_reader_next(&reader));) {
        if (!line->record || !line->intact)
            return fail(error, "line %llu of %s is not a sound record; see `cordon audit verify`",
                        (unsigned long long)line->number, log);
        const char *member = record_text(line->record, "sandbox");
        if (audit_is(line->record, "event", "start") && json_object_size(rules) < GROUP_MEMBERS_MAX)
            json_object_set(rules, member, json_object_get(line->record, "egress"));
        else
            take_record(needs, line->record, json_object_get(rules, member));
    }
    return audit_reader_check(&reader, error);
}

void needs_free(struct needs *needs)
{
    for (struct need *need = needs->items; need < needs->items + needs->count; need++) {
        free(need->host);
        json_decref(need->rule);
        string_list_free(&need->methods);
        string_list_free(&need->paths);
        string_list_free(&need->examples);
    }
    free(needs->items);
    json_decref(needs->remarks);
}
