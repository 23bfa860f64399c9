/* Frees what reading a policy's network has made. */
#include "lib/policy/network.h"

static void free_rule(struct egress_rule *rule)
{
    for (size_t i = 0; i < rule->host_count; i++)
        free(rule->hosts[i].name);
    free(rule->name);
    free(rule->hosts);
    free(rule->ports);
    free(rule->dial_host);
    free(rule->ca);
    string_list_free(&rule->methods);
    string_list_free(&rule->prefixes);
}

void proxy_free(struct proxy *proxy)
{
    free(proxy->host);
    free(proxy->credentials.variable);
    free(proxy->credentials.file);
    *proxy = (struct proxy){0};
}

void network_policy_free(struct network_policy *network)
{
    proxy_free(&network->proxy);
    for (size_t i = 0; i < network->rule_count; i++)
        free_rule(&network->rules[i]);
    for (size_t i = 0; i < network->link_count; i++) {
        free(network->links[i].name);
        free(network->links[i].host_name);
        string_list_free(&network->links[i].aliases);
        string_list_free(&network->links[i].pools);
    }
    for (size_t i = 0; i < network->secret_count; i++) {
        struct policy_secret *secret = &network->secrets[i];
        free(secret->name);
        free(secret->variable);
        free(secret->file);
        free(secret->egress);
        free(secret->header);
    }
    free(network->rules);
    free(network->links);
    free(network->secrets);
    *network = (struct network_policy){0};
}
