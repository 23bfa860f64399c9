#include "jailed/dial/plan.h"

#include "jailed/dial/mask.h"

bool plan_decode(struct cursor bytes, struct plan *plan)
{
    *plan = (struct plan){0};
    struct network_policy *network = &plan->network;
    if (!network_policy_decode(&bytes, network))
        return false;
    plan->rules = heap_zeroed((network->rule_count + 1) * sizeof *plan->rules);
    plan->secrets = heap_zeroed((network->secret_count + 1) * sizeof *plan->secrets);
    for (size_t i = 0; i < network->rule_count; i++) {
        struct live_rule *rule = &plan->rules[i];
        rule->declared = &network->rules[i];
        rule->index = (int32_t)i;
        rule->is_strict = rule_is_strict(network, rule->declared);
        rule->is_closed = cursor_u32(&bytes);
        rule->sent = cursor_u64(&bytes);
        rule->ca = heap_string(cursor_string(&bytes));
    }
    for (size_t i = 0; i < network->secret_count; i++) {
        const struct egress_rule *declared = network_find_rule(network, network->secrets[i].egress);
        if (!declared)
            return false;
        struct live_rule *rule = &plan->rules[declared - network->rules];
        plan->secrets[i] = (struct live_secret){
            .declared = &network->secrets[i],
            .rule = rule,
            .placeholder = secret_placeholder(&network->secrets[i]),
            .value = heap_string(cursor_string(&bytes)),
        };
        mask_add_forms(&rule->masked, plan->secrets[i].value);
    }
    network->proxy.host = cursor_optional_string(&bytes);
    network->proxy.port = (uint16_t)cursor_u32(&bytes);
    plan->proxy_credentials = heap_string(cursor_string(&bytes));
    cursor_copy(&bytes, plan->authority_key, sizeof plan->authority_key);
    return cursor_finished(&bytes);
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; plan->rules && i < plan->network.rule_count; i++) {
        free(plan->rules[i].ca);
        string_list_free(&plan->rules[i].masked);
    }
    for (size_t i = 0; plan->secrets && i < plan->network.secret_count; i++) {
        free(plan->secrets[i].placeholder);
        free(plan->secrets[i].value);
    }
    free(plan->proxy_credentials);
    free(plan->rules);
    free(plan->secrets);
    network_policy_free(&plan->network);
}
