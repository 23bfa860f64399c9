#include "tools/receipt/statement.h"

#include "lib/base/digest.h"
#include "lib/base/path.h"
#include "lib/formats/json.h"
#include "tools/report/chain.h"
#include "tools/report/reader.h"

enum { DENIALS_KEPT = 20 };

struct gathering {
    json_t *subjects, *sandboxes;
    json_t *members; /* of the log at hand, by name */
};

static json_t *pick(const json_t *record, const char *const *keys)
{
    json_t *picked = json_object();
    for (; *keys; keys++)
        json_object_set(picked, *keys, json_object_get(record, *keys) ?: json_null());
    return picked;
}
#define PICK(record, ...) pick(record, (const char *const[]){__VA_ARGS__, NULL})

static void add_subject(struct gathering *gathering, const char *kind, const char *name,
                        const char *hash)
{
    if (*hash && *name)
        json_array_append_new(gathering->subjects,
                              json_pack("{so s{ss} s{ss}}", "name", json_text(name), "digest",
                                        "sha256", hash, "annotations", "kind", kind));
}

static void begin_sandbox(struct gathering *gathering, const json_t *start)
{
    json_t *sandbox = PICK(start, "run", "name", "labels", "version", "host", "jail", "policy",
                           "ceilings", "image", "kernel", "snapshot", "recording");
    json_object_update_new(sandbox,
                           json_pack("{so s[] s[] s[] s[] s[] si sO}", "reach",
                                     PICK(start, "network", "egress", "links", "secrets", "proxy",
                                          "shares", "exposes"),
                                     "inputs", "outputs", "tripwires", "diffs", "denials",
                                     "denial_count", 0, "started", json_object_get(start, "time")));
    json_object_set(gathering->members, record_text(start, "sandbox"), sandbox);
    json_array_append_new(gathering->sandboxes, sandbox);
    const json_t *policy = json_object_get(start, "policy"),
                 *recording = json_object_get(start, "recording");
    add_subject(gathering, "policy", record_text(policy, "path"), record_text(policy, "sha256"));
    add_subject(gathering, "recording", record_text(recording, "path"),
                record_text(recording, "sha256"));
}

static void add(json_t *sandbox, const char *list, json_t *item)
{
    json_array_append_new(json_object_get(sandbox, list), item);
}

static void gather(struct gathering *gathering, const json_t *record)
{
    json_t *sandbox = json_object_get(gathering->members, record_text(record, "sandbox"));
    const char *hash = record_text(record, "sha256");
    if (audit_is(record, "event", "start")) {
        begin_sandbox(gathering, record);
    } else if (!sandbox) {
        return;
    } else if (audit_is(record, "event", "input")) {
        add(sandbox, "inputs", PICK(record, "name", "path", "sha256"));
        add_subject(gathering, "input", record_text(record, "name"), hash);
    } else if (audit_is(record, "event", "output")) {
        add(sandbox, "outputs", PICK(record, "name", "to", "complete", "sha256"));
        add_subject(gathering, "output", record_text(record, "to"), hash);
    } else if (audit_is(record, "event", "recorded")) {
        json_t *recording = json_object_get(sandbox, "recording");
        json_object_update_new(recording, PICK(record, "sha256"));
        add_subject(gathering, "recording", record_text(recording, "path"), hash);
    } else if (audit_is(record, "event", "tripwire")) {
        add(sandbox, "tripwires", PICK(record, "tripwire", "when", "do", "reason", "reported_by"));
    } else if (audit_is(record, "event", "diff")) {
        add(sandbox, "diffs", PICK(record, "against", "counts"));
    } else if (audit_is(record, "event", "denied")) {
        if (audit_number(sandbox, "denial_count") < DENIALS_KEPT)
            add(sandbox, "denials", PICK(record, "denial", "host", "port", "rule"));
        audit_add(sandbox, "denial_count", 1);
    } else if (audit_is(record, "event", "flood") && audit_is(record, "of", "denied")) {
        audit_add(sandbox, "denial_count", audit_number(record, "count"));
    } else if (audit_is(record, "event", "end")) {
        json_object_update_new(sandbox, PICK(record, "outcome", "exit_code", "reported_by"));
        json_object_set(sandbox, "ended", json_object_get(record, "time"));
        json_object_set(sandbox, "audit_hash", json_object_get(record, "hash"));
    }
}

/* Else a receipt would lend this host's signature to whatever a forger has put in its folder. */
static bool check_log(const json_t *verdict, const struct public_key *key, struct error *error)
{
    if (!audit_is(verdict, "state", "complete"))
        return fail(
            error,
            "it is %s; a receipt is for a run that has ended, and `cordon audit verify` says more",
            record_text(verdict, "state"));
    return audit_is(verdict, "key", key_text(key).hex) ||
           fail(error, "this host's key did not sign it; make the receipt where, and with the key "
                       "that, it ran");
}

static bool read_log(struct gathering *gathering, const char *path, const struct public_key *key,
                     struct error *error)
{
    AUDIT_READER(reader);
    CHAIN(chain);
    struct hasher hasher = hasher_start();
    json_object_clear(gathering->members);
    if (!audit_reader_open(&reader, path, error))
        return false;
    reader.hasher = &hasher;
    for (const struct audit_line *line; (line = audit_reader_next(&reader));)
        if (!chain_add(&chain, line))
            gather(gathering, line->record);
    if (!audit_reader_check(&reader, error))
        return false;
    json_auto_t *verdict = chain_verdict(&chain, &reader);
    add_subject(gathering, "audit_log", path_name(path), hasher_finish(&hasher).hex);
    return check_log(verdict, key, error) ||
           fail_within(error, "there can be no receipt for %s", path);
}

json_t *statement_of(const struct string_list *logs, const struct public_key *key, json_t *eval,
                     struct error *error)
{
    json_auto_t *subjects = json_array(), *sandboxes = json_array(), *members = json_object();
    for (size_t i = 0; i < logs->count; i++)
        if (!read_log(&(struct gathering){subjects, sandboxes, members}, logs->items[i], key,
                      error))
            return NULL;
    return json_pack("{ss sO ss s{sO sO?}}", "_type", STATEMENT_TYPE, "subject", subjects,
                     "predicateType", PREDICATE_TYPE, "predicate", "sandboxes", sandboxes, "eval",
                     eval);
}
