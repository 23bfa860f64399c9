#include <arpa/inet.h>

#include "lib/policy/hosts.h"
#include "lib/policy/matching.h"
#include "lib/policy/network_sections.h"
#include "policy_text.h"

#define RULE "[egress a]\nhost = a.test\n"
#define FIXED(n) "[link l" #n "]\naddress = 10.0." #n ".5/24\n"
#define SECRET "[secret KEY]\nfrom = env:KEY\negress = a\n"

static const char everything[] = "[egress Mirror]\n"
                                 "HOST = Mirror.Example.COM.\n"
                                 "host = *.cdn.example.com # and beneath\n"
                                 "host = '192.0.2.0/24'\n"
                                 "port = 443\nport = 8443\nprotocol = TLS\n"
                                 "address = [0::1]:9443\n"
                                 "method = get\nprefix = /%70ackages/./\n"
                                 "ca = ca.pem\nsend = 1 MB\nstart = Closed\n"
                                 "[egress web]\npublic = Yes\nport = Any\n"
                                 "[link db]\nname = App\n[link other]\n"
                                 "[secret KEY]\nfrom = env:REAL\negress = Mirror\n"
                                 "[secret KEY_2]\nfrom = file:keys/two\negress = Mirror\n"
                                 "header = X-Api-Key\n";

static void assert_has_everything(const struct network_policy *network)
{
    const struct egress_rule *rule = network->rules;
    cr_assert(network->rule_count == 2 && network->link_count == 2 && network->secret_count == 2);
    static const char *const hosts[] = {"mirror.example.com", "*.cdn.example.com", "192.0.2.0/24"};
    cr_assert(rule->host_count == COUNT_OF(hosts));
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        AUTO_FREE char *text = host_pattern_text(&rule->hosts[i]);
        cr_assert_str_eq(text, hosts[i]);
    }
    cr_assert(rule->port_count == 2 && rule->ports[1] == 8443 && rule->protocol == PROTOCOL_TLS &&
              rule->dial_port == 9443 && rule->send == MIB && rule->starts_closed);
    cr_assert_str_eq(rule->dial_host, "::1");
    cr_assert_str_eq(rule->methods.items[0], "GET");
    cr_assert_str_eq(rule->prefixes.items[0], "/packages/");
    cr_assert(rule[1].is_public && rule[1].any_port && !rule[1].dial_host &&
              !rule[1].starts_closed);
    cr_assert(rule_is_strict(network, rule) && !rule_is_strict(network, rule + 1));
    cr_assert(strcmp(network->links[0].host_name, "app") == 0 && !network->links[1].host_name);
    cr_assert_str_eq(network->secrets[0].header, "Authorization");
    cr_assert_str_eq(network->secrets[1].header, "X-Api-Key");
}

Test(network_policy, reads_every_key)
{
    AUTO_POLICY struct policy policy = parse(everything);
    assert_has_everything(&policy.network);
    cr_assert_str_eq(policy.network.rules[0].ca, "/home/ca.pem");
    cr_assert_str_eq(policy.network.secrets[0].variable, "REAL");
    cr_assert_str_eq(policy.network.secrets[1].file, "/home/keys/two");
}

Test(network_policy, reaches_the_gateway_whole_but_for_host_paths_and_variables)
{
    AUTO_POLICY struct policy policy = parse(everything);
    AUTO_BUFFER struct buffer bytes = {0};
    network_policy_encode(&policy.network, &bytes);
    cr_assert(!memmem(bytes.storage, bytes.length, "/home", 5) &&
              !memmem(bytes.storage, bytes.length, "REAL", 4));
    for (size_t size = 0; size <= bytes.length; size++) {
        struct network_policy decoded;
        struct cursor cursor = cursor_over(bytes.storage, size);
        cr_assert(network_policy_decode(&cursor, &decoded) == (size == bytes.length));
        if (size == bytes.length)
            assert_has_everything(&decoded);
        network_policy_free(&decoded);
    }
}

