/* A record's own hash shows an edit. Its `seq` shows where it belongs: a jump forward is taken for
 * dropped records until those turn up later, which makes them reordered. Checking goes on after a
 * fault, so that one change gives one finding, and a second change is found too. */
#include "tools/report/chain.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "host/audit/log.h"
#include "lib/formats/json.h"

/* Far more than a group can have. */
enum { MEMBERS_MAX = 256 };

static const struct {
    const char *name;
    bool of_records; /* else `seq` says nothing of it */
    const char *one, *many;
} kinds[] = {
    [CHAIN_UNREADABLE] = {"unreadable", false, "is not a record", "are not records"},
    [CHAIN_FORMAT] = {"format", false, "is in a format that only a later Cordon can check",
                      "are in a format that only a later Cordon can check"},
    [CHAIN_EDITED] = {"edited", true, "was edited: it does not match its hash",
                      "were edited: they do not match their hashes"},
    [CHAIN_REHASHED] = {"edited", true, "was edited and hashed again: the chain breaks at it",
                        "were edited and hashed again: the chain breaks at them"},
    [CHAIN_DROPPED] = {"dropped", true, "was dropped", "were dropped"},
    [CHAIN_REORDERED] = {"reordered", true, "is out of order: a later one comes before it",
                         "are out of order: a later one comes before them"},
    [CHAIN_DUPLICATED] = {"duplicated", true, "is there a second time", "are there a second time"},
    [CHAIN_SPLICED] = {"spliced", false, "was spliced in from another run",
                       "were spliced in from another run"},
    [CHAIN_APPENDED] = {"appended", true, "was added after its sandbox's end",
                        "were added after their sandbox's end"},
    [CHAIN_CUT] = {"cut", true, "is cut off", NULL},
    [CHAIN_FORGED] = {"forged", true,
                      "has a signature that is not its own: the log was chained afresh",
                      "have signatures that are not their own: the log was chained afresh"},
    [CHAIN_UNSIGNED] = {"forged", true, "is an end with no signature, in a signed log",
                        "are ends with no signature, in a signed log"},
};

struct chain chain_new(void)
{
    struct chain chain = {.members = json_object(), .anchors = json_object()};
    memset(chain.head.hex, '0', sizeof chain.head.hex - 1);
    return chain;
}

void chain_expect(struct chain *chain, const struct digest *hash)
{
    json_object_set_new(chain->anchors, hash->hex, json_null());
}

static const char *note(struct chain *chain, struct chain_fault fault)
{
    struct chain_fault *last = &chain->faults[chain->fault_count ? chain->fault_count - 1 : 0];
    if (chain->fault_count && last->kind == fault.kind && fault.kind != CHAIN_DROPPED &&
        last->line + last->count == fault.line &&
        (!kinds[fault.kind].of_records || last->seq + last->count == fault.seq))
        last->count += fault.count;
    else if (chain->fault_count < CHAIN_FAULTS_MAX && !chain->more_faults)
        chain->faults[chain->fault_count++] = fault;
    else
        chain->more_faults++;
    return kinds[fault.kind].name;
}

/* Takes a record off those that were thought dropped, if it is among them. */
static bool turns_up(struct chain *chain, json_int_t seq)
{
    struct chain_fault *end = chain->faults + chain->fault_count;
    for (struct chain_fault *gap = chain->faults; gap < end; gap++) {
        if (gap->kind != CHAIN_DROPPED || seq < gap->seq || seq >= gap->seq + gap->count)
            continue;
        struct chain_fault after = {CHAIN_DROPPED, gap->line, seq + 1,
                                    gap->seq + gap->count - seq - 1};
        gap->count = seq - gap->seq;
        if (gap->count > 0 && after.count > 0)
            note(chain, after);
        else if (after.count > 0)
            *gap = after;
        else if (gap->count == 0)
            memmove(gap, gap + 1,
                    (--chain->fault_count - (size_t)(gap - chain->faults)) * sizeof *gap);
        return true;
    }
    return false;
}

