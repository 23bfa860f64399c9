#include "tools/report/wording.h"

#include <string.h>

#include "lib/formats/json.h"
#include "tools/report/reader.h"

#define USUAL \
    "{format:-}{seq:-}{time:-}{run:-}{event:-}{sandbox:-}{prev:-}{hash:-}{key:-}{signature:-}{" \
    "reported_by:-}"
#define JOB "[job {job}: ]"
#define PLACE "{host}[:{port}]"
#define RULE "[ by rule {rule}]"
#define CONNECTION "[, connection {connection}]"
#define REASON "[: {reason:t}]"
#define OUTCOME "{outcome}[, status {exit_code}][, signal {signal}]"
#define CONTENT "[{files#file}, ][{bytes#byte}][, sha256 {sha256:h}]"
#define TOTALS "[, sent {sent#byte}][, received {received#byte}]"

static const struct event {
    const char *name;
    enum weight weight;
    const char *pattern;
} events[] = {
    {"lookup", WEIGHT_TRAFFIC, USUAL "{host}" RULE},
    {"open", WEIGHT_TRAFFIC, USUAL PLACE RULE CONNECTION},
    {"request", WEIGHT_TRAFFIC, USUAL "[{method} ]" PLACE "[ {path}]" RULE CONNECTION},
    {"close", WEIGHT_TRAFFIC, USUAL PLACE "[ at {address}]" RULE CONNECTION TOTALS REASON},
    {"link_flow", WEIGHT_TRAFFIC, USUAL "[{protocol} to ]" PLACE RULE},
    {"link_total", WEIGHT_TRAFFIC, USUAL "{host}" RULE TOTALS},
    {"denied", WEIGHT_REFUSAL,
     USUAL "[{method} ]{host!a packet}" PLACE "[ ({denial})]" RULE CONNECTION REASON},
    {"attempt", WEIGHT_REFUSAL,
     USUAL "[{protocol} to ]{host!an address}" PLACE "[, {count#time}], with no network device"},
    {"flood", WEIGHT_REFUSAL,
     USUAL "{count:t} more of {of}, past their quota" TOTALS "[; the first: {first}]"},
    {"forward_refused", WEIGHT_REFUSAL, USUAL "{expose} is not declared"},
    {"start", WEIGHT_LANDMARK,
     USUAL "[{name}: ]{image.name}[, network {network}][, Cordon {version}]"
           "{host:-}{jail:-}{caps:-}{labels:-}{policy:-}{machine:-}{devices:-}{egress:-}{secrets:-}"
           "{proxy:-}"
           "{links:-}{ceilings:-}{limits:-}{kernel:-}{inputs:-}{shares:-}{outputs:-}{exposes:-}{"
           "snapshot:-}"
           "{explain:-}{recording:-}"},
    {"end", WEIGHT_LANDMARK,
     USUAL OUTCOME "[, after {timings.total_ms:d}]" REASON "{kernel_log:-}"},
    {"input", WEIGHT_STEP,
     USUAL "{name} at {path}: " CONTENT "[, {excluded:t} excluded][, {skipped:t} skipped]{keys:-}"},
    {"share", WEIGHT_STEP,
     USUAL "{name}: {from} at {path}, {write?writable}{write!read-only}{keys:-}"},
    {"share_refused", WEIGHT_ALARM, USUAL "{path} in {share}: {why}"},
    {"share_total", WEIGHT_STEP,
     USUAL "{share}: {written#byte} written, {made} made, {removed} removed"},
    {"boot", WEIGHT_STEP, USUAL "{from}"},
    {"container", WEIGHT_STEP,
     USUAL "{id}[, from {bundle}][; not applied: {unapplied}]{binds:-}{labels:-}"},
    {"template_dropped", WEIGHT_STEP, USUAL OUTCOME REASON},
    {"exec", WEIGHT_STEP,
     USUAL JOB "{argv:c}[  in {workdir}][ as {user}][, with {env_names}][, {stdin?stdin}]"
               "[, {tty?terminal}][, {detached?detached}][, at most {timeout_ms:d}]"},
    {"exit", WEIGHT_STEP,
     USUAL JOB OUTCOME "[; stdin {stdin_bytes#byte}][, stdout {stdout_bytes#byte}]"
                       "[, stderr {stderr_bytes#byte}][, {output_cut?output cut}]"
                       "[, {oom_kills:t} killed for memory]" REASON},
    {"copy", WEIGHT_STEP, USUAL JOB "{direction}, {path} in the guest[, {host_path} on the host]"},
    {"forward", WEIGHT_STEP, USUAL "{expose}[, port {port}][, from {address}]"},
    {"connect", WEIGHT_TRAFFIC, USUAL JOB "{expose}[, port {port}]"},
    {"transferred", WEIGHT_TRAFFIC,
     USUAL JOB "[{bytes_in#byte} in][, {bytes_out#byte} out]" REASON},
    {"snapshot", WEIGHT_STEP,
     USUAL JOB
     "[to {host_path}][forks {forks}][checkpoint {checkpoint}][{disk_only?its disk alone}]"},
    {"rollback", WEIGHT_LANDMARK, USUAL "to the checkpoint {tag}{audit_hash:-}"},
    {"content", WEIGHT_STEP, USUAL JOB CONTENT},
    {"recorded", WEIGHT_STEP, USUAL "the recording has sha256 {sha256:h}"},
    {"diff", WEIGHT_LANDMARK,
     USUAL "on its disk since {against}{against!its start}[, {counts.added} added][, "
           "{counts.modified} modified][, {counts.removed} removed][, {counts.unreadable} "
           "unreadable][, {counts.outside} outside its root]{counts:-}{changes:-}"},
    {"egress", WEIGHT_STEP, USUAL "rule {rule} {open?opened}{open!closed}"},
    {"expiry", WEIGHT_STEP, USUAL "{after_ms!never}[in {after_ms} ms][, {pause?by pausing}]"},
    {"salvage", WEIGHT_STEP, USUAL "a fresh guest with no network reads the disk"},
    {"output", WEIGHT_STEP,
     USUAL "{name} to {to}: " CONTENT
           "[, {complete!incomplete}][, {salvaged?salvaged}][, {skipped:t} skipped]"
           "[, first {first_skipped}]" REASON},
    {"read", WEIGHT_STEP, USUAL "[input {input}][share {share}] was read[, first at {path}]"},
    {"canary", WEIGHT_ALARM, USUAL "canary {canary} was read[ at {path}]"},
    {"secret_misuse", WEIGHT_ALARM,
     USUAL "secret {secret} toward " PLACE "[ in {header}]" RULE CONNECTION},
    {"device_fault", WEIGHT_ALARM, USUAL "{device}" REASON},
    {"tripwire", WEIGHT_ALARM,
     USUAL "{tripwire}{tripwire!by default}[ ({ceiling?a ceiling's})]: on {when}[ (count "
           "{count})][, did {do}]"
           "[, stopped in {stop_us:t} µs]" REASON},
    {"notify", WEIGHT_STEP, USUAL "{program}[ for {tripwire}][ could not be started: {reason:t}]"},
    {"frozen", WEIGHT_ALARM, USUAL "[kept in {path}][, {bytes#byte}][, sha256 {sha256:h}]" REASON},
};

