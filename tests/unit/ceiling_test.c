#include <ifaddrs.h>
#include <unistd.h>

#include "lib/policy/addresses.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/hosts.h"
#include "lib/policy/matching.h"
#include "policy_text.h"

TestSuite(ceiling, .init = enter_scratch_folder, .fini = leave_scratch_folder);

#define API "[egress api]\nhost = api.example.com\n"
#define WEB "[egress web]\npublic = yes\nport = any\n"

static struct error error;

static bool fits(const char *policy_text, const char *ceiling)
{
    put_file("ceiling.ini", ceiling);
    AUTO_POLICY struct policy policy = parse(policy_text);
    AUTO_FREE char *text = NULL;
    bool good = ceiling_check("ceiling.ini", false, &policy, &text, NULL, &error);
    cr_assert(!good || strcmp(text, ceiling) == 0);
    return good;
}

/* A policy, a ceiling, and a part of the refusal or NULL. */
static void assert_cases(const char *const cases[][3], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        cr_assert(fits(cases[i][0], cases[i][1]) == !cases[i][2], "%s\nunder:\n%s\nlast said: %s",
                  cases[i][0], cases[i][1], error.message);
        if (cases[i][2])
            assert_contains(error.message, cases[i][2]);
    }
}

Test(ceiling, only_the_operators_may_be_missing_or_have_a_host_section)
{
    AUTO_POLICY struct policy policy = parse(WEB);
    AUTO_FREE char *text = NULL;
    cr_assert(ceiling_check("ceiling.ini", true, &policy, &text, NULL, &error) && !text);
    cr_assert(!ceiling_check("ceiling.ini", false, &policy, &text, NULL, &error));
    cr_assert(symlink("nowhere", "dangling.ini") == 0 &&
              !ceiling_check("dangling.ini", true, &policy, &text, NULL, &error));
    cr_assert(!fits(WEB, WEB "[host]\nwaive = landlock\nbind = /srv"));
    assert_contains(error.message, "ceiling.ini:4: [host] counts only in /etc/cordon/ceiling.ini");
    cr_assert(ceiling_check("ceiling.ini", true, &policy, &text, NULL, &error) && text);
}

Test(ceiling, caps_the_rates_and_takes_no_rate_for_the_highest)
{
    static const char *const cases[][3] = {
        {"[limits]\ndisk_rate = 1M/s\ndisk_iops = 50", "[limits]\ndisk_rate = 1M\ndisk_iops = 50"},
        {"", "[limits]\ndisk_rate = 1M", "disk_rate = none is above the ceiling"},
        {"[limits]\ndisk_rate = 2M", "[limits]\ndisk_rate = 1M",
         "write `disk_rate = 1M/s` or less"},
        {"[limits]\ndisk_iops = 51", "[limits]\ndisk_iops = 50", "write `disk_iops = 50` or less"},
        {"", "[limits]\nnetwork_rate = 1M"},
        {"[link db]", "[limits]\nnetwork_rate = 1M", "network_rate = none is above"},
    };
    assert_cases(cases, COUNT_OF(cases));
}

Test(ceiling, the_empty_policy_can_be_made_to_fit)
{
    AUTO_POLICY struct policy policy = parse("");
    AUTO_FREE char *text = NULL;
    put_file("ceiling.ini", "[machine]\nmemory = 128M\ndisk = 1G\n[limits]\ndisk_iops = 50");
    cr_assert(ceiling_fit("ceiling.ini", &policy, &error) &&
              ceiling_check("ceiling.ini", true, &policy, &text, NULL, &error));
}

Test(ceiling, caps_the_machine_and_refuses_what_it_cannot_enforce)
{
    static const char *const cases[][3] = {
        {"[machine]\ncpus = 64\n[link db]", ""},
        {"[machine]\ncpus = 2\nmemory = 1G", "[machine]\ncpus = 2\nmemory = 1G\ndisk = 8G"},
        {"[machine]\ncpus = 3", "[machine]\ncpus = 2", "p.ini: cpus = 3 is above the ceiling in"},
        {"", "[machine]\nmemory = 256M", "write `memory = 256M` or less"},
        {"", "[machine]\ndisk = 1G", "disk = 8G is above"},
        {"", "[machine]\nimage = cordon/base", "has no key `image`"},
        {"", "[tripwire leak]", "[tripwire leak] has no `when`"},
        {"", "[egress all]", "ceiling.ini:1: [egress all] has no `host`"},
    };
    assert_cases(cases, COUNT_OF(cases));
}

