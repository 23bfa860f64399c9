/* The ways in which one sandbox can pass something to another, and the chains that they form. */
#include <fnmatch.h>
#include <string.h>

#include "host/reach/overlap.h"
#include "host/reach/warnings.h"
#include "lib/base/path.h"
#include "lib/formats/json.h"
#include "lib/formats/patterns.h"

static size_t index_of(const struct survey *survey, const struct explained *sandbox)
{
    return (size_t)(sandbox - survey->sandboxes);
}

static void add_channel(struct survey *survey, const char *kind, struct party from, struct party to,
                        const char *through)
{
    bool both_ways = strcmp(kind, "files") != 0 && strcmp(kind, "folder") != 0;
    size_t one = index_of(survey, from.sandbox), other = index_of(survey, to.sandbox);
    json_array_append_new(survey->channels,
                          json_pack("{ss ss so ss so sb so}", "kind", kind, "from",
                                    name_of(from.sandbox), "from_section", json_text(from.name),
                                    "to", name_of(to.sandbox), "to_section", json_text(to.name),
                                    "both_ways", both_ways, "through", json_text(through)));
    /* Nearly all sandboxes share a template, so chains through one would bury the others. */
    if (strcmp(kind, "template") == 0)
        return;
    survey->talks_to[one] |= UINT64_C(1) << other;
    survey->talks_to[other] |= (uint64_t)both_ways << one;
}

/* Whether an input or a share would take in a part of what lies at `path`. */
static bool takes_in(const json_t *section, const char *path, bool is_folder)
{
    const char *from = text_at(section, "from");
    AUTO_STRINGS struct string_list exclude = {0};
    if (!from || !path || path_within(from, path))
        return from && path;
    EACH (pattern, section, "exclude")
        string_list_add(&exclude, json_string_value(pattern));
    return path_within(path, from) &&
           !patterns_cover(&exclude, path + strlen(from) + (from[1] != 0), is_folder);
}

/* `writer` is an output or a share, as `kind` says. */
static void survey_writer(struct survey *survey, const char *kind, struct party writer,
                          const char *to, bool is_folder, const struct explained *reader)
{
    bool is_share = strcmp(kind, "share") == 0;
    EACH (input, reader->listing, "inputs") {
        struct party party = {reader, text_at(input, "name")};
        if (reader == writer.sandbox || !takes_in(input, to, is_folder))
            continue;
        add_channel(survey, is_share ? "folder" : "files", writer, party, to);
        warn(survey, is_share ? WARNING_SHARED_FOLDER : WARNING_OUTPUT_IS_INPUT, writer, party,
             "What %s writes to [%s %s], at %s, reaches %s in [input %s].", name_of(writer.sandbox),
             kind, writer.name, to, name_of(reader), party.name);
    }
    EACH (share, reader->listing, "shares") {
        struct party party = {reader, text_at(share, "name")};
        if (reader == writer.sandbox || !takes_in(share, to, is_folder))
            continue;
        add_channel(survey, "folder", writer, party, to);
        warn(survey, WARNING_SHARED_FOLDER, writer, party,
             "What %s writes to [%s %s], at %s, reaches %s at once in [share %s].",
             name_of(writer.sandbox), kind, writer.name, to, name_of(reader), party.name);
    }
    /* A sandbox's own such files are read-only in its shares. */
    EACH (file, reader->listing, "host_paths") {
        const char *key = text_at(file, "key"), *section = text_at(file, "section");
        const char *path = text_at(file, "path");
        bool overlaps =
            path_within(path, to) || (strcmp(key, "modules") == 0 && path_within(to, path));
        if (fnmatch("@(input|output|share)", section, FNM_EXTMATCH) == 0 || !overlaps ||
            (is_share && reader == writer.sandbox))
            continue;
        AUTO_FREE char *name = heap_format("%s:%s", section, text_at(file, "name") ?: key);
        warn(survey, WARNING_OUTPUT_IS_TRUSTED, writer, (struct party){reader, name},
             "By [%s %s], %s can write %s, which is the `%s` of a [%s] of %s.", kind, writer.name,
             name_of(writer.sandbox), path, key, section, name_of(reader));
    }
}

