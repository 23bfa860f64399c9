#include <netinet/in.h>

#include "../policy_text.h"
#include "config.h"
#include "host/reach/listing.h"
#include "host/sandbox/devices.h"
#include "host/service/carrier.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/matching.h"
#include "tools/explain/forms.h"

/* With the bytes of a byte order mark and of a no-break space. */
#define BLANKS " \t\xef\xbb\xbf\xc2\xa0"

/* Whether some line begins as a section of that kind does. */
static bool has_section(struct cursor text, const char *kind)
{
    while (text.left > 0) {
        struct cursor bytes = draw_line(&text);
        AUTO_FREE char *line = heap_format("%.*s", (int)bytes.left, bytes.bytes);
        const char *start = line + strspn(line, BLANKS);
        if (*start++ == '[' && strncasecmp(start + strspn(start, BLANKS), kind, strlen(kind)) == 0)
            return true;
    }
    return false;
}

static void judge_grants(const struct policy *policy, const struct machine *machine,
                         struct cursor text)
{
    const struct network_policy *network = &policy->network;
    PROPERTY(network->rule_count == 0 || has_section(text, "egress"),
             "there is no egress without an [egress] section");
    for (uint32_t i = 0; i < machine->device_count; i++)
        PROPERTY(machine->devices[i].kind != DEVICE_NET || has_section(text, "egress") ||
                     has_section(text, "link"),
                 "there is no network device without an [egress] or a [link]");
    const struct egress_rule *rule = network_rule_for_lookup(network, "not-in-any-policy.invalid");
    PROPERTY(!rule || rule->is_public || cursor_holds(text, "nvalid"), "only `public` matches all");
    rule = network_rule_for_address(network, INADDR_LOOPBACK, 443);
    PROPERTY(!rule || cursor_holds(text, "127."), "loopback is reached only if it is spelled out");
}

/* A pointer that is not carried is then freed twice. */
static void judge_carrying(struct policy *policy)
{
    struct carrier first = {.is_packing = true};
    carry_policy(&first, &policy);
    struct carrier back = {.rest = cursor_of(&first.bytes)};
    AUTO_FREE struct policy *again = policy;
    carry_policy(&back, &again);
    struct machine machine = machine_for_policy(policy, true);
    json_t *listings[2];
    for (size_t i = 0; i < COUNT_OF(listings); i++)
        listings[i] = listing_json(&(struct explained){i ? again : policy, .machine = &machine},
                                   &(struct start_options){0}, NULL, 0);
    PROPERTY(cursor_finished(&back.rest) && json_equal(listings[0], listings[1]),
             "the supervisor gets the policy as it is");
    json_decref(listings[0]);
    json_decref(listings[1]);
    policy_free(again);
    buffer_free(&first.bytes);
}

static void judge_encoding(const struct network_policy *network)
{
    AUTO_BUFFER struct buffer first = {0}, second = {0};
    struct network_policy decoded = {0};
    network_policy_encode(network, &first);
    struct cursor bytes = cursor_of(&first);
    PROPERTY(network_policy_decode(&bytes, &decoded), "the gateway can read every policy");
    network_policy_encode(&decoded, &second);
    PROPERTY(first.length == second.length &&
                 memcmp(buffer_bytes(&first), buffer_bytes(&second), first.length) == 0,
             "the gateway gets the policy as it is");
    network_policy_free(&decoded);
}

static void explain(const struct policy *policy, const struct machine *machine,
                    const struct tripwire_policy *imposed)
{
    struct explained sandbox = {policy, imposed, machine, NULL, NULL};
    json_auto_t *listing = sandbox.listing =
        listing_json(&sandbox, &(struct start_options){0}, NULL, 0);
    json_auto_t *explanation = explain_json(&sandbox, 1);
    AUTO_FREE char *text = explanation_text(explanation);
    PROPERTY(is_harmless(cursor_over(text, strlen(text))), "a policy cannot act on a terminal");
}

/* Tries each host and port that the policy names. */
static void judge_under(const struct network_policy *network, const struct network_policy *most)
{
    for (size_t i = 0; i < network->rule_count; i++) {
        const struct egress_rule *rule = &network->rules[i];
        uint16_t port = rule->any_port ? 9 : rule->port_count ? rule->ports[0] : 443;
        for (const struct host_pattern *host = rule->hosts;
             host && host < rule->hosts + rule->host_count; host++) {
            AUTO_FREE char *name =
                heap_format("%s%s", host->kind == PATTERN_SUFFIX ? "any." : "", host->name ?: "");
            bool is_range = host->kind == PATTERN_RANGE;
            if (is_range && !network_rule_for_address(network, host->address, port))
                continue;
            MILESTONE("a rule fits under a ceiling");
            PROPERTY(is_range ? network_rule_for_address(most, host->address, port)
                              : network_rule_for_name(most, name, port),
                     "a policy under a ceiling reaches nothing that the ceiling does not");
        }
    }
}

static void check_ceiling(const struct policy *policy, struct cursor text,
                          struct tripwire_policy *imposed)
{
    AUTO_FREE char *copy = NULL;
    struct error error;
    write_file("ceiling.ini", text);
    if (!ceiling_check("ceiling.ini", true, policy, &copy, imposed, &error))
        return;
    PROPERTY(policy->network.rule_count == 0 || has_section(text, "egress"),
             "a ceiling with no [egress] allows none");
    AUTO_POLICY struct policy most;
    if (policy_from(text, &most, &error))
        judge_under(&policy->network, &most.network);
}

void policy_try(struct cursor input)
{
    const uint8_t *feed = memchr(input.bytes, '\f', input.left);
    struct cursor text = cursor_part(&input, feed ? (size_t)(feed - input.bytes) : input.left);
    AUTO_POLICY struct policy policy;
    struct error error = {""};
    if (!policy_from(text, &policy, &error)) {
        PROPERTY(strstr(error.message, "p.ini"), "a refusal names the file");
        return;
    }
    struct machine machine = machine_for_policy(&policy, policy.input_count);
    struct tripwire_policy imposed = {0};
    judge_grants(&policy, &machine, text);
    judge_encoding(&policy.network);
    judge_carrying(&policy);
    if (feed)
        check_ceiling(&policy, cursor_over(feed + 1, input.left - 1), &imposed);
    else
        explain(&policy, &machine, &imposed);
    tripwire_policy_free(&imposed);
}