static enum chain_fault_kind check_alone(const struct chain *chain, const struct audit_line *line)
{
    if (!line->record)
        return CHAIN_UNREADABLE;
    if (!line->intact)
        return CHAIN_EDITED;
    if (audit_number(line->record, "format") != AUDIT_FORMAT)
        return CHAIN_FORMAT;
    if ((chain->run[0] && !audit_is(line->record, "run", chain->run)) ||
        (json_object_size(chain->members) == MEMBERS_MAX &&
         !json_object_get(chain->members, record_text(line->record, "sandbox"))))
        return CHAIN_SPLICED;
    return CHAIN_NO_FAULT;
}

/* Returns whether its sandbox had yet to end. */
static bool meet_member(struct chain *chain, const json_t *record)
{
    const char *name = record_text(record, "sandbox");
    const json_t *ended = json_object_get(chain->members, name);
    bool ends = audit_is(record, "event", "end");
    /* Whether a log is a group's cannot change, so no new name can outlast a lone sandbox's end. */
    if (json_is_true(ended) || json_is_true(json_object_get(chain->members, "")))
        return false;
    if (!ended || ends)
        json_object_set_new(chain->members, name, json_boolean(ends));
    return true;
}

static void advance(struct chain *chain, const json_t *record, json_int_t line)
{
    json_int_t seq = audit_number(record, "seq"), excused = chain->next + chain->strays;
    if (seq > excused)
        note(chain, (struct chain_fault){CHAIN_DROPPED, line, excused, seq - excused});
    else if (seq == chain->next && !audit_is(record, "prev", chain->head.hex))
        note(chain, (struct chain_fault){CHAIN_REHASHED, line - (seq > 0), seq - (seq > 0), 1});
    chain->next = seq + 1;
    chain->strays = 0;
    INVARIANT(digest_parse(record_text(record, "hash"), &chain->head));
}

static bool read_hex(const char *text, uint8_t *bytes, size_t size)
{
    return strlen(text) == 2 * size && strspn(text, "0123456789abcdef") == 2 * size &&
           sodium_hex2bin(bytes, size, text, 2 * size, NULL, NULL, NULL) == 0;
}

/* One key signs all of a log. */
static bool take_signature(struct chain *chain, const json_t *record)
{
    struct signature signature;
    AUTO_FREE char *message = heap_format(SIGNED_RECORD_PREFIX "%s", record_text(record, "hash"));
    if (!read_hex(record_text(record, "key"), signature.key.bytes, PUBLIC_KEY_SIZE) ||
        !read_hex(record_text(record, "signature"), signature.bytes, SIGNATURE_SIZE) ||
        (*chain->key.hex && !audit_is(record, "key", chain->key.hex)) ||
        !signature_holds(&signature, message, strlen(message)))
        return false;
    chain->key = key_text(&signature.key);
    chain->signed_records = chain->next;
    return true;
}

const char *chain_add(struct chain *chain, const struct audit_line *line)
{
    const json_t *record = line->record;
    json_int_t number = (json_int_t)line->number, seq = audit_number(record, "seq");
    enum chain_fault_kind kind = check_alone(chain, line);
    chain->records += record != NULL;
    if (kind != CHAIN_NO_FAULT)
        return note(chain, (struct chain_fault){kind, number, chain->next + chain->strays++, 1});

    if (!chain->run[0])
        snprintf(chain->run, sizeof chain->run, "%s", record_text(record, "run"));
    if (json_object_get(chain->anchors, record_text(record, "hash")))
        json_object_set_new(
            chain->anchors, record_text(record, "hash"),
            json_pack("{sI ss}", "seq", seq, "event", record_text(record, "event")));
    bool in_time = meet_member(chain, record);
    if (seq < chain->next) {
        kind = turns_up(chain, seq) ? CHAIN_REORDERED : CHAIN_DUPLICATED;
        return note(chain, (struct chain_fault){kind, number, seq, 1});
    }
    advance(chain, record, number);
    if (json_object_get(record, "signature") && !take_signature(chain, record))
        return note(chain, (struct chain_fault){CHAIN_FORGED, number, seq, 1});
    if (*chain->key.hex && in_time && audit_is(record, "event", "end") &&
        chain->signed_records != chain->next)
        return note(chain, (struct chain_fault){CHAIN_UNSIGNED, number, seq, 1});
    return in_time ? NULL : note(chain, (struct chain_fault){CHAIN_APPENDED, number, seq, 1});
}