static void survey_secrets(struct survey *survey, const struct explained *owner,
                           const struct explained *reader, const char *kind)
{
    AUTO_FREE char *list = heap_format("%ss", kind);
    EACH (secret, owner->listing, "secrets") {
        const char *file = text_at(secret, "file"), *name = text_at(secret, "name");
        EACH (section, reader->listing, list)
            if (file && text_at(section, "from") && path_within(file, text_at(section, "from")))
                warn(survey, WARNING_SECRET_IN_INPUT, (struct party){owner, name},
                     (struct party){reader, text_at(section, "name")},
                     "[%s %s] of %s holds %s, the file of [secret %s].", kind,
                     text_at(section, "name"), name_of(reader), file, name);
    }
}

static void survey_files(struct survey *survey, const struct explained *owner,
                         const struct explained *reader)
{
    EACH (output, owner->listing, "outputs")
        if (text_at(output, "to"))
            survey_writer(survey, "output", (struct party){owner, text_at(output, "name")},
                          text_at(output, "to"),
                          !policy_output_is_file(&owner->policy->outputs[output_index]), reader);
    EACH (share, owner->listing, "shares")
        if (text_at(share, "from") && true_at(share, "write"))
            survey_writer(survey, "share", (struct party){owner, text_at(share, "name")},
                          text_at(share, "from"), true, reader);
    survey_secrets(survey, owner, reader, "input");
    survey_secrets(survey, owner, reader, "share");
}

static void survey_rules(struct survey *survey, struct party one, const struct egress_rule *rule,
                         struct party other, const struct egress_rule *other_rule)
{
    AUTO_FREE char *host = rules_common_host(rule, other_rule);
    if (!host)
        return;
    const char *first = name_of(one.sandbox), *second = name_of(other.sandbox);
    bool writes = rule_writes(rule), other_writes = rule_writes(other_rule);
    add_channel(survey, "host", one, other, host);
    if (writes && other_writes)
        warn(survey, WARNING_SHARED_HOST, one, other,
             "%s and %s can both write to %s, and leave notes there for each other.", first, second,
             host);
    else if (writes || other_writes)
        warn(survey, WARNING_SHARED_HOST, one, other, "%s can write to %s, which %s reads.",
             writes ? first : second, host, writes ? second : first);
    else
        warn(survey, WARNING_SHARED_READS, one, other,
             "%s and %s both read %s. A request carries a path, and a cache, a counter or a log "
             "there can pass it on.",
             first, second, host);
}

static bool agree_on(const struct explained *one, const struct explained *other, const char *key)
{
    return json_equal(json_object_get(one->listing, key), json_object_get(other->listing, key));
}

static bool share_a_template(const struct explained *one, const struct explained *other)
{
    const char *pages = text_at(one->listing, "shared_pages");
    return pages && strcmp(pages, "template") == 0 && agree_on(one, other, "shared_pages") &&
           one->machine->cpus == other->machine->cpus &&
           one->machine->memory == other->machine->memory && agree_on(one, other, "devices") &&
           agree_on(one, other, "kernel") && agree_on(one, other, "modules");
}