Test(network_policy, a_host_that_is_everything_odd_or_more_than_a_host_is_refused)
{
    static const char *const cases[][2] = {
        {"*", "`public = yes`"},
        {"*.*", "`public = yes`"},
        {"any", "`public = yes`"},
        {"*.test", "`public = yes`"},
        {"*.COM.", "`public = yes`"},
        {"0.0.0.0/0", "`public = yes`"},
        {"0.0.0.0", "`public = yes`"},
        {"128.0.0.0/1", "`public = yes`"},
        {"10.0.0.0/7", "`public = yes`"},
        {"::/0", "`public = yes`"},
        {"*example.com", "not the whole first label"},
        {"a.*.example.com", "not the whole first label"},
        {".example.com", "write *.example.com"},
        {"https://me:pw@a.test:8443/v1", "this is a URL; write `host = a.test`"},
        {"a.test:8443", "write `host = a.test` and `port = 8443`"},
        {"a.test/v1/", "write `host = a.test` and `prefix = /v1/`"},
        {"a.test, b.test", "a line of its own"},
        {"2001:db8::1", "a guest has only IPv4"},
        {"b\u00fccher.test", "xn--"},
        {"a..test", "not a host's name"},
        {"a.test%lo", "not a host's name"},
        {"0x7f000001", "not a host's name"},
        {"127.1", "four numbers"},
        {"192.0.2.010", "no leading zeros"},
        {"192.0.2.*", "192.0.2.0/24"},
        {"192.0.2.0/33", "not a range"},
        {"192.0.2.0/", "not a range"},
        {"192.0.2.7/24", "write 192.0.2.7 or 192.0.2.0/24"},
        {"198.19.0.1", "the guest's own network"},
        {"198.0.0.0/8", "the guest's own network"},
        {"224.0.0.1", "no one host's address"},
        {"127.0.0.0/8", "loopback, which no range reaches"},
        {"169.254.0.0/16", "link-local, which no range reaches"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = heap_format("[egress a]\nhost = %s", cases[i][0]);
        assert_refused(text, "p.ini:2: host: ");
        assert_refused(text, cases[i][1]);
    }
}

Test(network_policy, what_cannot_be_enforced_as_written_is_refused)
{
    static const char *const cases[][2] = {
        {"[egress a]", "p.ini:1: [egress a] has no `host`"},
        {"[egress a]\npublic = no\nport = any", "has no `host`"},
        {"[egress a]\npublic = maybe", "write yes or no"},
        {RULE "public = yes", "has both `host` and `public = yes`"},
        {RULE "port = 80, 443", "a line of its own"},
        {RULE "port = 0", "not a TCP port"},
        {RULE "port = any\nport = 80", "both `any` and a number"},
        {RULE "protocol = udp", "write tls"},
        {RULE "address = localhost:80", "write it in numbers"},
        {RULE "address = 127.0.0.1:0", "write it in numbers"},
        {RULE "address = [::1", "write it in numbers"},
        {RULE "address = fe80::1%lo", "write it in numbers"},
        {RULE "address = 0.0.0.0:80", "no one host's address"},
        {RULE "address = [::]:80", "no one host's address"},
        {RULE "address = ::ffff:127.0.0.1", "in disguise"},
        {RULE "address = 198.18.0.1", "the guest's own network"},
        {RULE "method = GET, POST", "a line of its own"},
        {RULE "method = connect", "a tunnel"},
        {RULE "prefix = v1/", "not the start of a URL's path"},
        {RULE "prefix = /v1?key=1", "not the start of a URL's path"},
        {RULE "prefix = /v1/..", "not the start of a URL's path"},
        {RULE "prefix = /v1/*", "end it before that"},
        {RULE "prefix = /a,/b", "looks like a list"},
        {RULE "send = 100", "has no unit"},
        {RULE "start = later", "write open or closed"},
        {RULE "port = 443\nport = 8443\nmethod = GET", "on some port it is plain TCP"},
        {RULE "port = any\nprefix = /", "on some port it is plain TCP"},
        {RULE "protocol = tcp\nprefix = /", "on some port it is plain TCP"},
        {"[link db]\nname = 10.0.0.1", "not a host's name"},
        {"[link db]\nname = LocalHost", "choose another name"},
        {"[link db]\nalias = store\nalias = two words", "not a host's name"},
        {"[link db]\npool = localhost", "choose another name"},
        {"[link db]\naddress = 10.0.0.5", "not an address with its subnet"},
        {"[link db]\naddress = 10.0.0.5/31", "not an address with its subnet"},
        {"[link db]\naddress = 10.0.0.5/7", "not an address with its subnet"},
        {"[link db]\naddress = 10.0.0.0/24", "first or last address"},
        {"[link db]\naddress = 10.0.0.255/24", "first or last address"},
        {"[link db]\naddress = 127.0.0.5/24", "the guest's loopback"},
        {"[link db]\naddress = 198.18.0.3/24", "the guest's own network"},
        {"[link db]\naddress = 198.0.0.3/8", "the guest's own network"},
        {"[link db]\naddress = 224.0.0.3/24", "no one host's address"},
        {"[link a]\naddress = 10.0.0.5/8\n[link b]\naddress = 10.1.0.5/24", "[link b] overlap"},
        {RULE "host = 10.0.0.9\n[link b]\naddress = 10.0.0.5/24", "a host of [egress a]"},
        {RULE "host = 10.0.0.0/8\n[link b]\naddress = 10.1.0.5/24", "a host of [egress a]"},
        {FIXED(1) FIXED(2) FIXED(3) FIXED(4) FIXED(5) FIXED(6) FIXED(7) FIXED(8) FIXED(9),
         "p.ini:17: at most 8 links"},
        {"[machine]\nhostname = two words", "not a host's name"},
        {"[machine]\nhostname = a123456789.a123456789.a123456789.a123456789.a123456789.a123456789",
         "too long for Linux"},
        {"[secret my-key]", "cannot be a variable"},
        {RULE "[secret KEY]\negress = a", "p.ini:3: [secret KEY] has no `from`"},
        {RULE "[secret KEY]\nfrom = env:KEY", "has no `egress`"},
        {RULE "[secret KEY]\nfrom = env:$KEY", "write env:NAME or file:PATH"},
        {SECRET, "a secret grants no host"},
        {RULE SECRET "header = X-Api-Key: 1", "write the name alone"},
        {RULE SECRET "header = host", "steers the request"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

Test(network_policy, a_secret_travels_only_over_tls_or_to_loopback_and_to_named_hosts)
{
    static const char *const good[] = {
        RULE SECRET,
        SECRET RULE "port = any\nprotocol = tls",
        RULE "port = 80\naddress = 127.0.0.1:8080\n" SECRET,
        RULE "port = 80\naddress = ::1\n" SECRET,
    };
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        AUTO_POLICY struct policy policy = parse(good[i]);
        cr_assert(rule_is_strict(&policy.network, policy.network.rules));
    }
    assert_refused(RULE "port = 443\nport = 80\n" SECRET, "unencrypted");
    assert_refused(RULE "protocol = http\naddress = 192.0.2.7\n" SECRET, "unencrypted");
    assert_refused(RULE "port = 8080\naddress = 127.0.0.1\n" SECRET, "plain TCP");
    assert_refused("[egress a]\npublic = yes\n" SECRET, "any public host");
}

Test(network_policy, what_a_tunnel_would_hide_is_refused)
{
    assert_refused("[egress a]\nhost = a.test\nprotocol = sni\naccess = read",
                   "TLS that is passed on");
    assert_refused("[egress a]\nhost = a.test\nprotocol = sni\nwebsocket = no", "`websocket`");
    assert_refused("[egress a]\nhost = a.test\nport = 22\naccess = git-clone", "plain TCP");
    assert_refused(
        "[egress a]\nhost = a.test\nprotocol = sni\n[secret K]\nfrom = env:K\negress = a",
        "TLS that is passed on");
    assert_refused("[egress a]\nhost = a.test\naccess = write", "write read or git-clone");
    assert_refused("[egress a]\naccess = read", "has no `host`");
}

Test(network_policy, a_proxy_is_taken_as_people_write_one_and_its_password_never_shown)
{
    static const char *const same[] = {"Proxy.test:3128", "http://proxy.test:3128",
                                       "HTTP://proxy.test.:3128/"};
    for (size_t i = 0; i < COUNT_OF(same); i++) {
        AUTO_FREE char *text = heap_format("[proxy]\naddress = %s", same[i]);
        AUTO_POLICY struct policy policy = parse(text);
        cr_assert(!strcmp(policy.network.proxy.host, "proxy.test") &&
                  policy.network.proxy.port == 3128);
        cr_assert(!network_is_declared(&policy.network));
    }
    AUTO_POLICY struct policy numbers = parse("[proxy]\naddress = [::1]:8080"), secret;
    cr_assert_str_eq(numbers.network.proxy.host, "::1");
    assert_refused("[proxy]\naddress = proxy.test", "has no port");
    assert_refused("[proxy]\naddress = socks5://proxy.test:1080", "not a plain HTTP proxy");
    assert_refused("[proxy]\ncredentials = env:A", "has no `address`");
    const char text[] = "[proxy]\naddress = http://me:hunter2@proxy.test:1";
    struct error error;
    cr_assert(!parse_bytes(&secret, text, strlen(text), &error) &&
              !strstr(error.message, "hunter2"));
}

Test(network_policy, a_secret_that_is_pasted_in_is_not_shown)
{
    static const char text[] = "[secret KEY]\nfrom = hunter2";
    AUTO_POLICY struct policy policy;
    struct error error;
    cr_assert(!parse_bytes(&policy, text, strlen(text), &error) &&
              !strstr(error.message, "hunter"));
}

Test(network_policy, no_placeholder_is_a_part_of_another)
{
    char *names[] = {"KEY", "KEY_2", "MY_KEY", "key", "secret", "placeholder", "_"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        for (size_t j = 0; j < COUNT_OF(names); j++) {
            AUTO_FREE char *whole = secret_placeholder(&(struct policy_secret){.name = names[i]});
            AUTO_FREE char *part = secret_placeholder(&(struct policy_secret){.name = names[j]});
            cr_assert(!strstr(whole, part) == (i != j));
        }
    }
}

Test(network_policy, a_tie_is_refused)
{
    assert_refused(RULE "[egress b]\nhost = b.test\nhost = A.test.",
                   "p.ini:3: [egress a] and [egress b] both have a.test on the same port");
    assert_refused(RULE "[egress b]\nhost = a.test\nport = any", "both have a.test");
    assert_refused(RULE "port = any\n[egress b]\nhost = a.test\nport = 22", "both have a.test");
    assert_refused("[egress a]\npublic = yes\n[egress b]\npublic = yes", "both have `public");
    assert_refused("[egress a]\nhost = 192.0.2.7\n[egress b]\nhost = 192.0.2.7/32", "both have");
    AUTO_POLICY struct policy policy =
        parse(RULE "[egress b]\nhost = a.test\nport = 80\n[egress c]\nhost = *.a.test");
}

Test(network_policy, a_rule_has_a_bounded_number_of_values)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "[egress a]\n");
    for (int i = 0; i <= RULE_VALUES_MAX; i++)
        buffer_add_text(&text, "host = a.test\n");
    assert_refused(buffer_text(&text), "p.ini:258: host: a rule has at most 256");
}

static const char *decision(const struct policy *policy, const char *host, uint16_t port)
{
    struct in_addr address;
    const struct egress_rule *rule =
        inet_pton(AF_INET, host, &address) == 1
            ? network_rule_for_address(&policy->network, ntohl(address.s_addr), port)
            : network_rule_for_name(&policy->network, host, port);
    return rule ? rule->name : "none";
}

Test(network_policy, the_most_specific_rule_decides_in_whatever_order_they_come)
{
    const char *rules[] = {
        "[egress web]\npublic = yes\nport = any\n",
        "[egress short]\nhost = *.example.com\n",
        "[egress long]\nhost = *.api.example.com\nhost = *.example.com.test\nstart = closed\n",
        "[egress name]\nhost = v1.api.example.com\n",
        "[egress private]\nhost = 10.0.0.0/8\nhost = 100.64.0.0/10\n",
        "[egress subnet]\nhost = 10.1.0.0/16\n",
        "[egress one]\nhost = 10.1.2.3\nhost = 127.0.0.2\n",
        "[egress wide]\nhost = 168.0.0.0/8\nhost = 169.0.0.0/8\nhost = 172.0.0.0/8\n",
    };
    static const char *const cases[][2] = {
        {"v1.api.example.com", "name"},
        {"v2.api.example.com", "long"},
        {"api.example.com", "short"},
        {"xapi.example.com", "short"},
        {"example.com", "web"},
        {"10.1.2.3", "one"},
        {"10.1.2.4", "subnet"},
        {"10.2.0.0", "private"},
        {"11.0.0.0", "web"},
        {"127.0.0.2", "one"},
        {"127.0.0.1", "none"},
        {"172.15.0.1", "wide"},
        {"172.16.0.1", "none"},
        {"169.254.0.1", "none"},
        {"169.254.169.254", "none"},
        {"168.63.129.16", "none"},
        {"100.100.100.199", "private"},
        {"100.100.100.200", "none"},
        {"198.19.0.1", "none"},
    };
    for (int round = 0; round < 50; round++) {
        AUTO_BUFFER struct buffer text = {0};
        for (size_t left = COUNT_OF(rules); left > 0; left--) {
            size_t chosen = random_below(left);
            const char *rule = rules[chosen];
            rules[chosen] = rules[left - 1];
            rules[left - 1] = rule;
            buffer_add_text(&text, rule);
        }
        AUTO_POLICY struct policy policy = parse(buffer_text(&text));
        for (size_t i = 0; i < COUNT_OF(cases); i++)
            cr_assert_str_eq(decision(&policy, cases[i][0], 443), cases[i][1], "%s", cases[i][0]);
        cr_assert_str_eq(decision(&policy, "v1.api.example.com", 22), "web");
        cr_assert_str_eq(decision(&policy, "10.1.2.3", 22), "none");
        cr_assert_str_eq(decision(&policy, "example.com", 0), "none");
        cr_assert_str_eq(network_rule_for_lookup(&policy.network, "a.example.com")->name, "short");
    }
}

Test(network_policy, when_damaged_is_refused_at_a_line_or_names_only_canonical_hosts)
{
    for (int round = 0; round < 20000; round++) {
        char text[sizeof everything];
        memcpy(text, everything, sizeof text);
        for (uint64_t damage = 1 + random_below(3); damage > 0; damage--)
            text[random_below(sizeof text - 1)] = "\n[]=#*:/%. 09ax\xc3"[random_below(16)];
        AUTO_POLICY struct policy policy;
        struct error error;
        if (!parse_bytes(&policy, text, strlen(text), &error)) {
            if (strncmp(error.message, "p.ini:", 6) != 0 || !strchr(error.message, ';'))
                cr_assert_fail("%s\nin:\n%s", error.message, text);
            continue;
        }
        for (size_t i = 0; i < policy.network.rules[0].host_count; i++) {
            const char *name = policy.network.rules[0].hosts[i].name;
            char again[HOST_NAME_SIZE];
            if (name &&
                (!host_name_canonical(name, strlen(name), again) || strcmp(name, again) != 0))
                cr_assert_fail("%s\nin:\n%s", name, text);
        }
    }
}

Test(network_policy, a_wildcard_that_anyone_can_be_beneath_must_say_so)
{
    /* Those of a country and of a hosting service; one above such, and one that is all suffixes. */
    static const char *const suffixes[] = {"co.uk", "GitHub.io", "amazonaws.com", "kawasaki.jp"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *text = heap_format("[egress a]\nhost = a.test\nhost = *.%s\n", suffixes[i]);
        AUTO_FREE char *admitted = heap_format("%sanyone = yes", text);
        assert_refused(text, "`anyone = yes`");
        AUTO_POLICY struct policy policy = parse(admitted);
        cr_assert(rule_reaches_anyone(policy.network.rules));
    }
    AUTO_POLICY struct policy narrow =
        parse("[egress a]\nhost = *.mine.github.io\nhost = github.io");
    cr_assert(!rule_reaches_anyone(narrow.network.rules));
}
