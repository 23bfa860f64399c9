/* What one policy's sections add up to.
 *
 * Every rule can send: a GET has a path, a query and headers, and a closed rule can be opened. And
 * every input counts as private, since Cordon cannot know which are. */

#include "host/reach/overlap.h"
#include "host/reach/warnings.h"
#include "lib/base/text.h"
#include "lib/policy/hosts.h"
#include "lib/policy/matching.h"

static bool guards(const struct tripwire_policy *tripwires, const char *input, const char *rule)
{
    for (size_t i = 0; tripwires && i < tripwires->wire_count; i++) {
        const struct policy_tripwire *wire = &tripwires->wires[i];
        const struct actions *does = &wire->does;
        if (wire->count == 1 && trigger_matches(&wire->when, TRIGGER_READ, input) &&
            (does->fate == FATE_KILL || does->fate == FATE_FREEZE ||
             (rule ? actions_close(does, rule) : does->closes_all)))
            return true;
    }
    return false;
}

/* Whether the input's bytes can reach the task while a rule, or with NULL the links, are open. */
static bool input_can_leave(const struct explained *sandbox, const char *input, const char *rule)
{
    return !guards(&sandbox->policy->tripwires, input, rule) &&
           !guards(sandbox->imposed, input, rule);
}

static void survey_input(struct survey *survey, const struct explained *sandbox, const char *kind,
                         const json_t *input)
{
    const struct network_policy *network = &sandbox->policy->network;
    struct party party = {sandbox, text_at(input, "name")};
    uint64_t refused = number_at(json_object_get(input, "keys"), "refused");
    if (refused)
        warn(survey, WARNING_KEYS_IN_INPUT, party, NOBODY,
             "[%s %s] has what looks like a credential in %llu file%s, so a run is refused.", kind,
             party.name, (unsigned long long)refused, refused > 1 ? "s" : "");
    else if (text_at(json_object_get(input, "keys"), "error"))
        warn(survey, WARNING_KEYS_IN_INPUT, party, NOBODY,
             "[%s %s] could not be searched for credentials: %s.", kind, party.name,
             text_at(json_object_get(input, "keys"), "error"));

    for (const struct egress_rule *rule = network->rules;
         rule < network->rules + network->rule_count; rule++)
        if (input_can_leave(sandbox, party.name, rule->name))
            warn(survey, WARNING_INPUT_CAN_LEAVE, party, (struct party){sandbox, rule->name},
                 "The task can read [%s %s] and send %s%s%s by [egress %s]%s%s.", kind, party.name,
                 rule->send ? "up to " : "", rule->send ? size_text(rule->send).text : "",
                 rule->send ? " of it" : "it", rule->name,
                 rule_writes(rule) ? "" : ", in a request's path, query or headers",
                 rule->starts_closed ? ", once `cordon egress` opens that" : "");
    for (size_t i = 0; i < network->link_count; i++) {
        AUTO_FREE char *link = heap_format("link:%s", network->links[i].name);
        if (input_can_leave(sandbox, party.name, NULL))
            warn(survey, WARNING_INPUT_CAN_LEAVE, party, (struct party){sandbox, link},
                 "The task can read [%s %s] and send it to a peer on [link %s].", kind, party.name,
                 network->links[i].name);
    }
}

static void survey_breadth(struct survey *survey, struct party party,
                           const struct egress_rule *rule)
{
    AUTO_BUFFER struct buffer wide = {0};
    bool has_suffix = false;
    for (const struct host_pattern *host = rule->hosts; host < rule->hosts + rule->host_count;
         host++) {
        AUTO_FREE char *text = host_pattern_text(host);
        has_suffix |= host->kind == PATTERN_SUFFIX;
        if (host->kind == PATTERN_SUFFIX || (host->kind == PATTERN_RANGE && host->bits < 32))
            phrase_add(&wide, "%s%s", wide.length ? ", " : "", text);
    }
    if (rule->is_public)
        warn(survey, WARNING_PUBLIC, party, NOBODY,
             "[egress %s] reaches every public address, and so anybody's server.", rule->name);
    if (rule->anyones)
        warn(survey, WARNING_PUBLIC, party, NOBODY,
             "[egress %s] reaches anybody's server, as anyone can get a name beneath %s.",
             rule->name, rule->anyones->name);
    if (wide.length)
        warn(survey, WARNING_WILDCARD, party, NOBODY,
             "[egress %s] reaches every host in %s, whoever runs it.", rule->name,
             buffer_text(&wide));
    if ((has_suffix || rule->is_public) && !rule->dial_host)
        warn(survey, WARNING_DNS_LABELS, party, NOBODY,
             "By [egress %s] the task chooses names that the host resolves. Their labels reach DNS "
             "servers, whatever the rule's `method`, `prefix` and `send` are.",
             rule->name);
}

