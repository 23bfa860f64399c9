/* None of this needs KVM. */
#include <fcntl.h>
#include <string.h>

#include "host/audit/keys.h"
#include "lib/base/descriptor.h"
#include "lib/base/digest.h"
#include "lib/base/error.h"
#include "lib/base/heap.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "lib/formats/printing.h"
#include "lib/formats/signature.h"
#include "programs/flags/flags.h"
#include "tools/receipt/checking.h"
#include "tools/receipt/envelope.h"
#include "tools/receipt/statement.h"
#include "tools/report/catalog.h"
#include "tools/report/report.h"
#include "tools/report/terminal.h"

#include "programs/cli/cli.h"

enum { STATUS_UNSOUND = 1 };

static struct {
    bool verify, public_key, json;
    const char *output, *eval, *key;
    struct string_list requirements, subjects;
} values;

static const struct flag flags[] = {
    {'o', "output", "FILE", "Write the receipt here, not to stdout", FLAG_VALUE, &values.output},
    {0, "eval", "FILE", "A JSON object with the task, the score and how it was graded", FLAG_VALUE,
     &values.eval},
    {0, "public-key", NULL, "Print the key that checks this host's receipts and logs", FLAG_SWITCH,
     &values.public_key},
    {0, "verify", NULL, "Check receipts, or folders of them", FLAG_SWITCH, &values.verify},
    {0, "key", "FILE", "The public key to check with (default: this host's)", FLAG_VALUE,
     &values.key},
    {0, "require", "WHAT", "no-egress, no-tripwire, clean-room or unflagged; repeatable", FLAG_LIST,
     &values.requirements},
    {0, "with", "FILE", "A log, policy, output or recording that a receipt must name; repeatable",
     FLAG_LIST, &values.subjects},
    {0, "json", NULL, "Print a JSON object for each receipt that is checked", FLAG_SWITCH,
     &values.json},
    {0},
};

static bool save(const json_t *envelope, const struct string_list *logs, struct error *error)
{
    if (!values.output)
        return print_json(json_incref((json_t *)envelope), error);
    AUTO_FREE char *line = json_line(envelope);
    if (!report_check_destination(values.output, logs, error))
        return false;
    AUTO_CLOSE int file = open(values.output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return (file >= 0 && write_all(file, line, strlen(line)) && write_all(file, "\n", 1)) ||
           fail_errno(error, "cannot write %s", values.output);
}

static bool make(const struct string_list *operands, struct error *error)
{
    AUTO_STRINGS struct string_list logs = {0};
    uint8_t seed[SIGNING_SEED_SIZE];
    json_error_t flaw;
    if (values.key || values.requirements.count || values.subjects.count)
        return fail(error, "--key, --require and --with are for checking a receipt; add --verify");
    for (size_t i = 0; i < operands->count; i++)
        if (!catalog_find(operands->items[i], log_in_registry, &logs, error))
            return false;
    if (logs.count == 0)
        return fail(
            error,
            "there is no log to make a receipt of; name one, as `cordon audit ls` lists them");
    json_auto_t *eval =
        values.eval ? json_load_file(values.eval, JSON_REJECT_DUPLICATES, &flaw) : NULL;
    if (values.eval && !json_is_object(eval))
        return fail(error, "--eval %s: %s; give a file with one JSON object", values.eval,
                    eval ? "it is a list" : flaw.text);
    if (!signing_key_obtain(seed, error))
        return false;
    struct public_key key = signature_make(seed, "", 0).key;
    json_auto_t *statement = statement_of(&logs, &key, eval, error);
    json_auto_t *envelope = statement ? envelope_seal(statement, seed) : NULL;
    return envelope && save(envelope, &logs, error);
}

/* Returns its statement if it is sound; else NULL. */
static json_t *check_one(const char *path, const struct public_key *key)
{
    struct error error;
    json_auto_t *statement = envelope_open(path, key, &error), *faults = json_array();
    if (statement)
        statement_check(statement, &values.requirements, faults);
    else
        json_array_append_new(faults, json_text(error.message));
    bool is_sound = json_array_size(faults) == 0;
    if (values.json)
        print_json(json_pack("{so sb sO sO?}", "path", json_text(path), "verified", is_sound,
                             "faults", faults, "statement", statement),
                   &error);
    else
        print_escaped(stdout, "%s: %s", path, is_sound ? "verified" : "FAILED");
    for (size_t i = 0; !values.json && i < json_array_size(faults); i++)
        print_escaped(stdout, "  %s", json_string_value(json_array_get(faults, i)));
    return is_sound ? json_incref(statement) : NULL;
}

static bool verify(struct invocation *invocation, struct error *error)
{
    AUTO_STRINGS struct string_list paths = {0};
    struct public_key key;
    size_t count = values.subjects.count;
    AUTO_FREE struct digest *unnamed = heap_zeroed((count + 1) * sizeof *unnamed);
    if (values.key ? !public_key_read(values.key, &key, error) : !signing_key_find_public(&key))
        return !values.key &&
               fail(error, "this host has signed nothing; give the signer's public key with --key");
    for (size_t i = 0; i < values.requirements.count; i++)
        if (!requirement_is_known(values.requirements.items[i], error))
            return false;
    for (size_t i = 0; i < count; i++)
        if (!subject_digest(values.subjects.items[i], &unnamed[i], error))
            return false;
    for (size_t i = 0; i < invocation->operands.count; i++)
        if (!receipts_find(invocation->operands.items[i], &paths, error))
            return false;
    if (paths.count == 0)
        return fail(
            error,
            "there is no receipt to check; name a file, or a folder that has *.intoto.jsonl");
    for (size_t i = 0; i < paths.count; i++) {
        json_auto_t *statement = check_one(paths.items[i], &key);
        invocation->status |= statement ? 0 : STATUS_UNSOUND;
        for (size_t j = 0; j < count; j++)
            if (statement_has_subject(statement, &unnamed[j]))
                *unnamed[j].hex = '\0';
    }
    for (size_t i = 0; i < count; i++) {
        if (!*unnamed[i].hex)
            continue;
        say("%s has changed, or is of another run: no receipt that was verified has its hash",
            values.subjects.items[i]);
        invocation->status = STATUS_UNSOUND;
    }
    return print_flush(error);
}

static bool print_public_key(struct error *error)
{
    uint8_t seed[SIGNING_SEED_SIZE];
    if (!signing_key_obtain(seed, error))
        return false;
    struct public_key key = signature_make(seed, "", 0).key;
    AUTO_FREE char *pem = public_key_pem(&key);
    return print_line(pem, error);
}

static bool receipt_main(struct invocation *invocation, struct error *error)
{
    return values.public_key ? print_public_key(error)
           : values.verify   ? verify(invocation, error)
                             : make(&invocation->operands, error);
}

const struct command_spec receipt_command = {
    .name = "receipt",
    .usage = "[FLAGS] [LOG...]",
    .summary = "Write a signed statement of what some runs could reach and did, or check one",
    .notes = "With --verify, give receipts or folders of them in place of logs.",
    .flags = flags,
    .operands = {0, ANY_NUMBER},
    .run = receipt_main,
};
