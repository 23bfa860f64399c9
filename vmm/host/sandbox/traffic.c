#include "host/sandbox/traffic.h"

#include <string.h>
#include <sys/param.h>

#include "lib/formats/json.h"

#define FLOOD_INTERVAL (10 * SECOND)

enum { DENIALS_KEPT = 20 };

enum field { CONNECTION = 1, PORT = 2, ADDRESS = 4, BYTES = 8, METHOD = 16 };

/* A kind's quota is `burst` records at once, and then `rate` a second.  */
static const struct {
    const char *name;
    const char *text; /* what the event's text is called */
    unsigned fields;
    int64_t burst, rate;
} kinds[GATEWAY_EVENT_KINDS] = {
    [GATEWAY_LOOKUP] = {"lookup", NULL, 0, 10000, 50},
    [GATEWAY_OPEN] = {"open", NULL, CONNECTION | PORT, 10000, 50},
    [GATEWAY_REQUEST] = {"request", NULL, CONNECTION | PORT | METHOD, 10000, 50},
    [GATEWAY_CLOSE] = {"close", "reason", CONNECTION | PORT | ADDRESS | BYTES, 10000, 50},
    [GATEWAY_DENIED] = {"denied", "reason", CONNECTION | PORT | METHOD, 1000, 5},
    [GATEWAY_MISUSE] = {"secret_misuse", "header", CONNECTION | PORT, 1000, 5},
    [GATEWAY_LINK_FLOW] = {"link_flow", NULL, PORT, 1000, 5},
    [GATEWAY_LINK_TOTAL] = {"link_total", NULL, BYTES, GROUP_MEMBERS_MAX, 1},
};

static const char *const denial_names[DENIAL_COUNT] = {
    [DENIED_LOOKUP] = "lookup",     [DENIED_UNDECLARED] = "undeclared",
    [DENIED_CLOSED] = "closed",     [DENIED_BUDGET] = "budget",
    [DENIED_ADDRESS] = "address",   [DENIED_NAME] = "name",
    [DENIED_METHOD] = "method",     [DENIED_PATH] = "path",
    [DENIED_PROTOCOL] = "protocol", [DENIED_PACKET] = "packet",
    [DENIED_TOO_MANY] = "too_many", [DENIED_UNRECORDED] = "unrecorded",
};

struct traffic traffic_open(const struct network_policy *network, struct audit_log *audit)
{
    return (struct traffic){.network = network,
                            .audit = audit,
                            .floods = json_object(),
                            .floods_due = NEVER,
                            .flood_interval = FLOOD_INTERVAL,
                            .denials = json_object()};
}

void traffic_close(struct traffic *traffic)
{
    json_decref(traffic->floods);
    json_decref(traffic->denials);
}

static json_t *text_or_null(const char *text)
{
    return json_text(*text ? text : NULL);
}

static json_t *describe(const struct traffic *traffic, const struct gateway_event *event)
{
    unsigned has = kinds[event->kind].fields;
    const struct {
        bool applies;
        const char *key;
        json_t *value;
    } fields[] = {
        {event->kind == GATEWAY_DENIED, "denial", json_string(denial_names[event->denial])},
        {event->kind == GATEWAY_MISUSE, "secret",
         json_text(event->kind == GATEWAY_MISUSE ? traffic->network->secrets[event->secret].name
                                                 : NULL)},
        {has & CONNECTION, "connection", json_limit(event->connection)},
        {true, "rule",
         json_text(event->rule == GATEWAY_NO_RULE ? NULL
                                                  : traffic->network->rules[event->rule].name)},
        {true, "host", text_or_null(event->host)},
        {has & PORT, "port", json_limit(event->port)},
        {has & ADDRESS, "address", text_or_null(event->address)},
        {has & METHOD, "method", text_or_null(event->method)},
        {has & METHOD && *event->path, "path", json_text(event->path)},
        {has & METHOD && event->is_websocket, "websocket", json_true()},
        {event->kind == GATEWAY_LINK_FLOW, "protocol", text_or_null(event->method)},
        {has & BYTES, "sent", json_integer((json_int_t)event->sent)},
        {has & BYTES, "received", json_integer((json_int_t)event->received)},
        {kinds[event->kind].text, kinds[event->kind].text, text_or_null(event->text)},
    };
    json_t *record = json_object();
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (fields[i].applies)
            json_object_set(record, fields[i].key, fields[i].value);
        json_decref(fields[i].value);
    }
    return record;
}

static void add_to(json_t *object, const char *key, uint64_t amount)
{
    uint64_t sum = (uint64_t)json_integer_value(json_object_get(object, key)) + amount;
    json_object_set_new(object, key, json_integer((json_int_t)sum));
}

