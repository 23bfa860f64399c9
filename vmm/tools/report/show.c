#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "lib/formats/json.h"
#include "tools/report/chain.h"
#include "tools/report/terminal.h"
#include "tools/report/wording.h"

/* Nothing tells an empty log that a run has just opened from one that is left over. */
enum { LOOK_MILLISECONDS = 100, LOOKS_WHILE_EMPTY = 100 };

static void print_record(const json_t *record, const char *fault)
{
    const char *time = record_text(record, "time"), *member = record_text(record, "sandbox");
    AUTO_FREE char *words = record_words(record);
    AUTO_FREE char *mark = fault ? heap_format("[%s] ", fault) : heap_string("");
    AUTO_STRINGS struct string_list details = {0};
    print_escaped(stdout, "%.23sZ %4lld  %s%s%s%-9s %s%s", time, audit_number(record, "seq"), mark,
                  member, *member ? "  " : "", record_text(record, "event"),
                  record_is_guests_word(record) ? "[guest's word] " : "", words);
    record_details(record, &details);
    for (size_t i = 0; i < details.count; i += 2)
        print_escaped(stdout, "%33s%s: %s", "", details.items[i], details.items[i + 1]);
}

static void print_line_of_log(const struct audit_line *line, const char *fault, bool json)
{
    if (json && line->record) {
        AUTO_FREE char *text = json_line(line->record);
        puts(text);
    } else if (line->record) {
        print_record(line->record, fault);
    } else if (!json) {
        printf("[line %ju is not a record]\n", (uintmax_t)line->number);
    }
}

/* A group is over only when its log is let go of: a member may end before another has begun. */
static bool may_grow(const struct audit_reader *reader, const struct chain *chain, int looks)
{
    if (reader->size == 0)
        return looks < LOOKS_WHILE_EMPTY;
    return reader->has_writer && !json_is_true(json_object_get(chain->members, ""));
}

/* Fails if whoever reads stdout goes away meanwhile. */
static bool wait_a_little(void)
{
    if (poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, LOOK_MILLISECONDS) <= 0)
        return true;
    errno = EPIPE;
    return false;
}

json_t *log_show(const char *path, bool json, bool follow, struct error *error)
{
    AUDIT_READER(reader);
    CHAIN(chain);
    if (!audit_reader_open(&reader, path, error))
        return NULL;
    for (int looks = 0;; looks += reader.size == 0) {
        for (const struct audit_line *line; !ferror(stdout) && (line = audit_reader_next(&reader));)
            print_line_of_log(line, chain_add(&chain, line), json);
        bool goes_on = follow && may_grow(&reader, &chain, looks);
        if (ferror(stdout) || fflush(stdout) != 0 || (goes_on && !wait_a_little())) {
            error_set_errno(error, "cannot write to stdout");
            return NULL;
        }
        if (!audit_reader_check(&reader, error))
            return NULL;
        if (!goes_on)
            return chain_verdict(&chain, &reader);
        audit_reader_look(&reader);
    }
}
