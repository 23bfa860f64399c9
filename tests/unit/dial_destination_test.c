/* Where the dialling half would go. No address here is ever dialled. */
#include "jailed/dial/destination.h"
#include "jailed/dial/secrets.h"
#include "policy_text.h"

#define AUTO_PLAN __attribute__((cleanup(plan_free)))

/* No proxy, and no key. */
static void put_plan_ending(struct buffer *bytes)
{
    buffer_put_string(bytes, "");
    buffer_put_u32(bytes, 0);
    buffer_put_string(bytes, "");
    buffer_add(bytes, (uint8_t[GATEWAY_CA_KEY_SIZE]){0}, GATEWAY_CA_KEY_SIZE);
}

static struct plan plan_of(const char *text)
{
    AUTO_POLICY struct policy policy = parse(text);
    AUTO_BUFFER struct buffer bytes = {0};
    network_policy_encode(&policy.network, &bytes);
    for (size_t i = 0; i < policy.network.rule_count; i++) {
        buffer_put_u32(&bytes, false);
        buffer_put_u64(&bytes, 0);
        buffer_put_string(&bytes, "");
    }
    for (size_t i = 0; i < policy.network.secret_count; i++)
        buffer_put_string(&bytes, "real");
    put_plan_ending(&bytes);
    struct plan plan;
    cr_assert(plan_decode(cursor_over(buffer_bytes(&bytes), bytes.length), &plan));
    return plan;
}

static bool decide(struct destination *destination, const struct plan *plan)
{
    struct dial_request request = {.address = NETWORK_MADE_UP, .port = 443, .name = "a.test"};
    struct refusal refusal;
    return destination_decide(destination, plan, &request, &refusal);
}

#define NAMED "[egress a]\nhost = a.test\n"
#define PUBLIC "[egress a]\npublic = yes\n"

Test(destination, is_barred_from_special_and_own_addresses_unless_they_are_spelled_out)
{
    static const struct {
        const char *policy, *address;
        bool is_barred;
    } cases[] = {
        {NAMED, "11.0.0.2", false},
        {NAMED, "2a00::2", false},
        {NAMED, "10.0.0.2", true},
        {NAMED, "169.254.169.254", true},
        {NAMED, "198.19.0.1", true},
        {NAMED, "::1", true},
        {NAMED, "64:ff9b::a00:2", true},
        {NAMED, "11.0.0.1", true},
        {NAMED, "2a00::1", true},
        {NAMED "host = 10.0.0.0/8", "10.0.0.2", false},
        {NAMED "host = 10.0.0.0/8", "10.0.0.1", true},
        {NAMED "host = 11.0.0.0/24", "11.0.0.1", true},
        {NAMED "host = 11.0.0.1", "11.0.0.1", false},
        {NAMED "[egress b]\nhost = 10.0.0.2", "10.0.0.2", true},
        {PUBLIC, "11.0.0.2", false},
        {PUBLIC, "11.0.0.1", true},
        {PUBLIC, "10.0.0.2", true},
        {PUBLIC "[egress b]\nhost = 11.0.0.0/24\nstart = closed", "11.0.0.2", true},
    };
    struct ip_address own[3], address;
    cr_assert(ip_address_parse("11.0.0.1", &own[0]) && ip_address_parse("10.0.0.1", &own[1]) &&
              ip_address_parse("2a00::1", &own[2]));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_PLAN struct plan plan = plan_of(cases[i].policy);
        struct destination destination;
        cr_assert(decide(&destination, &plan) && ip_address_parse(cases[i].address, &address));
        bool is_barred =
            destination_bars(&destination, &address, &(struct address_list){own, COUNT_OF(own)});
        cr_assert(is_barred == cases[i].is_barred, "%s by\n%s", cases[i].address, cases[i].policy);
    }
}

Test(destination, keeps_a_secret_and_its_checks_though_the_policy_reader_slipped)
{
    AUTO_PLAN struct plan plan = plan_of(NAMED "[secret KEY]\nfrom = env:KEY\negress = a");
    struct http_field field = {"Authorization", plan.secrets[0].placeholder};
    struct destination destination;
    cr_assert(decide(&destination, &plan));
    AUTO_FREE char *encrypted = secrets_fill_in(&destination, &field);
    cr_assert_str_eq(encrypted, "real");

    plan.network.rules[0].protocol = PROTOCOL_HTTP;
    cr_assert(decide(&destination, &plan));
    AUTO_FREE char *plain = secrets_fill_in(&destination, &field);
    cr_assert_str_eq(plain, field.value);

    plan.network.rules[0].protocol = PROTOCOL_TCP;
    cr_assert(!decide(&destination, &plan));
}
