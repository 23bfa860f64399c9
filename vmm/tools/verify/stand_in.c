#include "tools/verify/stand_in.h"

#include <string.h>
#include <sys/random.h>

#include "lib/base/text.h"
#include "tools/verify/checks.h"

#define TIME_LIMIT (600 * SECOND)

struct token token_new(void)
{
    struct token token;
    uint8_t bytes[sizeof token.text / 2];
    INVARIANT(getrandom(bytes, sizeof bytes, 0) == sizeof bytes);
    text_hex(token.text, bytes, sizeof bytes);
    return token;
}

static void *copy_of(const void *items, size_t count, size_t size)
{
    void *copy = heap_zeroed((count + 1) * size);
    return count > 0 ? memcpy(copy, items, count * size) : copy;
}

#define COPY_OF(items, count) copy_of(items, count, sizeof *(items))

static char *last_string(const struct stand_in *stand_in)
{
    return stand_in->strings.items[stand_in->strings.count - 1];
}

uint16_t port_to_try(const struct egress_rule *rule)
{
    enum { HTTPS_PORT = 443 };
    return rule->any_port || rule->port_count == 0 ? HTTPS_PORT : rule->ports[0];
}

static void replace_rule(struct stand_in *stand_in, size_t index)
{
    struct egress_rule *rule = &stand_in->policy.network.rules[index];
    list_add_format(&stand_in->strings, "rule-%zu." STAND_IN_DOMAIN, index + 1);
    stand_in->hosts[index] =
        (struct host_pattern){.kind = PATTERN_NAME, .name = last_string(stand_in)};
    /* The survey speaks no TLS, and requests are judged by the same code with it or without. */
    enum rule_protocol protocol = rule_protocol_on(rule, port_to_try(rule));
    rule->protocol = protocol == PROTOCOL_TLS ? PROTOCOL_HTTP : protocol;
    rule->anyones = NULL;
    rule->hosts = &stand_in->hosts[index];
    rule->host_count = 1;
    rule->is_public = false;
    rule->dial_host = "127.0.0.1";
    rule->dial_port = stand_in->listeners.items[index].port;
    rule->send = 0;
}

static bool replace_secret(struct stand_in *stand_in, size_t index)
{
    struct policy_secret *secret = &stand_in->policy.network.secrets[index];
    list_add_format(&stand_in->strings, "CORDON_VERIFY_SECRET_%zu", index + 1);
    secret->variable = last_string(stand_in);
    secret->file = NULL;
    return setenv(secret->variable, token_new().text, true) == 0;
}

bool stand_in_open(struct stand_in *stand_in, const struct policy *real, struct error *error)
{
    *stand_in = (struct stand_in){.policy = *real};
    struct policy *policy = &stand_in->policy;
    struct network_policy *network = &policy->network;
    network->proxy = (struct proxy){0};
    policy->output_count = 0;
    policy->output_limit = MIB;
    policy->time_limit = TIME_LIMIT;
    network->rules = COPY_OF(network->rules, network->rule_count);
    network->secrets = COPY_OF(network->secrets, network->secret_count);
    stand_in->hosts = heap_zeroed((network->rule_count + 1) * sizeof *stand_in->hosts);

    /* They stay, since a machine that is watched, or may be frozen, is built for that. */
    policy->tripwires.wires = COPY_OF(policy->tripwires.wires, policy->tripwires.wire_count);
    for (size_t i = 0; i < policy->tripwires.wire_count; i++) {
        policy->tripwires.wires[i].count = UINT32_MAX;
        policy->tripwires.wires[i].notify = NULL;
    }

    if (!listeners_open(&stand_in->listeners, network->rule_count + 1, error))
        return false;
    for (size_t i = 0; i < network->rule_count; i++)
        replace_rule(stand_in, i);
    for (size_t i = 0; i < network->secret_count; i++)
        if (!replace_secret(stand_in, i))
            return fail_errno(error, "cannot make up a secret");
    return true;
}

void stand_in_close(struct stand_in *stand_in)
{
    listeners_close(&stand_in->listeners);
    free(stand_in->policy.network.rules);
    free(stand_in->policy.network.secrets);
    free(stand_in->policy.tripwires.wires);
    free(stand_in->hosts);
    string_list_free(&stand_in->strings);
}
