#include "host/reach/warnings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/formats/json.h"

/* An id is in users' CI scripts, and never changes. */
static const struct {
    const char *id, *remedy;
} kinds[WARNING_KIND_COUNT] = {
    [WARNING_INPUT_CAN_LEAVE] = {"input-can-leave",
                                 "If the input is private, add a [tripwire] with `when = "
                                 "read:INPUT` that closes the way out."},
    [WARNING_KEYS_IN_INPUT] = {"keys-in-input", "Add an `exclude` or an `allow` for each file."},
    [WARNING_SECRET_IN_INPUT] = {"secret-in-input", "Keep the file outside every input."},
    [WARNING_SECRET_UNCONFINED] = {"secret-unconfined", "Give the rule a `method` or a `prefix`."},
    [WARNING_PUBLIC] = {"public", "Name the hosts that the task needs."},
    [WARNING_WILDCARD] = {"wildcard", "Name each host."},
    [WARNING_DNS_LABELS] = {"dns-labels", "Name each host, or give the rule an `address`."},
    [WARNING_OPAQUE_TLS] = {"opaque-tls",
                            "Name its hosts, with `protocol = tls`, to have each request checked."},
    [WARNING_OPAQUE_TCP] = {"opaque-tcp", "Set `protocol` to tls or http, if the service has one."},
    [WARNING_PRIVATE_ADDRESS] = {"private-address",
                                 "Check that the service does not trust a caller for its address."},
    [WARNING_RULE_BYPASS] = {"rule-bypass", "Put named hosts in place of `public`."},
    [WARNING_SERVICE_RELAY] = {"service-relay",
                               "Check what the service does for a caller, and keep the rule to "
                               "the `method` and `prefix` that the task needs."},
    [WARNING_PEER_RELAY] = {"peer-relay", "Count a peer's rules as this sandbox's own."},
    [WARNING_OUTPUT_IS_INPUT] = {"output-is-input", "Move the output, or `exclude` it."},
    [WARNING_OUTPUT_IS_TRUSTED] = {"output-is-trusted", "Move the output."},
    [WARNING_WRITABLE_SHARE] = {"writable-share",
                                "Review what the task has changed before you build or run it."},
    [WARNING_SHARED_FOLDER] = {"shared-folder", "Give each sandbox a folder of its own."},
    [WARNING_SHARED_HOST] = {"shared-host", "Give each sandbox a service of its own."},
    [WARNING_SHARED_READS] = {"shared-reads",
                              "Check that the service shows no caller what another asked for."},
    [WARNING_SHARED_LINK] = {"shared-link", "Start them apart, or give the links other names."},
    [WARNING_SHARED_TEMPLATE] = {"shared-template", "Set `sharing = none` under [machine]."},
    [WARNING_INDIRECT_CHANNEL] = {"indirect-channel", "Break one step of the chain."},
};

static void add_party(const struct survey *survey, struct party party, struct buffer *subject,
                      json_t *sandboxes)
{
    if (!party.sandbox)
        return;
    json_t *name = json_object_get(party.sandbox->listing, "name");
    bool qualified = survey->count > 1 || !party.name;
    phrase_add(subject, "%s%s%s%s", subject->length ? "," : "",
               qualified ? name_of(party.sandbox) : "", qualified && party.name ? "/" : "",
               party.name ?: "");
    if (!json_equal(json_array_get(sandboxes, 0), name))
        json_array_append(sandboxes, name);
}

void warn(struct survey *survey, enum warning_kind kind, struct party one, struct party other,
          const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = heap_format_list(format, arguments);
    va_end(arguments);

    AUTO_BUFFER struct buffer subject = {0};
    json_t *sandboxes = json_array();
    add_party(survey, one, &subject, sandboxes);
    add_party(survey, other, &subject, sandboxes);
    json_array_append_new(survey->warnings,
                          json_pack("{ss so so so ss sb}", "id", kinds[kind].id, "subject",
                                    json_text(buffer_text(&subject)), "sandboxes", sandboxes,
                                    "message", json_text(message), "remedy", kinds[kind].remedy,
                                    "accepted", false));
}

static size_t namesakes(const struct explained *sandboxes, size_t count, const char *name)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += strcmp(name_of(&sandboxes[i]), name) == 0;
    return found;
}

void explained_name_apart(const struct explained *sandboxes, size_t count)
{
    bool clashes[EXPLAIN_POLICIES_MAX];
    for (size_t i = 0; i < count; i++)
        clashes[i] = namesakes(sandboxes, count, name_of(&sandboxes[i])) > 1;
    for (size_t i = 0; i < count; i++) {
        json_t *listing = sandboxes[i].listing;
        if (clashes[i])
            json_object_set(listing, "name", json_object_get(listing, "policy"));
        for (unsigned n = 2; namesakes(sandboxes, i, name_of(&sandboxes[i])) > 0; n++)
            json_object_set_new(listing, "name",
                                json_sprintf("%s#%u", text_at(listing, "policy"), n));
    }
}

json_t *explain_json(const struct explained *sandboxes, size_t count)
{
    INVARIANT(count <= EXPLAIN_POLICIES_MAX);
    struct survey survey = {sandboxes, count, json_array(), json_array(), {0}};
    json_t *listings = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append(listings, sandboxes[i].listing);
        survey_sandbox(&survey, &sandboxes[i]);
    }
    survey_channels(&survey);
    return json_pack("{si so so so}", "format", EXPLAIN_FORMAT, "sandboxes", listings, "channels",
                     survey.channels, "warnings", survey.warnings);
}

bool acceptance_check(const char *acceptance, struct error *error)
{
    size_t length = strcspn(acceptance, ":");
    AUTO_FREE char *id = heap_format("%.*s", (int)length, acceptance);
    AUTO_BUFFER struct buffer ids = {0};
    struct suggestion suggestion = {.typed = id};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strcmp(kinds[i].id, id) == 0)
            return strcmp(acceptance + length, ":") != 0 ||
                   fail(error, "--accept %s has no subject; give one, or leave the colon out",
                        acceptance);
        suggestion_offer(&suggestion, kinds[i].id);
        phrase_add(&ids, "%s%s", i ? ", " : "", kinds[i].id);
    }
    error_set(error, "--accept: no warning has the id %.100s", id);
    return suggestion.best ? fail_remedy(error, "did you mean %s?", suggestion.best)
                           : fail_remedy(error, "give each --accept one of %s", buffer_text(&ids));
}

size_t acceptance_apply(const char *acceptance, json_t *explanation)
{
    size_t count = 0;
    EACH (warning, explanation, "warnings") {
        const char *id = text_at(warning, "id");
        AUTO_FREE char *instance = heap_format("%s:%s", id, text_at(warning, "subject"));
        if (strcmp(acceptance, id) != 0 && strcmp(acceptance, instance) != 0)
            continue;
        json_object_set_new(warning, "accepted", json_true());
        count++;
    }
    return count;
}

size_t explanation_unaccepted(const json_t *explanation)
{
    size_t count = 0;
    EACH (warning, explanation, "warnings")
        count += !true_at(warning, "accepted");
    return count;
}