Test(ceiling, each_rule_fits_inside_one_of_its_own_on_every_key)
{
    static const char *const cases[][3] = {
        {API, "", "p.ini:1: [egress api] is above the ceiling in ceiling.ini: no rule there has"},
        {API, WEB},
        {API, "[egress a]\nhost = *.example.com"},
        {"[egress a]\nhost = *.example.com", API, "has *.example.com on port 443"},
        {WEB, "[egress a]\nhost = *.example.com\nport = any", "has every public host"},
        {"[egress a]\nhost = 10.1.0.0/16", "[egress a]\nhost = 10.0.0.0/8"},
        {"[egress a]\nhost = 10.0.0.0/8", "[egress a]\nhost = 10.0.0.0/9", "has 10.128.0.0"},
        {"[egress a]\nhost = 172.0.0.0/8", "[egress a]\nhost = 172.0.0.0/12", "has 172.32.0.0"},
        {"[egress a]\nhost = 10.1.2.3", WEB, "has 10.1.2.3"},
        {"[egress a]\nhost = 169.254.169.254", "[egress a]\nhost = 169.0.0.0/8", "no rule there"},
        {API "port = any", API "port = 80\nport = 443\nport = 1", "on port 2"},
        {API "protocol = tcp", API, "keep to that rule's `protocol`"},
        {API "port = 22\nprotocol = tls", WEB},
        {API "address = 127.0.0.1:22", WEB, "`address`"},
        {API "address = 127.0.0.1:22", API "address = 127.0.0.1", "`address`"},
        {API "address = 127.0.0.1:443", API "address = 127.0.0.1"},
        {API, API "address = 127.0.0.1", "`address`"},
        {API "ca = own.pem", API, "`ca`"},
        {API "ca = own.pem", API "ca = own.pem", "`ca`"},
        {API "ca = own.pem", API "ca = /home/./own.pem"},
        {API, API "method = GET", "`method`"},
        {API "method = GET\nmethod = PUT", API "method = GET", "`method`"},
        {API "method = GET\nprefix = /v1/a", API "method = GET\nmethod = PUT\nprefix = /v1/"},
        {API "prefix = /v1", API "prefix = /v1/", "`prefix`"},
        {API "prefix = /v1/..%2f", API "prefix = /v1/", "`prefix`"},
        {API, API "send = 1M", "`send`"},
        {API "send = 2M", API "send = 1M", "`send`"},
        {API, API "start = closed", "`start`"},
        {API "host = b.test", API "[egress b]\nhost = b.test", "fits inside no one rule"},
    };
    assert_cases(cases, COUNT_OF(cases));
}

#define PROXY "[proxy]\naddress = proxy.test:3128\n"

Test(ceiling, knows_which_kinds_of_rule_are_wider)
{
    static const char *const cases[][3] = {
        {API "protocol = sni", API, "`protocol`"},
        {API, API "protocol = sni"},
        {API, WEB},
        {API "protocol = sni", WEB},
        {API "protocol = tcp", API "protocol = sni", "`protocol`"},
        {API "access = read", API "method = GET\nmethod = HEAD"},
        {API "method = GET", API "access = read"},
        {API "access = git-clone", API "access = read", "`method`"},
        {API "access = git-clone", API "method = GET\nmethod = POST"},
        {API "access = git-clone", API "access = git-clone"},
        {API "access = git-clone", API},
        {API "method = POST", API "access = git-clone", "`access`"},
        {API, API "access = git-clone", "`access`"},
        {API "access = git-clone\nmethod = PUT", API "access = git-clone", "`access`"},
        {API "method = GET\nwebsocket = yes", API "method = GET", "`websocket`"},
        {API, API "websocket = no", "`websocket`"},
        {API "method = GET\nwebsocket = yes", API},
        {API PROXY, API, "p.ini:3: [proxy] is above the ceiling"},
        {API PROXY, API "[proxy]\naddress = proxy.test:80", "give it the `address`"},
        {API PROXY "credentials = env:MINE", API PROXY},
        {API, API PROXY},
    };
    assert_cases(cases, COUNT_OF(cases));
}

Test(ceiling, a_wide_rule_does_not_pass_a_stricter_one_inside_it)
{
    static const char *const cases[][3] = {
        {API, WEB API "method = GET", "falls under its [egress api], on line 4"},
        {WEB, WEB API "method = GET", "api.example.com on port 443 falls under"},
        {"[egress a]\nhost = *.example.com", WEB API "method = GET", "`method`"},
        {"[egress a]\nhost = 10.0.0.0/8",
         "[egress a]\nhost = 10.0.0.0/8\n[egress b]\nhost = 10.9.9.0/24\nstart = closed",
         "`start`"},
        {WEB API "method = GET", WEB API "method = GET"},
    };
    assert_cases(cases, COUNT_OF(cases));
}

