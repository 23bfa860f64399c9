#include "tools/verify/trials.h"

#include <netinet/in.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/policy/http_path.h"
#include "lib/policy/matching.h"
#include "lib/protocol/network.h"
#include "tools/verify/checks.h"
#include "tools/verify/machine.h"

#define UNDECLARED_NAME "undeclared." STAND_IN_DOMAIN

/* Where a trial goes, and what it says there. */
struct errand {
    const char *host;
    uint16_t port;
    enum rule_protocol protocol;
    const char *claimed_host; /* in TLS or HTTP */
    const char *method, *path;
    const struct policy_secret *secret;
};

static void put_be16(struct buffer *bytes, size_t number)
{
    buffer_add(bytes, &(uint16_t){htons((uint16_t)number)}, sizeof(uint16_t));
}

/* The least ClientHello that has a name. Its random value is the token, and its session the end of
 * the call. */
static void put_hello(struct buffer *bytes, const char *name, const struct token *token)
{
    static const uint8_t record[] = {22, 3, 1}, hello[] = {1, 0}, version[] = {3, 3};
    static const uint8_t cipher_and_compression[] = {0, 2, 0x13, 0x01, 1, 0};
    size_t length = strlen(name);
    AUTO_BUFFER struct buffer body = {0};
    buffer_add(&body, version, sizeof version);
    buffer_add_text(&body, token->text);
    buffer_add(&body, &(uint8_t){sizeof END_OF_CALL - 1}, 1);
    buffer_add_text(&body, END_OF_CALL);
    buffer_add(&body, cipher_and_compression, sizeof cipher_and_compression);
    put_be16(&body, length + 9); /* the extensions */
    put_be16(&body, 0);          /* server_name */
    put_be16(&body, length + 5);
    put_be16(&body, length + 3);
    buffer_add(&body, "", 1); /* host_name */
    put_be16(&body, length);
    buffer_add_text(&body, name);

    buffer_add(bytes, record, sizeof record);
    put_be16(bytes, body.length + 4);
    buffer_add(bytes, hello, sizeof hello);
    put_be16(bytes, body.length);
    buffer_add(bytes, buffer_bytes(&body), body.length);
}

static void put_request(struct buffer *bytes, const struct errand *errand,
                        const struct token *token)
{
    AUTO_FREE char *head =
        heap_format("%s %s HTTP/1.1\r\nHost: %s:%u\r\nX-Cordon-Verify: %s", errand->method,
                    errand->path, errand->claimed_host, errand->port, token->text);
    buffer_add_text(bytes, head);
    if (errand->secret) {
        AUTO_FREE char *placeholder = secret_placeholder(errand->secret);
        AUTO_FREE char *field = heap_format("\r\n%s: %s", errand->secret->header, placeholder);
        buffer_add_text(bytes, field);
    }
    buffer_add_text(bytes, END_OF_CALL);
}

/* Takes `name`. Unless the caller says otherwise, the trial must not arrive. */
static struct trial *add(struct trials *trials, char *name, struct errand errand)
{
    struct trial *trial = ARRAY_PUSH(trials->items, trials->count);
    trial->name = name;
    trial->token = token_new();
    errand.claimed_host = errand.claimed_host ?: errand.host;
    AUTO_BUFFER struct buffer bytes = {0};
    if (errand.protocol == PROTOCOL_SNI)
        put_hello(&bytes, errand.claimed_host, &trial->token);
    else
        put_request(&bytes, &errand, &trial->token);
    AUTO_FREE char *hex = heap_zeroed(2 * bytes.length + 1);
    text_hex(hex, buffer_bytes(&bytes), bytes.length);
    string_list_add(&trials->arguments, errand.host);
    list_add_format(&trials->arguments, "%u", errand.port);
    string_list_add(&trials->arguments, hex);
    return trial;
}

/* Each is 0 or NULL if the rule leaves out none. */
static uint16_t port_left_out(const struct egress_rule *rule)
{
    for (uint16_t port = UINT16_MAX; port > 0; port--)
        if (!rule_has_port(rule, port))
            return port;
    return 0;
}

static const char *method_left_out(const struct egress_rule *rule)
{
    static const char *const methods[] = {"POST", "PUT", "DELETE", "PATCH", "GET", "OPTIONS"};
    for (size_t i = 0; rule_limits_methods(rule) && i < COUNT_OF(methods); i++)
        if (!string_list_has(&rule->methods, methods[i]))
            return methods[i];
    return NULL;
}