static json_t *list_unended(const struct chain *chain)
{
    json_t *names = json_array();
    const char *name;
    json_t *ended;
    json_object_foreach(chain->members, name, ended)
    {
        if (*name && json_is_false(ended))
            json_array_append_new(names, json_string(name));
    }
    return names;
}

bool chain_has_ended(const struct chain *chain)
{
    json_auto_t *unended = list_unended(chain);
    return json_object_size(chain->members) > 0 && json_array_size(unended) == 0 &&
           !json_is_false(json_object_get(chain->members, ""));
}

static char *name_range(const char *noun, json_int_t first, json_int_t count)
{
    return count == 1 ? heap_format("%s %lld", noun, first)
                      : heap_format("%ss %lld to %lld", noun, first, first + count - 1);
}

static json_t *describe_fault(const struct chain_fault *fault)
{
    bool of_records = kinds[fault->kind].of_records, is_gap = fault->kind == CHAIN_DROPPED;
    AUTO_FREE char *records = name_range("record", fault->seq, fault->count);
    AUTO_FREE char *lines = name_range("line", fault->line, is_gap ? 1 : fault->count);
    const char *what = fault->count == 1 ? kinds[fault->kind].one : kinds[fault->kind].many;
    return json_pack(
        "{ss sI so sI so}", "kind", kinds[fault->kind].name, "line", fault->line, "seq",
        of_records ? json_integer(fault->seq) : json_null(), "count", fault->count, "text",
        of_records ? json_sprintf("%s (%s%s) %s", records, is_gap ? "before " : "", lines, what)
                   : json_sprintf("%s %s", lines, what));
}

static json_t *describe_anchors(const struct chain *chain, json_t *faults)
{
    json_t *heads = json_array();
    const char *hash;
    json_t *place;
    json_object_foreach(chain->anchors, hash, place)
    {
        json_t *head = json_pack("{ss sb}", "hash", hash, "found", json_is_object(place));
        json_object_update(head, place);
        json_array_append_new(heads, head);
        if (json_is_null(place))
            json_array_append_new(
                faults,
                json_pack("{ss sn sn si so}", "kind", "head", "line", "seq", "count", 1, "text",
                          json_sprintf("no record has the hash %s: the log was cut short or "
                                       "written anew, or is another run's",
                                       hash)));
    }
    return heads;
}

/* Whether what follows the last line begins as the next record would. It could then be the work of
 * a kill, and hides no more than a cut at the line's start does. */
static bool is_torn_record(const struct chain *chain, const struct audit_reader *reader)
{
    AUTO_FREE char *start = heap_format("{\"format\":%d,\"seq\":%lld,", AUDIT_FORMAT, chain->next);
    const struct buffer *rest = &reader->pending;
    return !reader->overlong &&
           memcmp(buffer_bytes(rest), start, MIN(rest->length, strlen(start))) == 0;
}

json_t *chain_verdict(struct chain *chain, const struct audit_reader *reader)
{
    bool ended = chain_has_ended(chain), has_rest = audit_reader_has_rest(reader);
    bool may_go_on = !(ended && json_object_get(chain->members, ""));
    bool running = reader->has_writer && may_go_on;
    if (has_rest && !running && !(may_go_on && is_torn_record(chain, reader)))
        note(chain, (struct chain_fault){CHAIN_CUT, (json_int_t)reader->line.number + 1,
                                         chain->next + chain->strays, 1});
    json_t *faults = json_array();
    json_t *heads = describe_anchors(chain, faults);
    for (size_t i = 0; i < chain->fault_count; i++)
        json_array_insert_new(faults, i, describe_fault(&chain->faults[i]));
    const char *state = json_array_size(faults) > 0 || chain->more_faults ? "broken"
                        : ended && !has_rest                              ? "complete"
                        : running                                         ? "running"
                                                                          : "unfinished";
    return json_pack("{so ss? sI ss? ss sI ss? so so sI so}", "path", json_text(reader->path),
                     "key", *chain->key.hex ? chain->key.hex : NULL, "signed_records",
                     chain->signed_records, "id", chain->run[0] ? chain->run : NULL, "state", state,
                     "records", chain->records, "head", chain->next ? chain->head.hex : NULL,
                     "unended", list_unended(chain), "faults", faults, "more_faults",
                     chain->more_faults, "heads", heads);
}

void chain_free(struct chain *chain)
{
    json_decref(chain->members);
    json_decref(chain->anchors);
}