static bool is_within_quota(struct traffic *traffic, uint32_t kind)
{
    int64_t now = clock_now(), cost = SECOND / kinds[kind].rate;
    int64_t spent_until = MAX(traffic->spent_until[kind], now) + cost;
    if (spent_until > now + kinds[kind].burst * cost || traffic->logged >= TRAFFIC_RECORDS_MAX)
        return false;
    traffic->spent_until[kind] = spent_until;
    traffic->logged++;
    return true;
}

static void count_in_flood(struct traffic *traffic, const struct gateway_event *event,
                           json_t *record)
{
    AUTO_FREE char *key = heap_format("%u %u %d", event->kind, event->denial, event->rule);
    if (!json_object_get(traffic->floods, key))
        json_object_set_new(traffic->floods, key,
                            json_pack("{ss sO}", "of", kinds[event->kind].name, "first", record));
    json_t *flood = json_object_get(traffic->floods, key);
    add_to(flood, "count", 1);
    add_to(flood, "sent", event->sent);
    add_to(flood, "received", event->received);
    traffic->floods_due = MIN(traffic->floods_due, deadline_after(traffic->flood_interval));
}

static char *denial_line(const json_t *denial)
{
    json_int_t port = json_integer_value(json_object_get(denial, "port"));
    json_int_t count = json_integer_value(json_object_get(denial, "count"));
    AUTO_FREE char *at = port ? heap_format(":%lld", port) : heap_string("");
    AUTO_FREE char *times = count > 1 ? heap_format(" (%lld times)", count) : heap_string("");
    return heap_format("denied %s%s%s: %s",
                       json_string_value(json_object_get(denial, "host")) ?: "a packet", at, times,
                       json_string_value(json_object_get(denial, "reason"))
                           ?: json_string_value(json_object_get(denial, "denial")));
}

static void note_denial(struct traffic *traffic, const struct gateway_event *event, json_t *record,
                        bool logged)
{
    const char *host = record_text(record, "host");
    AUTO_FREE char *key = heap_format("%u %u %s", event->denial, event->port, host);
    if (!json_object_get(traffic->denials, key) &&
        json_object_size(traffic->denials) < DENIALS_KEPT) {
        json_t *first = json_copy(record);
        json_object_del(first, "connection");
        json_object_set_new(traffic->denials, key, first);
    }
    if (json_object_get(traffic->denials, key))
        add_to(json_object_get(traffic->denials, key), "count", 1);
    else
        traffic->other_denials++;
    if (logged && traffic->listener) {
        AUTO_FREE char *words = denial_line(record);
        AUTO_FREE char *line = heap_format("cordon: %s\n", words);
        traffic->listener(traffic->context, line, strlen(line));
    }
}

bool traffic_record(struct traffic *traffic, const struct gateway_event *event, struct error *error)
{
    json_auto_t *record = describe(traffic, event);
    bool logged = is_within_quota(traffic, event->kind);
    if (event->kind == GATEWAY_DENIED)
        note_denial(traffic, event, record, logged);
    if (!logged)
        count_in_flood(traffic, event, record);
    return !logged ||
           audit_log_write(traffic->audit, kinds[event->kind].name, json_incref(record), error);
}

void traffic_watch(const struct traffic *traffic, struct turn *turn)
{
    turn_wake_at(turn, traffic->floods_due);
}

bool traffic_flush(struct traffic *traffic, bool now, struct error *error)
{
    if (!now && (traffic->floods_due == NEVER || clock_now() < traffic->floods_due))
        return true;
    const char *key;
    json_t *flood;
    bool written = true;
    json_object_foreach(traffic->floods, key, flood) written =
        written && audit_log_write(traffic->audit, "flood", json_incref(flood), error);
    traffic->logged += json_object_size(traffic->floods);
    /* So that even the counts come to an end. */
    if (traffic->logged >= TRAFFIC_RECORDS_MAX)
        traffic->flood_interval *= 2;
    json_object_clear(traffic->floods);
    traffic->floods_due = NEVER;
    return written;
}

json_t *traffic_summarise(const struct traffic *traffic, json_t *warnings)
{
    json_t *denials = json_array();
    const char *key;
    json_t *denial;
    json_object_foreach(traffic->denials, key, denial)
    {
        AUTO_FREE char *line = denial_line(denial);
        json_array_append_new(warnings, json_text(line));
        json_array_append(denials, denial);
    }
    if (traffic->other_denials > 0)
        json_array_append_new(warnings, json_sprintf("denied %lld more; see the audit log",
                                                     (json_int_t)traffic->other_denials));
    return denials;
}