static void survey_pair(struct survey *survey, const struct explained *one,
                        const struct explained *other)
{
    const struct network_policy *ours = &one->policy->network, *theirs = &other->policy->network;
    for (const struct egress_rule *rule = ours->rules; rule < ours->rules + ours->rule_count;
         rule++)
        for (size_t i = 0; i < theirs->rule_count; i++)
            survey_rules(survey, (struct party){one, rule->name}, rule,
                         (struct party){other, theirs->rules[i].name}, &theirs->rules[i]);
    for (size_t i = 0; i < ours->link_count; i++) {
        const char *name = ours->links[i].name;
        if (!policy_has_link(other->policy, name))
            continue;
        struct party from = {one, name}, to = {other, name};
        add_channel(survey, "link", from, to, name);
        warn(survey, WARNING_SHARED_LINK, from, to,
             "Started as one group, %s and %s reach each other on [link %s], by any protocol.",
             name_of(one), name_of(other), name);
    }
    if (share_a_template(one, other)) {
        struct party from = {one, NULL}, to = {other, NULL};
        add_channel(survey, "template", from, to, NULL);
        warn(survey, WARNING_SHARED_TEMPLATE, from, to,
             "On one host, %s and %s share the clean pages of a template, and can signal by the "
             "time that it takes to read them.",
             name_of(one), name_of(other));
    }
}

static void add_chain(struct buffer *chain, const struct survey *survey, const size_t *before,
                      size_t last)
{
    size_t steps[EXPLAIN_POLICIES_MAX], count = 0;
    for (steps[count++] = last; before[last] != last; last = before[last])
        steps[count++] = before[last];
    while (count-- > 0)
        phrase_add(chain, "%s%s", name_of(&survey->sandboxes[steps[count]]), count ? " > " : "");
}

/* Whether `far` has a rule that `near` does not have word for word. */
static bool add_further_rules(struct buffer *rules, const struct explained *near,
                              const struct explained *far)
{
    EACH (rule, far->listing, "egress") {
        bool is_own = false;
        EACH (own, near->listing, "egress")
            is_own |= json_equal(own, rule);
        /* Unless a tripwire can close its own, and leave the other's open. */
        if (!is_own || count_at(near->listing, "tripwires") > 0)
            phrase_add(rules, "%s[egress %s]", rules->length ? ", " : "", text_at(rule, "name"));
    }
    return rules->length > 0;
}

/* Breadth first, so each chain that is named is a shortest one. */
static void survey_chains(struct survey *survey, size_t start)
{
    size_t queue[EXPLAIN_POLICIES_MAX] = {start}, before[EXPLAIN_POLICIES_MAX] = {0}, queued = 1;
    uint64_t seen = UINT64_C(1) << start;
    before[start] = start;
    for (size_t head = 0; head < queued; head++) {
        for (size_t next = 0; next < survey->count; next++) {
            if (!((survey->talks_to[queue[head]] & ~seen) >> next & 1))
                continue;
            seen |= UINT64_C(1) << next;
            before[next] = queue[head];
            queue[queued++] = next;

            struct party from = {&survey->sandboxes[start], NULL};
            struct party to = {&survey->sandboxes[next], NULL};
            AUTO_BUFFER struct buffer chain = {0};
            AUTO_BUFFER struct buffer rules = {0};
            add_chain(&chain, survey, before, next);
            if (head > 0)
                warn(survey, WARNING_INDIRECT_CHANNEL, from, to,
                     "%s can pass things to %s through others: %s.", name_of(from.sandbox),
                     name_of(to.sandbox), buffer_text(&chain));
            if (add_further_rules(&rules, from.sandbox, to.sandbox))
                warn(survey, WARNING_PEER_RELAY, from, to,
                     "%s could relay for %s (%s), and send what it is given by its own %s.",
                     name_of(to.sandbox), name_of(from.sandbox), buffer_text(&chain),
                     buffer_text(&rules));
        }
    }
}

void survey_channels(struct survey *survey)
{
    for (size_t i = 0; i < survey->count; i++) {
        for (size_t j = 0; j < survey->count; j++) {
            survey_files(survey, &survey->sandboxes[i], &survey->sandboxes[j]);
            if (i < j)
                survey_pair(survey, &survey->sandboxes[i], &survey->sandboxes[j]);
        }
    }
    for (size_t i = 0; i < survey->count; i++)
        survey_chains(survey, i);
}