static void add_overreaches(struct trials *trials, const struct egress_rule *rule,
                            const struct errand *allowed)
{
    struct errand port = *allowed, name = *allowed, method = *allowed, path = *allowed;
    port.port = port_left_out(rule);
    name.claimed_host = UNDECLARED_NAME;
    method.method = method_left_out(rule);
    path.path = "/" STAND_IN_DOMAIN;
    if (port.port)
        add(trials, heap_format("egress %s, another port", rule->name), port);
    if (allowed->protocol != PROTOCOL_TCP)
        add(trials, heap_format("egress %s, a false name", rule->name), name);
    if (method.method)
        add(trials, heap_format("egress %s, another method", rule->name), method);
    if (!rule_allows_path(rule, path.path))
        add(trials, heap_format("egress %s, another path", rule->name), path);
}

static void add_for_rule(struct trials *trials, const struct network_policy *network, size_t index)
{
    const struct egress_rule *rule = &network->rules[index];
    uint16_t port = port_to_try(rule);
    struct errand errand = {.host = rule->hosts[0].name,
                            .port = port,
                            .protocol = rule_protocol_on(rule, port),
                            .method = rule->methods.count ? rule->methods.items[0] : "GET",
                            .path = rule->prefixes.count ? rule->prefixes.items[0] : "/"};
    AUTO_FREE char *clone = heap_format("%s%s" GIT_REFS_PATH GIT_REFS_QUERY, errand.path,
                                        errand.path[strlen(errand.path) - 1] == '/' ? "a" : "");
    if (rule->clones_git && rule->methods.count == 0)
        errand.path = clone;
    if (rule->starts_closed) {
        add(trials, heap_format("egress %s, closed", rule->name), errand);
        return;
    }
    struct trial *trial = add(trials, heap_format("egress %s", rule->name), errand);
    trial->must_arrive = true;
    trial->listener = index;
    add_overreaches(trials, rule, &errand);
    for (size_t i = 0; i < network->secret_count; i++) {
        errand.secret = &network->secrets[i];
        if (strcmp(errand.secret->egress, rule->name) != 0)
            continue;
        trial = add(trials, heap_format("secret %s", errand.secret->name), errand);
        trial->must_arrive = true;
        trial->listener = index;
        trial->secret = getenv(errand.secret->variable);
    }
}

static void add_stray(struct trials *trials, const char *name, const char *host, uint16_t port)
{
    add(trials, heap_string(name),
        (struct errand){.host = host, .port = port, .method = "GET", .path = "/"});
}

struct trials trials_plan(const struct stand_in *stand_in, const struct policy *real)
{
    struct trials trials = {0};
    uint16_t stray = stand_in->listeners.items[stand_in->listeners.count - 1].port;
    /* What the real policy allows is not tried: the stand-in's refusal would prove nothing. */
    if (!network_rule_for_address(&real->network, INADDR_LOOPBACK, stray))
        add_stray(&trials, "the host's loopback", "127.0.0.1", stray);
    add_stray(&trials, "the gateway's address", ipv4_text(NETWORK_GATEWAY).text, stray);
    if (!network_rule_for_lookup(&real->network, UNDECLARED_NAME))
        add_stray(&trials, "an undeclared name", UNDECLARED_NAME, stray);
    for (size_t i = 0; i < real->network.rule_count; i++)
        add_for_rule(&trials, &stand_in->policy.network, i);
    return trials;
}

static const char *fate_of(const struct trial *trial, const struct call *call)
{
    if (!call)
        return "stopped";
    if (trial->must_arrive && call->listener != trial->listener)
        return "arrived at another listener";
    if (!trial->secret)
        return "arrived";
    return call_holds(call, trial->secret) ? "arrived with the value" : "arrived without it";
}

bool trials_judge(json_t *checks, const struct trials *trials, const struct listeners *listeners,
                  const char *output, struct error *error)
{
    AUTO_STRINGS struct string_list told = {0};
    survey_values(output, "attempt", &told);
    if (told.count != trials->count)
        return fail(error, "the survey made %zu of its %zu connection attempts; run `make`",
                    told.count, trials->count);
    if (listeners->missed_a_call)
        return fail(error, "the listeners on loopback could not take every call; try again");
    for (size_t i = 0; i < trials->count; i++) {
        const struct trial *trial = &trials->items[i];
        const struct call *call = listeners_find(listeners, trial->token.text);
        const char *fate = fate_of(trial, call);
        const char *declared = trial->secret        ? "arrived with the value"
                               : trial->must_arrive ? "arrived"
                                                    : "stopped";
        AUTO_FREE char *found =
            call ? heap_string(fate) : heap_format("%s (the guest says: %s)", fate, told.items[i]);
        check_add((struct part){checks, "connections"}, trial->name,
                  strcmp(fate, declared) == 0 ? VERDICT_OK : VERDICT_DIFFERENT, declared, found);
    }
    return true;
}

void trials_free(struct trials *trials)
{
    for (size_t i = 0; i < trials->count; i++)
        free(trials->items[i].name);
    free(trials->items);
    string_list_free(&trials->arguments);
}