/* Of a `start`. A `list`, of the record or else of its listing, gives a line for each entry. */
static const struct {
    const char *heading, *list, *pattern;
} facts[] = {
    {"policy", NULL, "[{policy.path}, sha256 {policy.sha256:h}]"},
    {"ceiling", "ceilings", "{path}"},
    {"machine", NULL,
     "[{machine.cpus} vCPU, {machine.memory:m} memory, {machine.disk:m} disk]"
     "[, kernel {kernel.release}][, at most {limits.time_ms:d}]"},
    {"limit", NULL, "[disks at {limits.disk_rate:m}/s]"},
    {"limit", NULL, "[{limits.disk_iops} disk requests/s]"},
    {"limit", NULL, "[network at {limits.network_rate:m}/s]"},
    {"host", NULL, "[{host.name} ({host.kind})][, jail without {jail.waived}]"},
    {"caps", NULL,
     "[{caps.memory:m} memory][, {caps.cpus#CPU}][, {caps.threads#thread}][none: {caps.reason:t}]"},
    {"recording", NULL, "[{recording.mode} {recording.path}][, sha256 {recording.sha256:h}]"},
    {"restored", NULL, "[from run {snapshot.run}][, in {snapshot.path}]"},
    {"input", "inputs", "{name}: [{from} ]at {path}[, without {exclude}]"},
    {"share", "shares", "{name}: {from} at {path}[, {write?writable}][, without {exclude}]"},
    {"output", "outputs", "{name}: [{path}][changes to {changes}] to {to}"},
    {"egress", "egress",
     "{name}: {hosts}{public?every public address}[, port {ports}][, {protocol}][, only {methods}]"
     "[, {git_clone?git's cloning}][, under {prefixes}][, dials {dial_host}:{dial_port}][, may "
     "send {send:m}][, {open!closed}]"},
    {"secret", "secrets", "{name}: in {header}, by rule {egress}"},
    {"proxy", NULL, "[{proxy.host}, port {proxy.port}]"},
    {"links", NULL, "[{links.declared}, as {links.address}][ and {links.fixed_addresses}]"},
    {"expose", "exposes", "{name}: port {port}"},
    {"canary", "canaries", "{name}: {path}"},
    {"tripwire", "tripwires",
     "{name}[ ({imposed?a ceiling's})]: on {when}[ (count {count})][, {do}][, notifies {notify}]"},
};

