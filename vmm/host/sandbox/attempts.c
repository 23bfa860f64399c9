#include "host/sandbox/attempts.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/buffer.h"
#include "lib/formats/json.h"
#include "lib/policy/network.h"

enum { RECORDS_MAX = 1000, HOSTS_KEPT = 20 };

bool attempt_decode(struct cursor *body, struct attempt *attempt)
{
    const char *host = cursor_string(body);
    attempt->host = *host ? host : NULL;
    attempt->count = cursor_u32(body);
    if (!cursor_finished(body) || attempt->count == 0 || strlen(host) >= HOST_NAME_SIZE)
        return false;
    snprintf(attempt->words, sizeof attempt->words, "the guest says that the task tried to %s%s",
             *host ? "look up " : "reach an address", host);
    return true;
}

static json_t *describe(json_t *host, uint64_t count)
{
    return json_pack("{so sI ss}", "host", host, "count", (json_int_t)count, "reported_by",
                     "guest");
}

bool attempts_record(struct attempts *attempts, const struct attempt *attempt,
                     struct audit_log *audit, struct error *error)
{
    json_auto_t *host = json_text(attempt->host);
    const char *key = json_string_value(host) ?: "";
    attempts->counts = attempts->counts ?: json_object();
    json_t *before = json_object_get(attempts->counts, key);
    if (before || json_object_size(attempts->counts) < HOSTS_KEPT)
        json_object_set_new(
            attempts->counts, key,
            json_integer((json_integer_value(before) + attempt->count) & INT64_MAX / 2));
    if (attempts->logged == RECORDS_MAX) {
        attempts->unlogged += attempt->count;
        return true;
    }
    attempts->logged++;
    return audit_log_write(audit, "attempt", describe(json_incref(host), attempt->count), error);
}

bool attempts_finish(struct attempts *attempts, struct audit_log *audit, struct error *error)
{
    return attempts->unlogged == 0 ||
           audit_log_write(audit, "flood",
                           json_pack("{ss sI ss}", "of", "attempt", "count",
                                     (json_int_t)(attempts->unlogged & INT64_MAX), "reported_by",
                                     "guest"),
                           error);
}

json_t *attempts_summarise(const struct attempts *attempts, json_t *warnings)
{
    json_t *summary = json_array();
    AUTO_BUFFER struct buffer line = {0};
    const char *host;
    json_t *count;
    json_object_foreach(attempts->counts, host, count)
    {
        json_array_append_new(
            summary, describe(json_text(*host ? host : NULL), (uint64_t)json_integer_value(count)));
        buffer_add_text(&line, line.length ? ", " : "the guest says that the task tried to reach ");
        buffer_add_text(&line, *host ? host : "an address");
    }
    if (line.length > 0) {
        buffer_add_text(&line, "; it has no network, as its policy has no [egress]");
        json_array_append_new(warnings, json_text(buffer_text(&line)));
    }
    return summary;
}