static void survey_rule(struct survey *survey, const struct explained *sandbox,
                        const struct egress_rule *rule)
{
    const struct network_policy *network = &sandbox->policy->network;
    struct party party = {sandbox, rule->name};
    const char *special = rule_special_address(rule);
    survey_breadth(survey, party, rule);
    if (rule_has_protocol(rule, PROTOCOL_SNI))
        warn(survey, WARNING_OPAQUE_TLS, party, NOBODY,
             "[egress %s] cannot see inside TLS. Its requests are not logged, and a false Host in "
             "one may reach another site on the same server.",
             rule->name);
    if (rule_has_protocol(rule, PROTOCOL_TCP))
        warn(survey, WARNING_OPAQUE_TCP, party, NOBODY,
             "[egress %s] carries TCP that is not looked into, which may be TLS or a tunnel.",
             rule->name);
    if (special)
        warn(survey, WARNING_PRIVATE_ADDRESS, party, NOBODY,
             "[egress %s] reaches an address that is not public (%s), where the task's connections "
             "look like the host's own.",
             rule->name, special);
    if (rule->is_public)
        return;
    warn(survey, WARNING_SERVICE_RELAY, party, NOBODY,
         "A service behind [egress %s] could relay: one that %s for its caller leads past the "
         "policy.",
         rule->name,
         rule_writes(rule) ? "fetches, forwards, publishes or runs things"
                           : "fetches things, as a mirror or a proxy does,");
    for (const struct egress_rule *wide = network->rules;
         wide < network->rules + network->rule_count; wide++)
        if (wide->is_public && !wide->dial_host && !special && rules_share_a_port(rule, wide))
            warn(survey, WARNING_RULE_BYPASS, party, (struct party){sandbox, wide->name},
                 "The server of [egress %s] may also be reached by [egress %s], under another name "
                 "or address, so neither the first rule's limits nor closing it hold.",
                 rule->name, wide->name);
}

static bool has_peer_on(const struct survey *survey, const struct explained *sandbox,
                        const char *link)
{
    for (const struct explained *other = survey->sandboxes;
         other < survey->sandboxes + survey->count; other++)
        if (other != sandbox && policy_has_link(other->policy, link))
            return true;
    return false;
}

void survey_sandbox(struct survey *survey, const struct explained *sandbox)
{
    const struct network_policy *network = &sandbox->policy->network;
    EACH (input, sandbox->listing, "inputs")
        survey_input(survey, sandbox, "input", input);
    EACH (share, sandbox->listing, "shares") {
        survey_input(survey, sandbox, "share", share);
        if (true_at(share, "write"))
            warn(survey, WARNING_WRITABLE_SHARE, (struct party){sandbox, text_at(share, "name")},
                 NOBODY,
                 "By [share %s] the task changes %s while it runs. Whatever builds, tests or "
                 "watches that folder on the host runs the task's code%s.",
                 text_at(share, "name"), text_at(share, "from") ?: "the folder that --share names",
                 count_at(share, "unprotect")
                     ? ", and `unprotect` lets it write what git or an editor runs unasked"
                     : "");
    }
    for (size_t i = 0; i < network->rule_count; i++)
        survey_rule(survey, sandbox, &network->rules[i]);
    for (const struct policy_secret *secret = network->secrets;
         secret < network->secrets + network->secret_count; secret++) {
        const struct egress_rule *rule = network_find_rule(network, secret->egress);
        bool has_prefix = rule->prefixes.count > 0 && !string_list_has(&rule->prefixes, "/");
        if (!rule_limits_methods(rule) && !has_prefix)
            warn(survey, WARNING_SECRET_UNCONFINED, (struct party){sandbox, secret->name}, NOBODY,
                 "By [egress %s] the task can use [secret %s] for all that the key may do.",
                 rule->name, secret->name);
    }
    for (size_t i = 0; i < network->link_count; i++) {
        const char *name = network->links[i].name;
        AUTO_FREE char *link = heap_format("link:%s", name);
        if (!has_peer_on(survey, sandbox, name))
            warn(survey, WARNING_PEER_RELAY, (struct party){sandbox, link}, NOBODY,
                 "A peer on [link %s] could relay to all that its own policy reaches. Explain the "
                 "group's policies together to see what that is.",
                 name);
    }
}