Test(ceiling, splitting_a_rule_does_not_multiply_its_send)
{
    static const char policy[] = API "send = 1M\n[egress b]\nhost = b.example.com\nsend = 1M";
    cr_assert(fits(policy, WEB "send = 2M") && !fits(policy, WEB "send = 1.5M"));
    assert_contains(error.message, "p.ini:4: [egress b] is above");
}

Test(ceiling, only_one_that_spells_out_the_hosts_own_address_lets_a_policy_do_so)
{
    struct ifaddrs *interfaces;
    struct host_pattern own = {.kind = PATTERN_RANGE, .bits = 32};
    cr_assert(getifaddrs(&interfaces) == 0);
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        const struct sockaddr_in *address = (const struct sockaddr_in *)each->ifa_addr;
        if (address && address->sin_family == AF_INET &&
            address_bits_needed(ntohl(address->sin_addr.s_addr)) < 32)
            own.address = ntohl(address->sin_addr.s_addr);
    }
    freeifaddrs(interfaces);
    if (!own.address)
        cr_skip_test("this host has no address that a range could take in");
    AUTO_FREE char *host = host_pattern_text(&own);
    AUTO_FREE char *alone = heap_format("[egress a]\nhost = %s", host);
    AUTO_FREE char *range =
        heap_format("[egress a]\nhost = %.*s.0/24", (int)(strrchr(host, '.') - host), host);
    cr_assert(fits(alone, alone) && fits(range, range) && !fits(alone, range));
    assert_contains(error.message, "is this host's own");
}

static void write_rules(struct buffer *text)
{
    for (uint64_t count = 1 + random_below(3); count > 0; count--) {
        AUTO_FREE char *rule = heap_format(
            "[egress r%d]\n%s\n%s\n%s\n", (int)count,
            RANDOM_OF("public = yes", "host = *.a.test", "host = *.b.a.test", "host = b.a.test",
                      "host = c.b.a.test", "host = 172.0.0.0/8", "host = 172.16.0.0/12",
                      "host = 172.16.0.0/24", "host = 172.32.0.0/11"),
            RANDOM_OF("", "port = any", "port = any", "port = 80"),
            RANDOM_OF("", "", "start = closed"));
        buffer_add_text(text, rule);
    }
}

static bool is_above(const struct egress_rule *rule, const struct egress_rule *cap, uint16_t port)
{
    return rule && (!cap || (cap->starts_closed && !rule->starts_closed) ||
                    (port == 443 && rule->is_public && !cap->is_public));
}

static bool some_connection_is_above(const struct network_policy *network,
                                     const struct network_policy *caps)
{
    static const char *const names[] = {"z.test",   "a.test",     "z.a.test",
                                        "b.a.test", "z.b.a.test", "c.b.a.test"};
    static const uint16_t ports[] = {22, 80, 443};
    bool above = false;
    for (const uint16_t *port = ports; port < ports + COUNT_OF(ports); port++) {
        for (size_t i = 0; i < COUNT_OF(names); i++)
            above |= is_above(network_rule_for_name(network, names[i], *port),
                              network_rule_for_name(caps, names[i], *port), *port);
        for (uint32_t address = 0xabf80007; address < 0xad100000; address += 0x80000)
            above |= is_above(network_rule_for_address(network, address, *port),
                              network_rule_for_address(caps, address, *port), *port);
    }
    return above;
}

Test(ceiling, a_policy_fits_itself_and_never_where_a_connection_would_be_above)
{
    int fitted = 0;
    for (int round = 0; round < 3000; round++) {
        AUTO_BUFFER struct buffer policy_text = {0};
        AUTO_BUFFER struct buffer ceiling_text = {0};
        write_rules(&policy_text);
        write_rules(&ceiling_text);
        const char *texts[] = {buffer_text(&policy_text), buffer_text(&ceiling_text)};
        AUTO_POLICY struct policy policy;
        AUTO_POLICY struct policy ceiling;
        bool has_tie = !parse_bytes(&policy, texts[0], strlen(texts[0]), &error);
        if (!parse_bytes(&ceiling, texts[1], strlen(texts[1]), &error) || has_tie)
            continue;
        cr_assert(fits(texts[0], texts[0]), "%s\nin:\n%s", error.message, texts[0]);
        bool good = fits(texts[0], texts[1]);
        fitted += good;
        cr_assert(some_connection_is_above(&policy.network, &ceiling.network)
                      ? !good
                      : good || strstr(error.message, "no one rule"),
                  "%s\nunder:\n%s", texts[0], texts[1]);
    }
    cr_assert(fitted > 100);
}