static const struct event *event_of(const json_t *record)
{
    static const struct event unknown = {NULL, WEIGHT_STEP, USUAL};
    const char *name = record_text(record, "event");
    for (const struct event *event = events; event < events + COUNT_OF(events); event++)
        if (strcmp(event->name, name) == 0)
            return event;
    return &unknown;
}

enum weight record_weight(const json_t *record)
{
    return event_of(record)->weight;
}

bool record_is_guests_word(const json_t *record)
{
    return audit_is(record, "event", "attempt") ||
           (json_object_get(record, "reported_by") && !audit_is(record, "reported_by", "host"));
}

char *record_words(const json_t *record)
{
    static const char *const dull_at_zero[] = {"oom_kills", "excluded", "skipped"};
    const struct event *event = event_of(record);
    json_auto_t *copy = json_copy((json_t *)record);
    for (size_t i = 0; event->name && i < COUNT_OF(dull_at_zero); i++) {
        const json_t *value = json_object_get(copy, dull_at_zero[i]);
        if (json_is_integer(value) && json_integer_value(value) == 0)
            json_object_del(copy, dull_at_zero[i]);
    }
    return words_fill_all(event->pattern, copy);
}

/* Takes ownership of `text`. */
static void add_detail(struct string_list *details, const char *heading, char *text)
{
    if (*text) {
        string_list_add(details, heading);
        string_list_add(details, text);
    }
    free(text);
}

static void add_each(struct string_list *details, const char *heading, const json_t *list,
                     const char *pattern)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        const char *text = json_string_value(entry);
        add_detail(details, heading, text ? heap_string(text) : words_fill(pattern, entry));
    }
}

void record_details(const json_t *record, struct string_list *details)
{
    if (audit_is(record, "event", "end"))
        add_each(details, "guest's kernel", json_object_get(record, "kernel_log"), "");
    if (audit_is(record, "event", "diff"))
        add_each(details, "change", json_object_get(record, "changes"), "{path}: {change}");
    if (audit_is(record, "event", "container"))
        add_each(details, "bind", json_object_get(record, "binds"),
                 "{source} at {destination}[, as {as}]");
    if (audit_is(record, "event", "input"))
        add_each(details, "credential", json_object_get(json_object_get(record, "keys"), "files"),
                 "{path}: {what:t}, {allowed?allowed}{allowed!refused}");
    if (!audit_is(record, "event", "start"))
        return;
    add_detail(details, "labels", words_fill_all("", json_object_get(record, "labels")));
    const json_t *explain = json_object_get(record, "explain");
    const json_t *listing = json_array_get(json_object_get(explain, "sandboxes"), 0);
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        if (facts[i].list)
            add_each(details, facts[i].heading,
                     json_object_get(record, facts[i].list)
                         ?: json_object_get(listing, facts[i].list),
                     facts[i].pattern);
        else
            add_detail(details, facts[i].heading, words_fill(facts[i].pattern, record));
    }
    add_each(details, "warning", json_object_get(explain, "warnings"),
             "[{id}: ]{message:t}[ ({accepted?accepted})]");
}
