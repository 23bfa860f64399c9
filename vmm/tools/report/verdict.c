#include "tools/report/verdict.h"

#include <stdarg.h>
#include <string.h>

#include "host/audit/keys.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "tools/report/chain.h"
#include "tools/report/terminal.h"
#include "tools/report/wording.h"

void print_escaped(FILE *to, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = heap_format_list(format, arguments);
    va_end(arguments);
    AUTO_FREE char *escaped = text_escape(line, strlen(line), ESCAPE_CONTROLS);
    fprintf(to, "%s\n", escaped);
}

json_t *log_verify(const char *path, const struct string_list *heads, struct error *error)
{
    AUDIT_READER(reader);
    CHAIN(chain);
    for (size_t i = 0; i < heads->count; i++) {
        struct digest hash;
        if (!digest_parse(heads->items[i], &hash)) {
            error_set(error,
                      "--head %s is not a hash; give the 64 hex digits of a result's `audit_hash`",
                      heads->items[i]);
            return NULL;
        }
        chain_expect(&chain, &hash);
    }
    if (!audit_reader_open(&reader, path, error))
        return NULL;
    for (const struct audit_line *line; (line = audit_reader_next(&reader));)
        chain_add(&chain, line);
    return audit_reader_check(&reader, error) ? chain_verdict(&chain, &reader) : NULL;
}

char *verdict_words(const json_t *verdict)
{
    if (audit_is(verdict, "state", "complete"))
        return words_fill("one chain of {records#record}, up to the end", verdict);
    if (audit_is(verdict, "state", "running"))
        return words_fill("one chain of {records#record} so far, and more may come", verdict);
    if (audit_is(verdict, "state", "broken"))
        return heap_string("this is not the log as it was written");
    if (audit_number(verdict, "records") == 0)
        return heap_string("it is empty: the run has yet to begin, or every record was cut off");
    return words_fill("one chain of {records#record}, but there is no end"
                      "[ for {unended}] and nothing is writing it: the run was killed, or the log "
                      "was cut short",
                      verdict);
}

char *signature_words(const json_t *verdict)
{
    struct public_key own;
    if (!*record_text(verdict, "key"))
        return heap_string(audit_is(verdict, "state", "running")
                               ? "not signed yet"
                               : "UNSIGNED: an older Cordon wrote it, it was killed early, or its "
                                 "signatures were taken off");
    bool is_own = signing_key_find_public(&own) && audit_is(verdict, "key", key_text(&own).hex);
    json_int_t rest = audit_number(verdict, "records") - audit_number(verdict, "signed_records");
    AUTO_FREE char *part =
        heap_format(", but for the last %s of its records", count_text(rest).text);
    return heap_format("signed by %s key %.16s%s", is_own ? "this host's" : "ANOTHER host's",
                       record_text(verdict, "key"), rest > 0 ? part : "");
}

void verdict_print(const json_t *verdict, FILE *to)
{
    AUTO_FREE char *words = verdict_words(verdict);
    const json_t *faults = json_object_get(verdict, "faults");
    const json_t *heads = json_object_get(verdict, "heads");
    print_escaped(to, "%s: %s: %s", record_text(verdict, "path"), record_text(verdict, "state"),
                  words);
    AUTO_FREE char *signature = signature_words(verdict);
    if (json_array_size(faults) == 0)
        print_escaped(to, "  %s", signature);
    for (size_t i = 0; i < json_array_size(faults); i++)
        print_escaped(to, "  %s", record_text(json_array_get(faults, i), "text"));
    if (audit_number(verdict, "more_faults") > 0)
        fprintf(to, "  and %s more\n", count_text(audit_number(verdict, "more_faults")).text);
    for (size_t i = 0; i < json_array_size(heads) && json_array_size(faults) == 0; i++) {
        const json_t *head = json_array_get(heads, i);
        json_int_t later = audit_number(verdict, "records") - audit_number(head, "seq") - 1;
        AUTO_FREE char *rest =
            heap_format("; it says nothing of the %s after it", count_text(later).text);
        print_escaped(to, "  %.12s is the hash of record %lld (%s)%s", record_text(head, "hash"),
                      audit_number(head, "seq"), record_text(head, "event"),
                      later > 0 ? rest : ", the last");
    }
}
